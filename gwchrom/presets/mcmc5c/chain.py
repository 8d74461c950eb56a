"""One chain of the mcmc5c preset: eight replicas at falling powers of the likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.mcmc5c import _replicas, search, shapes
from gwchrom.presets.mcmc5c._pairs import Terms
from gwchrom.presets.mcmc5c._replicas import Metric
from gwchrom.presets.mcmc5c.jumps import Atlas, hessian
from gwchrom.samplers._metropolis import DIVERGENT, chance, tuned_step

_STEPS = 12
_RUNG = 1.4  # in standard deviations of the energy: a third of swaps are accepted
_LOWEST_POWER = 0.02
_DEPTH = 15.0  # minima this far above the deepest are left out of the atlas
_MOST_MINIMA, _ATLAS_VALUES = 12, 10_000_000


class Kit(NamedTuple):
    """What a chain has learnt from its own search."""

    metric: Metric
    atlas: Atlas

    @classmethod
    def of(cls, terms: Terms, minima: np.ndarray, energies: np.ndarray) -> "Kit":
        beads = minima.shape[1]
        room = min(_MOST_MINIMA, max(_ATLAS_VALUES // (3 * beads) ** 2, 2))
        kept = np.flatnonzero(energies <= energies[0] + _DEPTH)[:room]
        blocks = hessian(terms, minima[0]).reshape(beads, 3, beads, 3)
        values, vectors = np.linalg.eigh(np.einsum("iaja->ij", blocks) / 3)
        metric = search.metric_of((vectors * np.abs(values)) @ vectors.T, terms.wall)
        return cls(metric, Atlas.of(terms, minima[kept], energies[kept]))


def powers(beads: int) -> np.ndarray:
    hottest = np.exp(-(LANES - 1) * _RUNG / np.sqrt(1.5 * (beads - 2)))
    return np.geomspace(1, max(hottest, _LOWEST_POWER), LANES)


@dataclass
class Replicas:
    """Lane 0 has the posterior. Each move returns whether that lane accepted it."""

    terms: Terms
    xyz: np.ndarray  # (bead, axis, lane)
    step: np.ndarray

    def __post_init__(self) -> None:
        self.power, self.energies = powers(len(self.xyz)), _replicas.energy(self.terms, self.xyz)

    def sweep(
        self, kit: Kit, index: int, rng: np.random.Generator, rate: float
    ) -> dict[str, float]:
        """Every move once, tuning the steps at this rate."""
        errors = self.glide(kit.metric, rng)
        if rate:
            self.step[:] = [tuned_step(*lane, rate) for lane in zip(self.step, errors, strict=True)]
        return {
            "acceptance": chance(errors[0]),
            "diverging": DIVERGENT < errors[0] < np.inf,
            "step_size": self.step[0],
            "mirror_acceptance": self.mirror(rng),
            "jump_acceptance": self.jump(kit.atlas, rng) if len(kit.atlas.centres) > 1 else np.nan,
            "swap_acceptance": self.swap(index % 2, rng),
        }

    def glide(self, metric: Metric, rng: np.random.Generator) -> np.ndarray:
        """HMC. Returns each lane's energy error."""
        lanes = (self.xyz, self.energies, self.power, self.step)
        return _replicas.trajectory(self.terms, metric, *lanes, _STEPS, rng)

    def mirror(self, rng: np.random.Generator) -> bool:
        return self._offer(shapes.mirrored(shapes.from_lanes(self.xyz), rng), np.zeros(LANES), rng)

    def jump(self, atlas: Atlas, rng: np.random.Generator) -> bool:
        return self._offer(*atlas.jump(shapes.from_lanes(self.xyz), rng), rng)

    def _offer(
        self, proposals: np.ndarray, log_factor: np.ndarray, rng: np.random.Generator
    ) -> bool:
        xyz = shapes.to_lanes(proposals)
        energies = _replicas.energy(self.terms, xyz)
        taken = (
            rng.standard_exponential(LANES) > self.power * (energies - self.energies) - log_factor
        )
        self.xyz[..., taken], self.energies[taken] = xyz[..., taken], energies[taken]
        return bool(taken[0])

    def swap(self, parity: int, rng: np.random.Generator) -> float:
        """Exchange between every other pair of neighbouring lanes. Returns the share accepted."""
        cold = np.arange(parity, LANES - 1, 2)
        rise = -np.diff(self.power)[cold] * np.diff(self.energies)[cold]
        taken, order = cold[rng.standard_exponential(len(cold)) > rise], np.arange(LANES)
        order[taken], order[taken + 1] = taken + 1, taken
        self.xyz[:], self.energies[:] = self.xyz[..., order], self.energies[order]
        return len(taken) / len(cold)
