"""Find the separations that a map does not measure, so that they are not taken for zeros."""

import math
from collections.abc import Iterator

import numpy as np

from gwchrom.contacts.source import Grid
from gwchrom.contacts.strips import Strip, Strips, per_pixel, row_numbers

_SURPRISE = 50  # this many expected pixels do not all go missing by chance


def first_measured(cis_pixels: np.ndarray, factor: float) -> int:
    """The first diagonal that was not blanked, in working bins of `factor` stored ones."""
    first = int(np.argmax(cis_pixels[1:] > 0)) + 1
    # Contacts fall with separation, so a blank diagonal should have outdone the ones after it.
    if cis_pixels[first : 2 * first - 1].sum() < _SURPRISE / 5:
        return 1
    # A coarse diagonal that lost only its innermost corner is still good.
    return math.ceil((first - 1) / factor - 0.25) + 1


def last_measured(cis_pixels: np.ndarray, grid: Grid, covered: np.ndarray) -> int | None:
    """The separation, in stored bins, where the map was cut off; None if it only fades away."""
    last = int(np.flatnonzero(cis_pixels)[-1])
    pairs = np.zeros(len(cis_pixels))
    for bins in grid.slices():
        inside = covered[bins]
        if inside.any():
            size = 1 << (2 * len(inside)).bit_length()
            power = np.abs(np.fft.rfft(inside, size)) ** 2
            pairs[: len(inside)] += np.rint(np.fft.irfft(power)[: len(inside)])
    # An inverse square is steeper than real maps are, so this errs towards "not cut off".
    expected = pairs / np.maximum(np.arange(len(pairs)), 1) ** 2.0
    edge = slice(last - last // 10, last + 1)
    if cis_pixels[edge].sum() * expected[last + 1 :].sum() > _SURPRISE * expected[edge].sum() > 0:
        return last
    return None


def within_band(strips: Strips, grid: Grid, low: int, high: int | None) -> Iterator[Strip]:
    """Drop the pairs within a chromosome that are under `low` or over `high` bins apart."""
    ends = grid.per_bin(grid.offsets[1:])
    for first, rows in strips:
        separation = rows.indices - row_numbers(first, rows)
        cis = rows.indices < per_pixel(rows, ends[first : first + rows.shape[0]])
        rows.data[cis & ((separation < low) | (separation > (high or len(grid))))] = 0
        rows.eliminate_zeros()
        yield first, rows
