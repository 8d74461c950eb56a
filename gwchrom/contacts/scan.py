"""The one pass over a file's pixels: check, fold, select, coarsen and tally them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import sparse

from gwchrom.contacts.source import Grid, Source
from gwchrom.contacts.strips import Strip, Strips, per_pixel, row_numbers
from gwchrom.errors import InputError

STRIP_PIXELS = 1_000_000


@dataclass
class Scan:
    """The chosen part of a map. Tallies by separation are in the file's own bins."""

    diagonal: np.ndarray  # by working bin
    cis_counts: np.ndarray  # by separation
    cis_pixels: np.ndarray  # by separation
    strips: Strips = field(default_factory=Strips)  # working bins, without the ignored diagonals
    total: float = 0
    largest: float = 0
    divisor: int | None = 0  # of every count; None if some are not whole
    reach: int = 0  # the longest separation in bp; kept only for variable-width bins
    checksum: str = ""

    @property
    def trans(self) -> float:
        rest = self.total - float(self.cis_counts.sum())
        return rest if rest > 1e-10 * self.total else 0.0  # less than that is rounding


def scan(
    source: Source, grid: Grid, first_bin: np.ndarray, chosen: np.ndarray, ignore_diags: int
) -> Scan:
    """`first_bin` is the file's first bin in each bin of `grid`; `chosen` is over `grid`."""
    working = np.repeat(np.arange(len(grid), dtype=np.int32), np.diff(first_bin))
    wanted, ends = chosen[working], source.grid.per_bin(source.grid.offsets[1:].astype(np.int32))
    longest = np.diff(source.grid.offsets).max()
    result = Scan(np.zeros(len(grid)), np.zeros(longest), np.zeros(longest, dtype=np.int64))
    # One hash per column of the table, so that the checksum does not depend on where strips end.
    hashes = [hashlib.sha256() for _ in range(3)]
    read = _folded if source.square else _upper
    for low, rows in read(source, _ranges(source, first_bin, chosen), wanted):
        high = low + rows.shape[0]
        if not wanted[low:].all():
            rows.data *= wanted.take(rows.indices)
        rows.eliminate_zeros()
        columns = np.diff(rows.indptr).astype("<i4"), rows.indices.astype("<i4", copy=False)
        for digest, column in zip(hashes, (*columns, rows.data.astype("<f4")), strict=True):
            digest.update(column.data)
        _tally(result, source.grid, low, rows, ends[low:high])
        first, last = int(working[low]), int(working[high - 1]) + 1
        if grid is not source.grid:
            counts = rows.data.astype(np.promote_types(rows.dtype, np.int64))
            parts = (
                counts,
                working.take(rows.indices),
                rows.indptr[first_bin[first : last + 1] - low],
            )
            rows = sparse.csr_array(parts, shape=(last - first, len(grid)))
            rows.sum_duplicates()
        _drop_diagonals(result, grid, first, rows, ignore_diags)
        if rows.dtype.kind == "f":
            rows = rows.astype(np.float32)
        result.strips.append(first, rows)
    digest = hashlib.sha256("\n".join(grid.names).encode())
    for array in (grid.offsets, grid.start[chosen], grid.end[chosen]):
        digest.update(array.astype("<i8").data)
    digest.update(b"".join(part.digest() for part in hashes))
    result.checksum = f"sha256:{digest.hexdigest()}"
    return result


def _ranges(source: Source, first_bin: np.ndarray, chosen: np.ndarray) -> list[tuple[int, int]]:
    """Runs of chosen rows, cut into strips that split no working bin."""
    strip = source.pixels_before[first_bin[:-1]] // STRIP_PIXELS
    cuts = np.flatnonzero((np.diff(strip) != 0) | (chosen[1:] != chosen[:-1])) + 1
    edges = pairwise([0, *cuts, len(chosen)])
    return [(int(first_bin[low]), int(first_bin[high])) for low, high in edges if chosen[low]]


def _checked(source: Source, low: int, high: int, wanted: np.ndarray) -> sparse.csr_array:
    rows = source.rows(low, high, wanted)
    if rows.nnz and not 0 <= rows.data.min() <= rows.data.max() < np.inf:
        at = np.flatnonzero(~np.isfinite(rows.data) | (rows.data < 0))[0]
        pair = [row_numbers(low, rows)[at], rows.indices[at]]
        grid, value = source.grid, rows.data[at]
        names = [grid.names[c - 1] for c in np.searchsorted(grid.offsets, pair, side="right")]
        where = f"{names[0]}:{grid.start[pair[0]]} x {names[1]}:{grid.start[pair[1]]}"
        if value < 0:
            raise InputError(
                f"{source.uri} has negative counts ({value:g} at {where}), as log-ratio and "
                "difference maps do. Give the raw counts."
            )
        raise InputError(
            f"{source.uri} has {'NaN' if np.isnan(value) else 'infinite'} counts (at {where}). "
            "Give the raw counts, or drop those pixels from the file."
        )
    rows.sum_duplicates()
    return rows


