"""MCMC5C's posterior: every measured pair of beads, and a flat prior inside a box."""

from dataclasses import dataclass

import numpy as np

from gwchrom._simd import LANES
from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.presets.mcmc5c._pairs import Terms

KAPPA = 10.0  # the variance of a count whose mean is zero
_SHORT_RANGE = 5000  # bp
_FEWEST_SHORT = 10  # pairs; with fewer in range, each bead's nearest measured partner is used
_START_SIDE = 10.0  # of the cube of starts, in mean distances. The box is twice as wide.


@dataclass(frozen=True)
class PairModel:
    """Symmetric (bead, bead) arrays. The unit of length is the distance of short-range pairs."""

    observed: np.ndarray
    gain: np.ndarray  # the mean frequency at unit distance; 0 if unmeasured
    floor: np.ndarray  # the variance, less the mean if `slope` is 1
    slope: float
    unit_nm: float
    unit_frequency: float  # the mean of short-range pairs
    chromosome: np.ndarray  # per bead, its span

    @property
    def beads(self) -> int:
        return len(self.chromosome)

    def implied_distances(self, alpha: float) -> np.ndarray:
        """Where a pair has a positive frequency, the distance with that mean; elsewhere NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.observed > 0, self.gain / self.observed, np.nan) ** (1 / alpha)

    def wall(self, alpha: float) -> float:
        return _START_SIDE * float(np.nanmean(self.implied_distances(alpha), dtype=float))

    def terms(self, alpha: float, wall: float) -> Terms:
        def padded(values: np.ndarray, fill: float) -> np.ndarray:
            return np.pad(values, ((0, 0), (0, -self.beads % LANES)), constant_values=fill)

        arrays = padded(self.observed, 0), padded(self.gain, 0), padded(self.floor, 1)
        return Terms(*arrays, float(self.slope), float(alpha), float(wall))

    def constant_nm(self, alpha: float) -> float:
        """C of distance = C x frequency^(-1 / alpha)."""
        return self.unit_nm * self.unit_frequency ** (1 / alpha)


def random_start(terms: Terms, rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, bead, axis) points, uniform in the paper's cube."""
    return rng.uniform(-terms.wall / 2, terms.wall / 2, (count, len(terms.gain), 3))


def build_model(contacts: Contacts, settings: Settings, most_beads: int) -> PairModel:
    rows = np.flatnonzero(contacts.bins["mask"].to_numpy() == "")
    if len(rows) > most_beads:
        raise InputError(
            f"{contacts.uri} gives {len(rows):,} beads, and the limit of --preset "
            f"{settings.preset} is {most_beads:,}. Choose a coarser --resolution, a --region, "
            "or the default preset."
        )
    bins = contacts.bins.iloc[rows]
    chromosome = np.searchsorted([span.stop for span in contacts.spans], rows, side="right")
    cis = chromosome[:, None] == chromosome
    observed, exposure = contacts.matrix(rows), contacts.exposures(rows)
    if settings.clr_weight_name:
        exposure *= np.outer(bins["bias"], bins["bias"])
    floor = np.where(exposure > 0, KAPPA, 1).astype(np.float32)
    if contacts.variances:
        floor = np.where(exposure > 0, contacts.matrix(rows, contacts.variances), 1)

    middle = ((bins["start"] + bins["end"]) / 2).to_numpy(np.float32)
    apart = np.where(cis & (exposure > 0), np.abs(middle[:, None] - middle), np.inf)
    short = apart < _SHORT_RANGE
    if short.sum() < 2 * _FEWEST_SHORT or not observed[short].any():
        short = (apart == apart.min(axis=1, keepdims=True)) & np.isfinite(apart)
    if not observed[short].any():
        raise InputError(
            f"{contacts.uri} has no contacts between neighbours on a chromosome, which set the "
            "scale. Choose a coarser --resolution."
        )
    frequency = float(observed[short].sum(dtype=float) / exposure[short].sum(dtype=float))
    unit_nm = _length_nm(float(apart[short].mean(dtype=float)), settings)
    slope = 0.0 if contacts.variances else 1.0
    return PairModel(observed, exposure * frequency, floor, slope, unit_nm, frequency, chromosome)


def _length_nm(separation: float, settings: Settings) -> float:
    """A straight fibre, or the width of a ball of that much DNA where the fibre would be longer."""
    return min(
        separation / settings.packing, (6 * separation / np.pi / settings.density) ** (1 / 3)
    )
