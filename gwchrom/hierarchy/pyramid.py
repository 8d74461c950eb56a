"""A chain's beads, then blocks of 2, 4, 8... beads, numbered in one array of nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwchrom._simd import LANES

# Kernels turn two vectors of children into one of parents, and may read a vector past either end.
PADDING = 2 * LANES


@dataclass(frozen=True)
class Pyramid:
    """Block `i` of level `l` holds beads `i * 2^l` to `(i + 1) * 2^l`. The last level has one."""

    beads: int

    @cached_property
    def counts(self) -> np.ndarray:
        """Blocks per level."""
        return ((self.beads - 1) >> np.arange(int(self.beads - 1).bit_length() + 1)) + 1

    @cached_property
    def starts(self) -> np.ndarray:
        """The first node of each level, and the end of the last."""
        padded = -(-self.counts // PADDING) * PADDING
        return PADDING + np.concatenate([[0], np.cumsum(padded)])

    @property
    def size(self) -> int:
        return int(self.starts[-1]) + PADDING

    def nodes(self, level: int) -> np.ndarray:
        """The nodes of a level; levels above the last repeat it."""
        level = min(level, len(self.counts) - 1)
        return self.starts[level] + np.arange(self.counts[level])

    def sums(self, per_bead: np.ndarray) -> np.ndarray:
        """For every node, the sum over its beads."""
        sums = np.zeros(self.size)
        for level in range(len(self.counts)):
            sums[self.nodes(level)] = np.bincount(np.arange(self.beads) >> level, per_bead)
        return sums
