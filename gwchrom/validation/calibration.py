"""The factor from a run's nm to measured nm, and the settings that would give it."""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import pandas as pd
import xarray as xr

from gwchrom.analysis.ensemble import Ensemble
from gwchrom.config import Settings, parse_setting
from gwchrom.errors import InputError
from gwchrom.validation import measures
from gwchrom.validation.distances import FEWEST_PAIRS, over_loci

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)
_POWERS = {"nm": 1, "nm^2": 2}
_KINDS_AGREE = 1.25


@dataclass(frozen=True)
class Calibration:
    factor: float  # the median of measured / modelled distance
    factor_lower: float
    factor_upper: float
    by_kind: dict[str, float]  # the factor of cis and of trans pairs alone
    settings: list[dict[str, float]]  # alternatives, each of which gives a new run that scale

    def apply(self, result: Labelled) -> Labelled:
        """A copy of positions or of an analysis, with each variable in nm or nm² rescaled."""
        if "calibration_factor" in result.attrs:
            raise InputError("This result is calibrated already.")
        if isinstance(result, xr.Dataset):
            scaled = result.assign({name: self.apply(v) for name, v in result.data_vars.items()})
        elif power := _POWERS.get(result.attrs.get("units", "")):
            scaled = result.copy(data=result.to_numpy() * self.factor**power)
        else:
            return result
        lengths = {k: v * self.factor for k, v in result.attrs.items() if k.endswith("_nm")}
        return scaled.assign_attrs(lengths, calibration_factor=self.factor)


def calibrate(ensemble: Ensemble, pairs: pd.DataFrame) -> Calibration:
    ratio = pairs["measured"] / pairs["modelled"]
    found = over_loci({"factor": partial(measures.median, ratio.to_numpy())}, pairs)["factor"]
    if len(pairs) < FEWEST_PAIRS:  # so few resamples would give an interval of no width
        found = found[:1]
    kinds = {str(kind): float(v) for kind, v in ratio.groupby(pairs["kind"]).median().items()}
    if max(kinds.values()) > _KINDS_AGREE * min(kinds.values()):
        ensemble.warn(
            f"No one scale fits: pairs within chromosomes need a factor of {kinds['cis']:.3g}, "
            f"and pairs between them {kinds['trans']:.3g}."
        )
    settings = _settings(ensemble, float(found[0]))
    try:
        for name, value in (item for choice in settings for item in choice.items()):
            parse_setting(name, value)
    except InputError:
        ensemble.warn(f"No setting can scale a run by {found[0]:.3g}. Check the distances' unit.")
        settings = []
    return Calibration(**measures.estimate(found, "factor"), by_kind=kinds, settings=settings)


def _settings(ensemble: Ensemble, factor: float) -> list[dict[str, float]]:
    used = vars(Settings()) | ensemble.attributes["settings"]
    density = {"density": used["density"] / factor**3}
    if used["preset"] == "chromstruct":  # its beads have a fixed size
        return []
    if used["preset"].startswith("mcmc5c"):  # either may be the one that sets its scale
        return [density | {"packing": used["packing"] / factor}]
    if used["nuclear_radius"]:
        return [{"nuclear_radius": used["nuclear_radius"] * factor}]
    # Without contacts between chromosomes, the stored radius may be a wider envelope.
    if ensemble.placement_informed and (radius := ensemble.attributes.get("nuclear_radius_nm")):
        return [density, {"nuclear_radius": radius * factor}]
    return [density]
