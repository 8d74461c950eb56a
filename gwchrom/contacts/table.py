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


@dataclass(frozen=True)
class Contacts:
    """A map at the working resolution. The expected count of a pair is bias x bias x contact.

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
    genome_length: int  # bp in the file's main chromosomes, whatever region was chosen
    uri: str
    checksum: str
    notes: tuple[str, ...] = ()  # what the user should hear before sampling, a line each
    depth: float = 0  # contacts among the chosen bins, with the diagonal and the masked bins
    trans_share: float = 0  # of that depth
    count_unit: float = 1  # the stored value of one contact; not 1 for a normalised map
    supported_resolution: int | None = None  # the finest that the depth supports, if any does
