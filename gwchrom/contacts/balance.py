"""Mask the bins that have too little data, and find the biases of the rest."""

import numpy as np

from gwchrom.contacts.selection import Mask
from gwchrom.contacts.source import Grid
from gwchrom.contacts.strips import Strips

MIN_BINS = 3  # in a chromosome
_LOW_COVERAGE = 0.2  # of the median: a single-copy X, at about a half, is well clear
_WINDOW = 10  # bins on each side
_PSEUDOCOUNT = 3.0
_TOLERANCE = 1e-3


def mask_poor_bins(
    strips: Strips, grid: Grid, mask: np.ndarray, *, cis_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The mask with poor bins added, and each bin's contacts with the chosen bins."""
    mask = mask.copy()
    coverage = strips.times(mask == Mask.NONE)

    def add(where: np.ndarray, why: Mask) -> None:
        mask[where & (mask == Mask.NONE)] = why

    def per_chromosome(values: np.ndarray) -> np.ndarray:
        return grid.per_bin(np.add.reduceat(values, grid.offsets[:-1], dtype=float))

    add(per_chromosome(mask == Mask.NONE) < MIN_BINS, Mask.TOO_FEW_BINS)
    add(per_chromosome(coverage) == 0, Mask.EMPTY_CHROMOSOME)
    add(coverage == 0, Mask.NO_CONTACTS)
    if mask.all():
        return mask, coverage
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
    return mask, coverage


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
    strips: Strips, modelled: np.ndarray, coverage: np.ndarray, unit: float
) -> np.ndarray:
    """Biases that give every modelled bin the same total, and 0 for the other bins.

    A few pseudocounts on the diagonal make any matrix balanceable, however sparse, and pull the
    biases of bins with only a few contacts towards 1. `unit` is the stored value of one contact.
    """
    weight = np.zeros(len(modelled))
    weight[modelled] = coverage[modelled].mean() / (coverage[modelled] + _PSEUDOCOUNT * unit)
    for _ in range(200):
        total = (weight * (strips.times(weight) + _PSEUDOCOUNT * unit * weight))[modelled]
        total /= total.mean()
        # A full step oscillates. Two thirds of one damps smooth and rough errors equally fast.
        weight[modelled] /= total ** (2 / 3)
        if np.abs(total - 1).max() < _TOLERANCE:
            break
    return np.divide(1, weight, out=np.zeros_like(weight), where=modelled)
