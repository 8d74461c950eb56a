"""Every chromosome's pyramid, side by side in one array of nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwchrom._simd import LANES
from gwchrom.hierarchy.pyramid import Pyramid
from gwchrom.model._kernels import update_centroids


@dataclass(frozen=True)
class Layout:
    """Where things are in a `(3, nodes)` array of positions. A bead is named by its node."""

    pyramids: tuple[Pyramid, ...]
    block_level: int

    @cached_property
    def starts(self) -> np.ndarray:
        """Each chromosome's first node, and the end of the last."""
        return np.cumsum([0, *(pyramid.size for pyramid in self.pyramids)])

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def owner(self) -> np.ndarray:
        """Per node, its chromosome."""
        return np.repeat(np.arange(len(self.pyramids), dtype=np.int32), np.diff(self.starts))

    def nodes(self, chrom: int, level: int) -> np.ndarray:
        return self.starts[chrom] + self.pyramids[chrom].nodes(level)

    def beads(self, chrom: int) -> tuple[int, int]:
        """The half-open range of a chromosome's beads."""
        first = int(self.starts[chrom] + self.pyramids[chrom].starts[0])
        return first, first + self.pyramids[chrom].beads

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """Per chromosome, the nodes that meet other chromosomes and the nuclear envelope."""
        return [self.nodes(chrom, self.block_level) for chrom in range(len(self.pyramids))]

    @cached_property
    def extent(self) -> np.ndarray:
        """Per node, its level and the half-open range of its beads; zeros for padding."""
        extent = np.zeros((3, self.size), np.int32)
        for chrom, pyramid in enumerate(self.pyramids):
            first, stop = self.beads(chrom)
            for level, count in enumerate(pyramid.counts):
                low = first + (np.arange(count) << level)
                high = np.minimum(low + (1 << level), stop)
                extent[:, self.nodes(chrom, level)] = np.full(count, level), low, high
        return extent

    def shares(self, mass: np.ndarray) -> np.ndarray:
        """Per node, its part of its parent's mass, given the mass of each bead's node."""
        shares = np.zeros(self.size, np.float32)
        for chrom, pyramid in enumerate(self.pyramids):
            sums = pyramid.sums(mass[slice(*self.beads(chrom))])
            for level, count in enumerate(pyramid.counts[:-1]):
                parents = pyramid.nodes(level + 1)[np.arange(count) >> 1]
                shares[self.nodes(chrom, level)] = sums[pyramid.nodes(level)] / sums[parents]
        return shares

    def merges(self, chrom: int, start: int, stop: int) -> np.ndarray:
        """The vectors of centroids that depend on these beads, from the beads up. See `Terms`."""
        starts, first = self.starts[chrom] + self.pyramids[chrom].starts, self.beads(chrom)[0]
        merges = [np.empty((0, 2), int)]
        for level in range(1, len(starts) - 1):
            low, last = (start - first) >> level, (stop - 1 - first) >> level
            parents = np.arange(low - low % LANES, last + 1, LANES)
            merges.append(np.c_[starts[level - 1] + 2 * parents, starts[level] + parents])
        return np.concatenate(merges, dtype=np.int64)

    def set_centroids(self, xyz: np.ndarray, share: np.ndarray) -> None:
        for chrom in range(len(self.pyramids)):
            update_centroids(self.merges(chrom, *self.beads(chrom)), share, xyz)
