"""Mask the bins that have too little data, and find the biases of the rest."""

from collections.abc import Callable

import numpy as np

from gwchrom.contacts.selection import Mask
from gwchrom.contacts.source import Grid
from gwchrom.contacts.strips import Strips

MIN_BINS = 3  # in a chromosome
_LOW_COVERAGE = 0.2  # of the median: an undeclared single X, at about a half, is well clear
_WINDOW = 10  # bins on each side
_PSEUDOCOUNT = 3.0
_TOLERANCE = 1e-3


def mask_poor_bins(
    strips: Strips, grid: Grid, mask: np.ndarray, dosage: np.ndarray, *, cis_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The mask with poor bins added, and each bin's contacts with the chosen bins.

    Coverage is judged relative to `dosage`, the copies of each bin.
    """
    mask = mask.copy()
    total = strips.times(mask == Mask.NONE)
    coverage = total / dosage

    def add(where: np.ndarray, why: Mask) -> None:
        mask[where & (mask == Mask.NONE)] = why

    def per_chromosome(values: np.ndarray) -> np.ndarray:
        return grid.per_bin(np.add.reduceat(values, grid.offsets[:-1], dtype=float))

    add(per_chromosome(mask == Mask.NONE) < MIN_BINS, Mask.TOO_FEW_BINS)
    add(per_chromosome(coverage) == 0, Mask.EMPTY_CHROMOSOME)
    add(coverage == 0, Mask.NO_CONTACTS)
    if mask.all():
        return mask, total
    floor = np.full(len(grid), _LOW_COVERAGE * np.median(coverage[mask == Mask.NONE]))
    if cis_only:  # then a short chromosome has fewer partners, and less coverage for that alone
        for bins in grid.slices():
            if (own := coverage[bins][mask[bins] == Mask.NONE]).size:
                floor[bins] = np.clip(_LOW_COVERAGE * np.median(own), floor[bins] / 4, floor[bins])
    add(coverage < floor, Mask.LOW_COVERAGE)
    add(_isolated(grid, mask), Mask.ISOLATED)
    # Masking can take away a bin's only partners.
    add(strips.times(mask == Mask.NONE) == 0, Mask.ISOLATED)
    add(per_chromosome(mask == Mask.NONE) < MIN_BINS, Mask.TOO_FEW_BINS)
    return mask, total


def _isolated(grid: Grid, mask: np.ndarray) -> np.ndarray:
    """Bins almost alone in a long gap. With no neighbours to hold them, their beads would stray."""
    rows = np.flatnonzero(mask == Mask.NONE)
    chrom = np.searchsorted(grid.offsets, rows, side="right")
    low = np.maximum(rows - _WINDOW, grid.offsets[chrom - 1])
    high = np.minimum(rows + _WINDOW + 1, grid.offsets[chrom])

    def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        inside = [np.searchsorted(a, high) - np.searchsorted(a, low) for a in (part, whole)]
        return inside[0] / inside[1]

    density = share(rows, np.flatnonzero(mask != Mask.OUTSIDE_REGION))
    isolated = np.zeros(len(mask), dtype=bool)
    isolated[rows] = density < 0.2 * np.median(density)  # in a sparse map every bin is lonely
    return isolated


def iterative_correction(
    strips: Strips, modelled: np.ndarray, coverage: np.ndarray, unit: float, copies: np.ndarray
) -> np.ndarray:
    """Biases that give every modelled bin the same total per copy, and 0 for the other bins.

    A few pseudocounts on the diagonal make any matrix balanceable, however sparse, and pull the
    biases of bins with only a few contacts towards 1. `unit` is the stored value of one contact.
    """
    weight = np.zeros(len(modelled))
    weight[modelled] = coverage[modelled].mean() / (coverage[modelled] + _PSEUDOCOUNT * unit)

    def totals(weight: np.ndarray) -> np.ndarray:
        return (weight * (strips.times(weight) + _PSEUDOCOUNT * unit * weight) / copies)[modelled]

    return _levelled(weight, modelled, totals)


def restore_dosage(strips: Strips, grid: Grid, bias: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Stored biases, which hide copy number, times a factor for each chromosome that shows it."""
    modelled = bias > 0
    if np.ptp(copies[modelled]) == 0:
        return bias
    chrom = grid.per_bin(np.arange(len(grid.names)))[modelled]

    def totals(weight: np.ndarray) -> np.ndarray:
        each = (weight * strips.times(weight) / copies)[modelled]
        return np.bincount(chrom, each)[chrom] / np.bincount(chrom)[chrom]

    return _levelled(np.divide(1, bias, out=np.zeros_like(bias), where=modelled), modelled, totals)


def _levelled(
    weight: np.ndarray, modelled: np.ndarray, totals: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The inverse of the weights at which the modelled bins' totals are equal."""
    for _ in range(200):
        total = totals(weight)
        total /= total.mean()
        # A full step oscillates. Two thirds of one damps smooth and rough errors equally fast.
        weight[modelled] /= total ** (2 / 3)
        if np.abs(total - 1).max() < _TOLERANCE:
            break
    return np.divide(1, weight, out=np.zeros_like(weight), where=modelled)
