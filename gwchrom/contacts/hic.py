"""Juicer's .hic files, through hictkpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gwchrom.contacts.source import Grid, Source, check_file_bins, choose_level, listing
from gwchrom.errors import InputError

# A .hic has no row index. This guess makes a read about as tall as the file's compressed blocks.
_PIXELS_PER_ROW = 1000


def levels(path: Path) -> dict[int, int]:
    """The number of bins at each resolution in the file."""
    with _reading(path) as hictkpy:
        file = hictkpy.MultiResFile(str(path))
        lengths = np.array(list(file.chromosomes().values()))
        widths = sorted(map(int, file.resolutions()))
    return {width: int((-(-lengths // width)).sum()) for width in widths}


@contextmanager
def open_hic(path: Path, resolution: int | None) -> Iterator[Source]:
    bins = levels(path)
    width = choose_level(path, list(bins), resolution)
    check_file_bins(str(path), bins[width])
    with _reading(path) as hictkpy:
        file = hictkpy.File(str(path), width)
    with file:
        lengths = file.chromosomes()
        starts = [np.arange(0, length, width) for length in lengths.values()]
        ends = [np.append(s[1:], n) for s, n in zip(starts, lengths.values(), strict=True)]
        offsets = np.cumsum([0, *map(len, starts)])
        grid = Grid(list(lengths), offsets, np.concatenate(starts), np.concatenate(ends), width)
        before = np.arange(len(grid) + 1) * min(len(grid), _PIXELS_PER_ROW)
        rows, bias = partial(_rows, path, file, grid), partial(_bias, path, file)
        yield Source(str(path), grid, False, before, rows, bias)


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        import hictkpy
    except ImportError:
        raise InputError(
            f"{path} is a .hic file, which needs hictkpy. Run: pip install 'gwchrom[hic]'"
        ) from None
    try:
        yield hictkpy
    except (RuntimeError, IndexError, MemoryError):
        raise InputError(f"{path} is a truncated or damaged .hic file. Copy it again.") from None


def _rows(
    path: Path, file: Any, grid: Grid, low: int, high: int, wanted: np.ndarray
) -> sparse.csr_array:
    def interval(chrom: int, first: int, last: int) -> str:
        return f"{grid.names[chrom]}\t{grid.start[first]}\t{grid.end[last - 1]}"

    parts, chroms = [], grid.slices()
    others = np.flatnonzero(np.logical_or.reduceat(wanted, grid.offsets[:-1]))
    for chrom, bins in enumerate(chroms):
        first, last = max(low, bins.start), min(high, bins.stop)
        if first >= last:
            continue
        for other in others[others >= chrom]:
            left = max(first, chroms[other].start)
            query = interval(chrom, first, last), interval(other, left, chroms[other].stop)
            with _reading(path):
                block = file.fetch(*query, count_type="float64", query_type="BED").to_coo()
            parts.append((block.data, block.row + (first - low), block.col + left))
    counts, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((counts, (rows, columns)), shape=(high - low, len(grid)))


def _bias(path: Path, file: Any, name: str) -> np.ndarray:
    with _reading(path):
        choices = file.avail_normalizations()
        if name in choices:
            return np.asarray(file.weights(name, divisive=True), dtype=float)
    raise InputError(
        f"{path} has no weight column {name!r} (it has: {listing(choices) or 'none'}). "
        "Leave out --clr-weight-name to balance the raw counts."
    )
