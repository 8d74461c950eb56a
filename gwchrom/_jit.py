"""The one place that sets numba's options."""

from collections.abc import Callable
from typing import Any

import numba

# No "nnan" or "ninf": samplers must be able to see, and reject, a non-finite energy.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call. Kernels release the GIL, so Dask's heartbeats keep going."""
    return numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")(function)
