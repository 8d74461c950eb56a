"""Which beads are copies of one bin, and which pairs of beads stand for a pair of bins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class CopyIndex:
    """Arrays by bead. A bin is named by its bead in copy 0."""

    chrom: np.ndarray  # from 0, in order
    copy: np.ndarray
    number: np.ndarray  # of copies of its chromosome
    stride: np.ndarray  # from a bead to the same bin of the next copy

    @classmethod
    def of(cls, beads: "pd.DataFrame") -> "CopyIndex":
        """Of a store's `posterior` table."""
        chrom = beads["chrom"].factorize()[0]
        copy = beads["copy"].to_numpy(np.int64) if "copy" in beads else np.zeros_like(chrom)
        stride = np.bincount(chrom[copy == 0])
        return cls(chrom, copy, (np.bincount(chrom) // stride)[chrom], stride[chrom])

    @property
    def bin(self) -> np.ndarray:
        return np.arange(self.copy.size) - self.copy * self.stride

    @property
    def strand(self) -> np.ndarray:
        """The number of each bead's polymer: one copy of one chromosome."""
        return np.r_[0, np.cumsum((np.diff(self.chrom) != 0) | (np.diff(self.copy) != 0))]

    def bins(self, beads: np.ndarray) -> np.ndarray:
        """The bins of beads that include every copy."""
        return beads[self.copy[beads] == 0]

    def beads(self, bins: np.ndarray) -> np.ndarray:
        """Every copy of the first of these bins, then of the second, and so on."""
        row, copy = spread_out(self.number[bins])
        return bins[row] + copy * self.stride[bins[row]]

    def pairs(
        self, first: np.ndarray, second: np.ndarray, homologs: np.ndarray | bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many pairs of beads each pair of bins has, and all of those as (2, pair).

        Bins of two chromosomes have every pair of copies. Bins of one have the pairs within a
        copy, or with `homologs` those across copies.
        """
        row, place = spread_out(self.number[first] * self.number[second])
        bins = np.array([first[row], second[row]])
        copies = np.array(np.divmod(place, self.number[bins[1]]))
        across = np.broadcast_to(homologs, first.shape)[row]
        kept = (self.chrom[bins[0]] != self.chrom[bins[1]]) | ((copies[0] != copies[1]) == across)
        ends = bins + copies * self.stride[bins]
        return np.bincount(row[kept], minlength=first.size), ends[:, kept]


def spread_out(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes, laid end to end: each member's group, and its place in that.

    >>> np.array(spread_out(np.array([2, 0, 1]))).tolist()
    [[0, 0, 2], [0, 1, 0]]
    """
    group = np.repeat(np.arange(counts.size), counts)
    return group, np.arange(group.size) - (np.cumsum(counts) - counts)[group]
