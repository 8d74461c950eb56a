"""Find the deepest minima of the energy, by hopping between them from random starts."""

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.mcmc5c import _replicas, shapes
from gwchrom.presets.mcmc5c._pairs import Terms
from gwchrom.presets.mcmc5c._replicas import Metric
from gwchrom.presets.mcmc5c.model import random_start

_POOL = 24
_START_STEPS, _HOP_STEPS, _POLISH_STEPS = 500, 50, 250
# Two shapes' widest gap, over their radius: a descent is given up, and two minima are one.
_ALIKE, _SAME = 0.1, 0.05
_FRESH_SHARE = 0.02  # groups of random starts, per hop


def metric_of(laplacian: np.ndarray, wall: float) -> Metric:
    """A bead that nothing holds crosses the box, while the centroid is heavy and stays put."""
    beads = len(laplacian)
    mass = laplacian + np.eye(beads) * (4 / wall) ** 2 + laplacian.trace() / beads**2
    return Metric(np.linalg.cholesky(mass).astype("f4"), np.linalg.inv(mass).astype("f4"))


def guessed_metric(terms: Terms) -> Metric:
    """From the Fisher information that each pair would have if its mean were what was observed."""
    observed, gain, floor = (a[:, : len(a)].astype(float) for a in terms[:3])
    mean = np.maximum(observed, 0.3 * np.sqrt(floor)) * (gain > 0)
    inverse_square = (mean / np.where(gain > 0, gain, 1)) ** (2 / terms.alpha)
    weight = (terms.alpha * mean) ** 2 * inverse_square / (3 * (floor + terms.slope * mean))
    return metric_of(np.diag(weight.sum(axis=1)) - weight, terms.wall)


def quench(
    terms: Terms, metric: Metric, starts: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where eight starts descend to, centred and inside the box, and their energies."""
    xyz = shapes.to_lanes(starts)
    _replicas.descend(terms, metric, xyz, steps)
    ends = shapes.centred(shapes.from_lanes(np.nan_to_num(xyz)))
    ends = ends.clip(-0.9 * terms.wall, 0.9 * terms.wall)
    return ends, np.nan_to_num(_replicas.energy(terms, shapes.to_lanes(ends)), nan=np.inf)


def deepest_minima(
    terms: Terms, hops: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Distinct (minimum, bead, axis) shapes and their energies, deepest first.

    Each hop changes eight of those found so far, and lets them descend.
    """
    metric, pool = guessed_metric(terms), _Pool(len(terms.gain))
    for _ in range(1 + int(_FRESH_SHARE * hops)):
        starts = random_start(terms, rng, LANES) / 5
        pool.add(*quench(terms, metric, starts, _START_STEPS))
    waiting: list[np.ndarray] = []
    for _ in range(hops):
        ends, energies = quench(terms, metric, _changed(pool.shapes, rng), _HOP_STEPS)
        waiting += [end for end in ends[energies < pool.bar] if not pool.near(end, _ALIKE).any()]
        if len(waiting) >= LANES:
            pool.add(*quench(terms, metric, np.array(waiting[:LANES]), _POLISH_STEPS))
            del waiting[:LANES]
    return pool.shapes, pool.energies


def _changed(pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Eight members, mostly deep ones, with a stretch mirrored, shaken or taken from another."""
    result = pool[(len(pool) * rng.random(LANES) ** 3).astype(int)]
    for shape in result:
        stretch, kind = shapes.random_stretch(len(shape), rng), rng.random()
        if kind < 0.5:
            shape[:] = shapes.mirrored(shape[None], rng)[0]
        elif kind < 0.7:
            donor = pool[rng.integers(len(pool))]
            shape[stretch] = donor[stretch] @ shapes.superposition(donor, shape)[0]
        else:
            shape[stretch] += rng.normal(size=3) * shape.std()
    return result


class _Pool:
    def __init__(self, beads: int) -> None:
        self.shapes, self.energies = np.empty((0, beads, 3)), np.empty(0)

    @property
    def bar(self) -> float:
        """The energy that a newcomer must beat."""
        return self.energies[-1] if len(self.energies) == _POOL else np.inf

    def near(self, shape: np.ndarray, share: float) -> np.ndarray:
        turned = self.shapes @ shapes.superposition(self.shapes, shape)[0]
        return ((turned - shape) ** 2).sum(axis=2).max(axis=1) < 3 * (share * shape.std()) ** 2

    def add(self, found: np.ndarray, energies: np.ndarray) -> None:
        for shape, energy in zip(found, energies, strict=True):
            same = self.near(shape, _SAME)
            if (self.energies[same] <= energy).any():
                continue
            place = np.searchsorted(self.energies[~same], energy)
            self.shapes = np.insert(self.shapes[~same], place, shape, axis=0)[:_POOL]
            self.energies = np.insert(self.energies[~same], place, energy)[:_POOL]
