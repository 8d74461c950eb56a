"""What the rest of the package knows of a Hi-C map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

Pixels = tuple[np.ndarray, np.ndarray, np.ndarray]  # int32 row, int32 row, float32 count


@dataclass(frozen=True)
class Span:
    """A chromosome, or a chosen region of one, from its first modelled bin to its last."""

    name: str
    start: int  # half-open rows of Contacts.bins
    stop: int
    circular: bool = False  # then the span is the whole chromosome, masked ends included
    copies: int = 1  # in one cell


@dataclass(frozen=True)
class Contacts:
    """A map at the working resolution. The expected count of a pair is bias x bias x contact.

    Biases are per copy: that contact is the sum over all pairs of copies of the two bins.

    A map read from a file has two more columns in `bins`, both in contacts: `diagonal`, and
    `coverage` off the ignored diagonals. Its pixels are non-zero, and sorted by row1, then row2.
    """

    bins: pd.DataFrame  # every input bin: chrom, start, end, bias (0 if masked), mask (why, or "")
    spans: tuple[Span, ...]  # at most one per chromosome
    pixels: Callable[[], Iterator[Pixels]]  # measured pairs of modelled bins, once, row1 < row2
    resolution: int | None  # None for variable-width bins
    ignore_diags: int  # pairs fewer than this many bins apart are unmeasured; at least 1
    max_separation: int | None  # pairs more bins apart than this are unmeasured
    has_trans: bool  # False: pairs between chromosomes are unmeasured
    genome_length: int  # bp in one cell: every copy of the main chromosomes, whatever the region
    uri: str
    checksum: str
    notes: tuple[str, ...] = ()  # what the user should hear before sampling, a line each
    depth: float = 0  # contacts among the chosen bins, with the diagonal and the masked bins
    trans_share: float = 0  # of that depth
    count_unit: float = 1  # the stored value of one contact; not 1 for a normalised map
    supported_resolution: int | None = None  # the finest that the depth supports, if any does
    rearrangements: pd.DataFrame | None = None  # of `find_rearrangements`, if it has been run
    # Only for 5C, where any pair that `tested` lacks is unmeasured. Both are like `pixels`.
    tested: Callable[[], Iterator[Pixels]] | None = None  # the pairs of fragments in each count
    variances: Callable[[], Iterator[Pixels]] | None = None  # if the table gives deviations

    def matrix(
        self, rows: np.ndarray, pixels: Callable[[], Iterator[Pixels]] | None = None
    ) -> np.ndarray:
        """The counts, or other pixels, as a symmetric array over rows that hold all of them."""
        result = np.zeros((len(rows), len(rows)), np.float32)
        for first, second, values in (pixels or self.pixels)():
            result[np.searchsorted(rows, first), np.searchsorted(rows, second)] = values
        return result + result.T

    def exposures(self, rows: np.ndarray) -> np.ndarray:
        """Beside `matrix`: how many measurements each count sums, and 0 if it is unmeasured."""
        if self.tested:
            return self.matrix(rows, self.tested)
        span = np.searchsorted([span.stop for span in self.spans], rows, side="right")
        apart = np.abs(np.subtract.outer(rows, rows, dtype=np.int32))
        in_band = (apart >= self.ignore_diags) & (apart <= (self.max_separation or np.inf))
        return np.where(span[:, None] == span, in_band, self.has_trans).astype(np.float32)
