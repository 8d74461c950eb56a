"""Find the separations that a map does not measure, so that they are not taken for zeros."""

import math
from collections.abc import Iterator

import numpy as np

from gwchrom.contacts.scan import Scan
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


def pairs_by_separation(grid: Grid, covered: np.ndarray) -> np.ndarray:
    """How many pairs of covered bins lie each number of bins apart."""
    pairs = np.zeros(np.diff(grid.offsets).max())
    for bins in grid.slices():
        inside = covered[bins]
        if inside.any():
            size = 1 << (2 * len(inside)).bit_length()
            power = np.abs(np.fft.rfft(inside, size)) ** 2
            pairs[: len(inside)] += np.rint(np.fft.irfft(power)[: len(inside)])
    return pairs


def last_measured(
    found: Scan, pairs: np.ndarray, grid: Grid, modelled: np.ndarray, factor: float
) -> int | None:
    """The last complete diagonal of `grid`, if the map was cut off and does not just fade away."""
    last = int(np.flatnonzero(found.cis_pixels)[-1])
    beyond = slice(last + 1, None)
    if found.reach:
        # A cut in bp is ragged in variable-width bins, so stop where nearly every row is complete.
        within = []
        for bins in grid.slices():
            start = grid.start[bins].astype(np.int64)
            stop = np.searchsorted(grid.end[bins], start + found.reach, side="right")
            within.append((stop - 1 - np.arange(len(start)))[modelled[bins] & (stop < len(start))])
        if (counts := np.concatenate(within)).size:
            last = min(last, int(max(1, np.quantile(counts, 0.01)) * factor))
    edge = slice(last - last // 10, last + 1)
    filled = min(found.cis_pixels[edge].sum(), pairs[edge].sum())
    rate = -np.log1p(-filled / (pairs[edge].sum() + 1))  # the Poisson rate that fills this many
    # An inverse square is steeper than real maps are, so this errs towards "not cut off".
    decay = (last / np.arange(len(pairs))[beyond]) ** 2
    if pairs[beyond] @ -np.expm1(-rate * decay) > _SURPRISE:
        return max(1, int((last + 1) // factor) - 1)
    return None


def is_flat(cis_counts: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether contacts fail to fall with separation, as in an observed-over-expected map."""
    measured = np.flatnonzero(cis_counts[1:] * pairs[1:]) + 1
    if len(measured) < 20:
        return False
    near, far = measured[:2], measured[len(measured) // 4 :]
    levels = [cis_counts[part].sum() / pairs[part].sum() for part in (near, far)]
    return bool(levels[0] < 1.5 * levels[1])


def within_band(strips: Strips, grid: Grid, low: int, high: int | None) -> Iterator[Strip]:
    """Drop the pairs within a chromosome that are under `low` or over `high` bins apart."""
    ends = grid.per_bin(grid.offsets[1:])
    for first, rows in strips:
        separation = rows.indices - row_numbers(first, rows)
        cis = rows.indices < per_pixel(rows, ends[first : first + rows.shape[0]])
        rows.data[cis & ((separation < low) | (separation > (high or len(grid))))] = 0
        rows.eliminate_zeros()
        yield first, rows
