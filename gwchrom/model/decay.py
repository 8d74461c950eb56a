"""How contacts fall with separation, and the lengths that follow from it."""

from dataclasses import dataclass

import numpy as np

from gwchrom.hierarchy.multiscale import Multiscale

_ENOUGH = 30  # counts that a point of the curve needs; sparser separations are pooled


@dataclass(frozen=True)
class Decay:
    """Mean count per unit of exposure against separation in beads."""

    log_separation: np.ndarray
    log_contact: np.ndarray
    # Adjacent bins touch, so they meet more often than two points that far apart would.
    adjacent_excess: float

    @classmethod
    def measure(cls, data: Multiscale) -> "Decay":
        size = max(chain.pyramid.beads for chain in data.chains) + 1
        count, exposure = np.zeros((2, size))
        for chain in data.chains:
            count += np.bincount(chain.pairs.separation, chain.pairs.count, size)
            exposure += np.bincount(chain.pairs.separation, chain.pairs.exposure, size)
        separation = np.flatnonzero(exposure)
        if not separation.size:
            return cls(np.zeros(1), np.zeros(1), 1.0)
        count, exposure = count[separation], exposure[separation]
        pool = np.unique((np.cumsum(count[::-1])[::-1] // _ENOUGH) * -1, return_inverse=True)[1]
        x = np.bincount(pool, np.log(separation) * exposure) / np.bincount(pool, exposure)
        y = np.log((np.bincount(pool, count) + 0.5) / np.bincount(pool, exposure))
        excess = 0.0
        if len(x) >= 4 and np.allclose(np.exp(x[:4]), [1, 2, 3, 4]):
            excess = max(0.0, y[0] - (2 * y[1] - y[3]))
            y[0] -= excess
        return cls(x, y, float(np.exp(excess)))

    def contact(self, separation: np.ndarray | float) -> np.ndarray:
        """The curve without the adjacent excess; 1 / separation below its first point."""
        x = np.log(separation)
        below = np.maximum(self.log_separation[0] - x, 0)
        return np.exp(np.interp(x, self.log_separation, self.log_contact) + below)
