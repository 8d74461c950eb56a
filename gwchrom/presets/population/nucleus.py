"""A cell's blocks under their springs, excluded volume and the envelope."""

from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.population._cell import Nucleus, trajectory
from gwchrom.presets.population.blocks import Blocks
from gwchrom.presets.population.targets import Targets
from gwchrom.samplers._metropolis import accept, jitter, tuned_step

_REPULSION = 0.08  # the cost of two whole blocks on the same spot
_REACH = 1.4  # its range, in sides of a cube with one block's volume
_DURATION, _MOST_STEPS = 1.6, 200  # a quarter period of the springs' modes
_TUNING_DELAY = 3  # sweep t tunes at the rate 1 / (t + this)
_RIDGE = 0.3  # of each variance, which steadies a correction
_TRUST = 0.7  # in what a few cells tell of how chromosomes move one another


def build(targets: Targets, covariance: np.ndarray) -> Nucleus:
    volume = Blocks.of(targets).volume
    whole = np.average(volume, weights=volume)
    # Among chromatin that is left out, a chain's own volume would not swell it.
    repulsion = targets.filled * _REPULSION * np.outer(volume, volume) / whole**2
    np.fill_diagonal(repulsion, 0)
    return Nucleus(
        springs=_springs(np.linalg.inv(covariance)),
        repulsion=_triangle(repulsion),
        reach2=float(_REACH * (4 / 3 * np.pi * whole) ** (1 / 3)) ** 2,
        metric=_triangle(np.linalg.cholesky(covariance)),
    )


def _triangle(matrix: np.ndarray) -> np.ndarray:
    return np.pad(np.tril(matrix), (0, -len(matrix) % LANES)).astype(np.float32)


def _springs(precision: np.ndarray) -> np.ndarray:
    springs = -precision
    np.fill_diagonal(springs, precision.sum(axis=1))
    return _triangle(springs)


class Walk(NamedTuple):
    """Per sweep, the state that it starts from and how it went."""

    cells: np.ndarray  # (sweep, axis, block)
    energies: np.ndarray
    errors: np.ndarray
    steps: np.ndarray
    xyz: np.ndarray  # at the end
    step: float


def walk(
    nucleus: Nucleus, xyz: np.ndarray, step: float, sweeps: int, tune: bool, key: tuple[int, ...]
) -> Walk:
    """A sweep is one trajectory."""
    rng, records = np.random.default_rng(key), []
    for sweep in range(sweeps):
        size, steps = jitter(step, min(round(_DURATION / step), _MOST_STEPS), rng)
        proposed, momentum = xyz.copy(), rng.standard_normal(xyz.shape, np.float32)
        energy, error = trajectory(nucleus, proposed, momentum, size, steps)
        records.append((xyz, energy, error, steps))
        if accept(error, rng):
            xyz = proposed
        if tune:
            step = tuned_step(step, error, 1 / (sweep + _TUNING_DELAY))
    cells, energies, errors, lengths = map(np.array, zip(*records, strict=True))
    return Walk(cells, energies, errors, lengths, xyz, step)


def scatter(nucleus: Nucleus, key: tuple[int, ...]) -> np.ndarray:
    """A chain's own random start: a draw under the springs alone, shrunk to fit the nucleus."""
    noise = np.random.default_rng(key).standard_normal((3, len(nucleus.metric)), np.float32)
    xyz = noise @ nucleus.metric.T
    return xyz / max(np.linalg.norm(xyz, axis=0).max(), 1)


def corrected(
    targets: Targets, covariance: np.ndarray, nucleus: Nucleus, cells: np.ndarray, rate: float
) -> Nucleus:
    """Springs that undo more of what the envelope and exclusion did to these cells.

    It is a damped Newton step on each block's distance from the centre and each chromosome's size.
    """
    blocks, seen, misses = Blocks.of(targets), [], []
    for chrom in targets.chromosomes:
        own = blocks.of_chromosome(chrom)
        xyz, aim = cells[..., own].astype(float), 3 * len(own) * covariance[np.ix_(own[0], own[0])]
        size, usual = xyz.var(axis=3).sum(axis=(1, 2)), aim.diagonal().mean() - aim.mean()
        # Without the size, which would otherwise answer to the radii of all its blocks.
        radii = (xyz**2).sum(axis=(1, 2)) - size[:, None]
        seen.append(np.c_[radii, size])
        misses.append(seen[-1].mean(axis=0) - np.r_[aim.diagonal() - usual, usual])
    owner = np.repeat(targets.chromosomes, list(map(len, misses)))
    response = np.cov(np.hstack(seen).T) / 2 * np.where(owner[:, None] == owner, 1, _TRUST)
    response[np.diag_indices(len(owner))] *= 1 + _RIDGE
    steps = rate * np.linalg.lstsq(response, np.concatenate(misses))[0]
    change = np.zeros_like(covariance)
    for chrom in targets.chromosomes:
        *inward, shrink = steps[owner == chrom]
        about_centroid = (np.eye(len(inward)) - 1 / len(inward)) / len(inward)
        for own in blocks.of_chromosome(chrom):
            change[np.ix_(own, own)] = np.diag(inward) + (shrink - sum(inward)) * about_centroid
    return nucleus._replace(springs=nucleus.springs + _springs(change))
