"""How well each joint of a chain insulates its two sides, at every scale."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from gwchrom.hierarchy.multiscale import Chain

WINDOW = 6  # blocks on each side of a joint; twice this must fit in the band
_PRIOR_CONTACTS = 20  # added to observed and expected, so that noise in sparse maps stays shallow
_GAP_DEPTH = 0.7


def boundary_depths(chain: Chain, band: np.ndarray, levels: int) -> np.ndarray:
    """(level, joint): the dip in log contacts across a joint, averaged over levels up to that one.

    Joint `j` lies between beads `j - 1` and `j`. The coarse levels say which boundaries matter at
    a scale, and the fine ones say exactly where they are.
    """
    joints = np.arange(chain.pyramid.beads + 1)
    node_bias = chain.pyramid.sums(chain.bias)
    gap_edges = np.flatnonzero(np.diff(chain.bias == 0, prepend=False, append=False)).reshape(-1, 2)
    depths = np.zeros((levels, len(joints)))
    for level in range(levels):
        nodes = chain.pyramid.nodes(level)
        # Adjacent blocks mostly repeat the finer levels, and any masked bin between them dips.
        dips = _dips(band[nodes], node_bias[nodes], 2 if level else 1, chain.span.circular)
        depths[level] = np.interp(joints, np.arange(len(dips)) << level, dips)
        # No pair in the window spans a gap this long, so the map cannot show that it insulates.
        depths[level, gap_edges[np.diff(gap_edges)[:, 0] > WINDOW << level]] = _GAP_DEPTH
    return depths.cumsum(axis=0) / np.arange(1, levels + 1)[:, None]


def _dips(counts: np.ndarray, bias: np.ndarray, nearest: int, circular: bool) -> np.ndarray:
    """Per joint, log(expected / observed) in the square of pairs across it, less its local mean."""
    blocks = len(bias)
    # A ring is cut at its origin, and its pairs over half-way round are filed the other way.
    farthest = min(2 * WINDOW - 1, blocks // 2 if circular else blocks - 1)
    steps = np.zeros((2, blocks + 1))
    for offset in range(nearest, farthest + 1):
        pairs = blocks - offset
        observed, exposure = counts[:pairs, offset], bias[:pairs] * bias[offset:]
        if not observed.any():  # an unmeasured diagonal
            continue
        both = np.stack([observed, exposure * (observed.sum() / exposure.sum())])
        # The pair (i, i + offset) is in the squares of joints i + first to i + last.
        first, last = max(1, offset - WINDOW + 1), min(offset, WINDOW)
        steps[:, first : first + pairs] += both
        steps[:, last + 1 : last + 1 + pairs] -= both
    observed, expected = np.maximum(steps.cumsum(axis=1), 0) + _PRIOR_CONTACTS
    dips, evidence = np.log(expected / observed), 1 - _PRIOR_CONTACTS / expected
    # Open chromatin has fewer near contacts throughout, which is not a boundary.
    total, weight = uniform_filter1d([dips * evidence, evidence], 4 * WINDOW + 1, mode="constant")
    return dips - evidence * total / (weight + 1e-6)
