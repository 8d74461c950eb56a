"""What a simulated map was drawn from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwchrom.simulation import _kernels


@dataclass(frozen=True, eq=False)
class Truth:
    """The geometry, biases and parameters behind a map. Lengths are in nm.

    Attributes
    ----------
    bins
        `chrom`, `start`, `end` and `bias` (0 where unmappable). A generated population adds
        `compartment` (A is positive), `radial` (root-mean-square distance from the centre of the
        nucleus) and the labels `domain_0` (largest) to `domain_2` of the nested domains.
    parameters
        The options of `simulate` with defaults filled in, `nucleus_radius`, and `scale`, the
        constant C of the contact law.
    states, fractions, traits
        The geometry, as the kernels take it. Use `positions` and the methods instead.
    """

    bins: pd.DataFrame
    parameters: dict[str, Any]
    states: np.ndarray
    fractions: np.ndarray
    traits: np.ndarray

    @property
    def positions(self) -> np.ndarray | None:
        """(bin, 3) for a structure, (state, bin, 3) for a mixture, else None."""
        if self.parameters["gaussian"]:
            return None
        return self.states[0] if self.parameters["kind"] == "structure" else self.states

    @property
    def law(self) -> tuple[float, float, float]:
        alpha, core, within = (self.parameters[key] for key in ("alpha", "core", "within_bin"))
        return float(alpha), float(core) ** 2, float(within) ** 2

    def mean_distance(self, bin1: ArrayLike, bin2: ArrayLike) -> np.ndarray:
        """Distance between bins, averaged over cells. The indices broadcast."""
        i, j, shape = self._pairs(bin1, bin2)
        mean = np.zeros(i.size)
        for state, fraction in enumerate(self.fractions):
            d2 = _kernels.squared_distances(self.states, self.traits, state, i, j)
            mean += fraction * np.sqrt(d2)
        if self.parameters["gaussian"]:
            mean *= np.sqrt(8 / (3 * np.pi))  # mean over root mean square of Maxwell's law
        return mean.reshape(shape)

    def expected_counts(self, bin1: ArrayLike, bin2: ArrayLike) -> np.ndarray:
        """Mean count of each pixel, with biases and depth. The indices broadcast."""
        i, j, shape = self._pairs(bin1, bin2)
        bias = self.bins["bias"].to_numpy()
        rate = _kernels.rates(self.states, self.traits, self.fractions, self.law, i, j)
        return (self.parameters["scale"] * bias[i] * bias[j] * rate).reshape(shape)

    def domains(self, level: int = 1) -> pd.DataFrame:
        """`chrom`, `start` and `end` of a generated population's domains; level 0 is largest."""
        groups = self.bins.groupby(f"domain_{level}")
        return groups.agg({"chrom": "first", "start": "min", "end": "max"}).reset_index(drop=True)

    def compacted(self, inside: np.ndarray, factor: float) -> "Truth":
        """The same cells, with the bins `inside` scaled by `factor` about their centroid."""
        if not self.parameters["gaussian"]:
            states = self.states.copy()
            centroid = states[:, inside].mean(axis=1, keepdims=True)
            states[:, inside] = centroid + factor * (states[:, inside] - centroid)
            return replace(self, states=states)
        # A few dozen bins fix the centroid well, and keep the cost linear.
        anchors, every = inside[:: -(-inside.size // 64)], np.arange(len(self.bins))
        to_anchors = np.zeros(every.size)
        for anchor in anchors:
            other = np.full_like(every, anchor)
            to_anchors += _kernels.squared_distances(self.states, self.traits, 0, every, other)
        to_anchors /= anchors.size
        traits = self.traits.copy()
        traits[:, _kernels.TO_CENTRE] = to_anchors - to_anchors[anchors].mean() / 2
        traits[inside, _kernels.SHRINK] = 1 - factor
        return replace(self, traits=traits)

    def _pairs(self, bin1: ArrayLike, bin2: ArrayLike) -> tuple[np.ndarray, np.ndarray, tuple]:
        index = np.arange(len(self.bins))  # indexing checks the bounds, which kernels do not
        i, j = np.broadcast_arrays(index[np.asarray(bin1)], index[np.asarray(bin2)])
        return i.flatten(), j.flatten(), i.shape
