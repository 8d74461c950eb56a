"""What a simulated map was drawn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwchrom.simulation import _kernels
from gwchrom.simulation.genome import bead_table


@dataclass(frozen=True, eq=False)
class Truth:
    """The geometry, biases and parameters behind a map. Lengths are in nm.

    Attributes
    ----------
    bins
        `chrom`, `start`, `end` and `bias` (0 where unmappable), and `radial`: the root-mean-square
        distance from the centre, over cells and copies. A generated population adds `compartment`
        (A is positive) and the labels `domain_0` (largest) to `domain_2` of the nested domains.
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

    @cached_property
    def copies(self) -> np.ndarray:
        """Of each bin."""
        named = self.parameters.get("copies", {})
        chrom = self.bins["chrom"].cat
        return np.array([named.get(name, 1) for name in chrom.categories])[chrom.codes]

    @property
    def beads(self) -> pd.DataFrame:
        """The `bin` and `copy` of each row of `positions`. The order is that of a store."""
        return bead_table(self.bins, self.copies)

    @property
    def positions(self) -> np.ndarray | None:
        """(bead, 3) for a structure, (state, bead, 3) for a mixture, else None."""
        if self.parameters["gaussian"]:
            return None
        layers = self.states.reshape(self.fractions.size, -1, *self.states.shape[1:])
        states = layers[:, self.beads["copy"], self.beads["bin"]]
        return states[0] if self.parameters["kind"] == "structure" else states

    @property
    def geometry(self) -> tuple:
        """The leading arguments of the kernels for rates."""
        alpha, core, within = (self.parameters[key] for key in ("alpha", "core", "within_bin"))
        law = float(alpha), float(core) ** 2, float(within) ** 2
        return self.states, self.traits, self.fractions, self.copies, law

    def mean_distance(self, bin1: ArrayLike, bin2: ArrayLike) -> np.ndarray:
        """Distance between bins, averaged over cells. The indices broadcast.

        It is also averaged over copies: within each on one chromosome, else over all their pairs.
        """
        i, j, shape = self._pairs(bin1, bin2)
        chrom, most = self.bins["chrom"].cat.codes.to_numpy(), self.copies.max()
        mean, weight = np.zeros((2, i.size))
        for (state, fraction), a, b in product(enumerate(self.fractions), range(most), range(most)):
            layers = state * most + a, state * most + b
            d2 = _kernels.squared_distances(self.states, self.traits, *layers, i, j)
            exists = (a < self.copies[i]) & (b < self.copies[j])
            share = fraction * (exists & ((a == b) | (chrom[i] != chrom[j])))
            mean, weight = mean + share * np.sqrt(d2), weight + share
        mean /= weight
        if self.parameters["gaussian"]:
            mean *= np.sqrt(8 / (3 * np.pi))  # mean over root mean square of Maxwell's law
        return mean.reshape(shape)

    def expected_counts(self, bin1: ArrayLike, bin2: ArrayLike) -> np.ndarray:
        """Mean count of each pixel, with biases and depth. The indices broadcast."""
        i, j, shape = self._pairs(bin1, bin2)
        bias = self.bins["bias"].to_numpy()
        rate = _kernels.rates(*self.geometry, i, j)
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
            to_anchors += _kernels.squared_distances(self.states, self.traits, 0, 0, every, other)
        to_anchors /= anchors.size
        traits = self.traits.copy()
        traits[:, _kernels.TO_CENTRE] = to_anchors - to_anchors[anchors].mean() / 2
        traits[inside, _kernels.SHRINK] = 1 - factor
        return replace(self, traits=traits)

    def _pairs(self, bin1: ArrayLike, bin2: ArrayLike) -> tuple[np.ndarray, np.ndarray, tuple]:
        index = np.arange(len(self.bins))  # indexing checks the bounds, which kernels do not
        i, j = np.broadcast_arrays(index[np.asarray(bin1)], index[np.asarray(bin2)])
        return i.flatten(), j.flatten(), i.shape
