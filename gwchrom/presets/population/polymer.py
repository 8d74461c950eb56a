"""A Gaussian chain that knows only how distance grows with separation."""

import numpy as np
from scipy.optimize import nnls

from gwchrom.model.scale import SPHERE_SQUARE

_SHORTEST, _RATIO = 0.35, 2**0.5  # of the correlation lengths, in beads
_FREEST = 0.1  # the least share of a bead's variance that is its whole chromosome's
_ROUGHEST = 0.02  # the least variance of any mode, in squared distances between neighbours


def smooth_growth(square: np.ndarray) -> np.ndarray:
    """Mean squared distances at separations 0, 1, 2... like these, but possible for a chain.

    They are those of a sum of stationary processes, each with one correlation length.
    """
    separation = np.arange(len(square))
    lengths = _SHORTEST * _RATIO ** np.arange(np.log(len(square) / _SHORTEST) // np.log(_RATIO))
    reach = separation[:, None] / lengths
    # A rough process and a smooth one at each length, since bonds may be stiff.
    basis = 1 - np.exp(-np.c_[reach, reach**2])
    fitted = np.unique(np.geomspace(1, len(square) - 1, 64).astype(int))
    return (
        basis @ nnls(basis[fitted] / square[fitted, None], np.ones(len(fitted)), maxiter=10**4)[0]
    )


def covariance(growth: np.ndarray, beads: np.ndarray, ring: int, lone: bool) -> np.ndarray:
    """About the nuclear centre, summed over axes. `ring` is the beads of a circular chain, or 0.

    A `lone` chain stays near the centre. Any other may be anywhere in the nucleus.
    """
    radius2 = max(SPHERE_SQUARE / 2 * (not lone), growth[-1] / 2 / (1 - _FREEST))
    apart = np.abs(np.subtract.outer(beads, beads))
    if ring:
        apart = np.minimum(apart, ring - apart)
    matrix = radius2 - growth[apart] / 2
    # Rings and cut-off curves can leave a mode with no variance, or less.
    variances, modes = np.linalg.eigh(matrix)
    return modes * np.maximum(variances, _ROUGHEST * growth[1]) @ modes.T
