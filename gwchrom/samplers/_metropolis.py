"""The accept rule, and the tuning that follows from it."""

import numpy as np

from gwchrom._jit import kernel

TARGET_ACCEPT = 0.77
DIVERGENT = 1000.0  # an energy error this large means that the integrator broke down
_SANE = 30.0  # forces along a trajectory with a larger error say nothing about the target


@kernel
def _is_finite(value: float) -> bool:
    # Numba's isfinite looks at value - value, which LLVM may cancel once it is inlined.
    return abs(value) < np.inf


@kernel
def accept(rise: float, rng: np.random.Generator) -> bool:
    """Metropolis, for a rise in energy. A rise that is not finite is refused."""
    return rng.standard_exponential() > rise and _is_finite(rise)


@kernel
def chance(rise: float) -> float:
    return min(1.0, np.exp(-rise)) if _is_finite(rise) else 0.0


@kernel
def jitter(step: float, steps: int, rng: np.random.Generator) -> tuple[float, int]:
    """Vary a trajectory, so that no mode returns to its start every time."""
    return step * (0.8 + 0.4 * rng.random()), max(1, round(steps * (0.5 + rng.random())))


@kernel
def tuned_step(step: float, error: float, rate: float) -> float:
    return min(step * np.exp(3 * rate * (chance(error) - TARGET_ACCEPT)), 1.0)


@kernel
def tuned_stiffness(stiffness: float, force2: float, error: float, rate: float) -> float:
    """Under the target, the mean squared force along a direction equals the mean curvature."""
    return stiffness + rate * (force2 - stiffness) if abs(error) < _SANE else stiffness
