"""A cell's blocks under their springs, excluded volume and the envelope."""

from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.population._cell import WALL, Nucleus, trajectory
from gwchrom.presets.population.blocks import Blocks
from gwchrom.presets.population.targets import Targets
from gwchrom.samplers._metropolis import accept, jitter, tuned_step

_REPULSION = 0.08  # the cost of two whole blocks on the same spot
_REACH = 1.4  # its range, in sides of a cube with one block's volume
# After a quarter period, the springs alone would have made a cell independent of the last.
_DURATION, _MOST_STEPS = np.pi / 2, 200
_RIDGE = 0.3  # of each variance, which steadies a correction
_STEADYING = 0.3  # the share of that which also shortens the step
_FOLDS = 5
_TRUSTS = (0.0, 0.7)  # in what a few cells tell of how chromosomes move one another
_WEAKEST = -WALL / 4  # of a correction, so that no map can push blocks through the envelope


def build(targets: Targets, covariance: np.ndarray) -> Nucleus:
    _, chrom, copy, volume = Blocks.of(targets)
    whole = np.average(volume, weights=volume)
    starts = np.flatnonzero(np.diff(chrom, prepend=-1) | np.diff(copy, prepend=-1))
    return Nucleus(
        factor=_padded(np.linalg.cholesky(covariance)),
        # Among chromatin that is left out, a chain's own volume would not swell it.
        girth=_padded(targets.filled * _REPULSION**0.5 * volume / whole),
        reach2=float(_REACH * (4 / 3 * np.pi * whole) ** (1 / 3)) ** 2,
        inward=_padded(np.zeros(len(volume))),
        cohesion=np.zeros(len(starts)),
        bounds=np.r_[starts, len(volume)],
    )


def _padded(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.pad(values, (0, -len(values) % LANES)), np.float32)


class Walk(NamedTuple):
    """Per sweep, the state that it starts from and how it went."""

    cells: np.ndarray  # (sweep, axis, block)
    energies: np.ndarray
    errors: np.ndarray
    steps: np.ndarray
    modes: np.ndarray  # at the end
    step: float


def walk(
    nucleus: Nucleus, modes: np.ndarray, step: float, rates: list[float], rng: np.random.Generator
) -> Walk:
    """A sweep is one trajectory, after which the step is tuned at that sweep's rate."""
    records, tried = [], []
    for rate in rates:
        steps = int(np.ceil(_DURATION / jitter(step, 1, rng)[0]))
        end = np.stack([modes, rng.standard_normal(modes.shape, np.float32)])
        start = _energy(end)
        xyz, before, after = trajectory(nucleus, *end, _DURATION / steps, min(steps, _MOST_STEPS))
        error = _energy(end) - start + after - before
        records.append((xyz, _energy(modes[:, : nucleus.bounds[-1]]) + before, error, steps))
        if accept(error, rng):
            modes = end[0]
        tried.append(step := tuned_step(step, error, rate))
    cells, energies, errors, lengths = map(np.array, zip(*records, strict=True))
    # The last step of a short tuning is noisy, and a long one would diverge.
    return Walk(cells, energies, errors, lengths, modes, np.median(tried[len(tried) // 2 :]))


def _energy(normal: np.ndarray) -> float:
    return float(np.square(normal, dtype=float).sum() / 2)


def scatter(nucleus: Nucleus, rng: np.random.Generator) -> np.ndarray:
    """A chain's own random start: a draw under the springs alone, shrunk to fit the nucleus."""
    modes = rng.standard_normal((3, len(nucleus.factor)), np.float32)
    return modes / max(np.linalg.norm(modes @ nucleus.factor.T, axis=0).max(), 1)


def corrected(
    targets: Targets, covariance: np.ndarray, nucleus: Nucleus, cells: np.ndarray, rate: float
) -> Nucleus:
    """Springs that undo more of what the envelope and exclusion did to these cells.

    It is a damped Newton step on each block's distance from the centre and each chromosome's size.
    """
    node, chrom, _, _ = Blocks.of(targets)
    lengths = np.diff(nucleus.bounds)
    strand, unit = np.repeat(np.arange(len(lengths)), lengths), np.eye(len(node) + len(lengths))
    # The points are the blocks and then the strands' centroids. Their squares give each measure.
    centroids = np.eye(len(lengths))[:, strand] / lengths[:, None]
    points = np.vstack([np.eye(len(node)), centroids])
    sizes = np.c_[centroids, -np.eye(len(lengths))]
    # Radii are taken without the size, which would otherwise answer to those of all its blocks.
    each = np.vstack([unit[: len(node)] - sizes[strand], sizes])
    kind = np.r_[node, node.max() + 1 + chrom[nucleus.bounds[:-1]]]  # copies are corrected alike
    measures = np.eye(kind.max() + 1)[:, kind] @ each

    xyz = cells[..., : len(node)].astype(float)
    seen = np.c_[(xyz**2).sum(axis=1), ((xyz @ centroids.T) ** 2).sum(axis=1)] @ measures.T
    aim = 3 * np.einsum("ij,ij->i", points @ covariance, points)
    owner = np.empty(len(measures), int)
    owner[kind] = np.r_[chrom, chrom[nucleus.bounds[:-1]]]
    step = rate * _newton_step(seen, seen.mean(axis=0) - measures @ aim, owner)
    pulls, shrink = np.split(step[kind], [len(node)])
    cohesion = nucleus.cohesion + shrink / lengths - centroids @ pulls
    inward = nucleus.inward + _padded(pulls)
    return nucleus._replace(inward=inward.clip(_WEAKEST), cohesion=cohesion.clip(_WEAKEST))


def _newton_step(seen: np.ndarray, miss: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Measures answer to their springs by half their covariance. `owner` is their chromosome.

    A step by the inverse of so few cells' covariance would overshoot along what they happen to
    lack. So it only proposes some directions, and cells left out say how far to go along each.
    """
    ridge = np.diag(_RIDGE * seen.var(axis=0) + 1e-9)  # a single block has no size
    usual = (np.bincount(owner, miss) / np.bincount(owner))[owner]
    parts = np.c_[miss - usual, usual - usual.mean(), np.ones(len(miss))]
    proposed, felt = [], []
    for fold in np.array_split(np.arange(len(seen)), _FOLDS):
        covariance = np.cov(np.delete(seen, fold, axis=0).T)
        shrunk = (covariance * np.where(owner[:, None] == owner, 1, trust) for trust in _TRUSTS)
        proposed.append(np.hstack([np.linalg.solve(matrix + ridge, parts) for matrix in shrunk]))
        felt.append((seen[fold] - seen.mean(axis=0)) @ proposed[-1])
    directions = np.mean(proposed, axis=0)
    response = (np.cov(np.vstack(felt).T) + _STEADYING * directions.T @ ridge @ directions) / 2
    unit = np.sqrt(response.diagonal()) + 1e-12  # some directions are empty or coincide
    weights = np.linalg.lstsq(response / np.outer(unit, unit), miss @ directions / unit, 1e-8)[0]
    return directions @ (weights / unit)
