"""One pair's term of the MCMC5C likelihood, eight at a time.

A pair's frequency is normal, with mean r = gain x distance^-alpha and variance floor + slope x r.
An unmeasured pair has no gain, so its term is constant.
"""

from typing import Any, NamedTuple

import numpy as np

from gwchrom._jit import inlined
from gwchrom._simd import exp, log

TINY = 1e-9  # added to squared distances, so that a bead's term with itself is finite


class Terms(NamedTuple):
    """Symmetric float32 (bead, partner) arrays, with partners padded to whole vectors."""

    observed: np.ndarray
    gain: np.ndarray
    floor: np.ndarray
    slope: float  # 1 for counts, and 0 for frequencies with standard deviations
    alpha: float
    wall: float  # no coordinate is larger than this


@inlined
def decay(inverse_square: Any, alpha: float) -> Any:
    """distance^-alpha. LLVM computes both branches, unless the caller's alpha is a constant."""
    return inverse_square if alpha == 2 else exp(log(inverse_square) * (alpha / 2))
