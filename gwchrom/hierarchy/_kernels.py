"""Summing pixels into the multiscale tables."""

import numpy as np

from gwchrom._jit import kernel


@kernel
def add_pixels(
    rows1: np.ndarray,
    rows2: np.ndarray,
    counts: np.ndarray,
    chain: np.ndarray,
    bead: np.ndarray,
    block: np.ndarray,
    level_start: np.ndarray,
    ring: np.ndarray,
    cis: np.ndarray,
    trans: np.ndarray,
) -> None:
    """Add each count to `trans[block, block]`, or to `cis[node, offset]` at every level it fits.

    `chain`, `bead` and `block` are per row; `level_start[chain, level]` is a row of `cis`, and
    `ring[chain]` the beads of a circular chain or 0. Pairs that are nearer across a ring's origin
    are filed under their second bead.
    """
    band = cis.shape[1]
    for k in range(counts.size):
        row1, row2 = rows1[k], rows2[k]
        c = chain[row1]
        if c != chain[row2]:
            trans[block[row1], block[row2]] += counts[k]
            continue
        for level in range(level_start.shape[1]):
            first, second = bead[row1] >> level, bead[row2] >> level
            offset = second - first
            if offset == 0:
                break
            if ring[c] and 2 * offset > ((ring[c] - 1) >> level) + 1:
                first, offset = second, ((ring[c] - 1) >> level) + 1 - offset
            if offset < band:
                cis[level_start[c, level] + first, offset] += counts[k]