def _upper(source: Source, ranges: list[tuple[int, int]], wanted: np.ndarray) -> Iterator[Strip]:
    for low, high in ranges:
        rows = _checked(source, low, high, wanted)
        filled = np.flatnonzero(np.diff(rows.indptr))
        if (rows.indices[rows.indptr[filled]] < low + filled).any():
            raise InputError(
                f"{source.uri} has pixels below the diagonal but is not marked as square. "
                "Rebuild it with `cooler load`, adding --input-copy-status duplex if the "
                "triangles mirror each other."
            )
        yield low, rows


def _folded(source: Source, ranges: list[tuple[int, int]], wanted: np.ndarray) -> Iterator[Strip]:
    """Square storage as an upper triangle.

    Triangles that mirror each other hold each contact twice, so one is dropped. Otherwise they
    hold different reads of the same pairs, and are added.
    """
    store, size = Strips(), len(source.grid)
    uppers, lowers = {}, defaultdict(list)
    for low, high in ranges:
        rows = _checked(source, low, high, wanted)
        uppers[low] = len(store)
        store.append(low, sparse.triu(rows, k=low, format="csr"))
        below = sparse.tril(rows, k=low - 1, format="coo")
        mirror = sparse.csr_array((below.data, (below.col, below.row + low)), shape=(size, size))
        for start, stop in ranges:
            if mirror.indptr[stop] > mirror.indptr[start]:
                lowers[start].append(len(store))
                store.append(start, mirror[start:stop])

    def triangles(low: int) -> tuple[sparse.csr_array, sparse.csr_array]:
        upper = store[uppers[low]][1]
        nothing = sparse.csr_array(upper.shape, dtype=np.float32)
        return upper, sum((store[number][1] for number in lowers[low]), nothing)

    read = wanted.astype(np.float32)  # only these columns have had their mirror read
    difference = total = 0.0
    for low, _ in ranges:
        upper, lower = triangles(low)
        difference += (abs(sparse.triu(upper, k=low + 1, format="csr") - lower) @ read).sum()
        total += lower.sum()
    for low, _ in ranges:
        upper, lower = triangles(low)
        yield low, upper if difference <= 1e-4 * total else upper + lower


def _tally(result: Scan, grid: Grid, low: int, rows: sparse.csr_array, ends: np.ndarray) -> None:
    counts = rows.data
    if not counts.size:
        return
    result.total += float(counts.sum(dtype=np.float64))
    result.largest = max(result.largest, float(counts.max()))
    # Beyond 2**23 every float32 is whole, so being whole says nothing.
    if counts.dtype.kind == "f" and (counts.min() > 2**23 or (counts != np.rint(counts)).any()):
        result.divisor = None
    if result.divisor not in (None, 1):
        common = 1 if counts.min() == 1 else np.gcd.reduce(counts.astype(np.int64))
        result.divisor = int(np.gcd(common, result.divisor or 0))
    cis = rows.indices < per_pixel(rows, ends)
    separation = (rows.indices - row_numbers(low, rows))[cis].astype(np.intp)
    if grid.resolution is None:
        apart = grid.start[rows.indices[cis]] - grid.start[row_numbers(low, rows)[cis]]
        result.reach = max(result.reach, int(apart.max(initial=0)))
    pixels = np.bincount(separation)
    result.cis_pixels[: len(pixels)] += pixels
    result.cis_counts[: len(pixels)] += np.bincount(separation, counts[cis])


def _drop_diagonals(result: Scan, grid: Grid, first: int, rows: sparse.csr_array, n: int) -> None:
    own = np.arange(first, first + rows.shape[0])
    stop = np.minimum(own + n, grid.offsets[np.searchsorted(grid.offsets, own, side="right")])
    result.diagonal[own] = rows.diagonal(first)
    # Columns are sorted, so the pixels to drop lead their rows.
    for rank in range(min(n, np.diff(rows.indptr).max())):
        at = rows.indptr[:-1] + rank
        inside = at < rows.indptr[1:]
        at = at[inside]
        rows.data[at[rows.indices[at] < stop[inside]]] = 0
    rows.eliminate_zeros()
