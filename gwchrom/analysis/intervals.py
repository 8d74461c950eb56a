"""Means and intervals of values that come from autocorrelated draws."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from gwchrom.diagnostics import convergence

LEVEL = 0.95
UPPER = (1 + LEVEL) / 2
Summary = dict[str, np.ndarray]


def effective_size(values: np.ndarray) -> np.ndarray:
    """Of (scalar, chain, draw). A constant has every draw; too short a run, one per chain."""
    _, chains, draws = values.shape
    shifted = values - values.min(axis=(1, 2), keepdims=True)
    ess = convergence(shifted, tail=False)["ess_bulk"]
    fixed = chains * draws if draws >= 4 else chains
    return np.where(ess > 0, np.minimum(ess, chains * draws), fixed)


def summary(values: np.ndarray) -> Summary:
    """Of (scalar, chain, draw): the spread of the draws, and the Monte Carlo error of the mean."""
    ordered = np.sort(values.reshape(len(values), -1), axis=1)
    mean, sd = ordered.mean(axis=1, dtype=float), ordered.std(axis=1, dtype=float)
    lower, upper = np.quantile(ordered, [1 - UPPER, UPPER], axis=1)
    ess = effective_size(values)
    freedom = np.maximum(ess - 1, 1)
    margin = special.stdtrit(freedom, UPPER) * sd / np.sqrt(freedom)
    spread = {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
    return spread | {"mean_lower": mean - margin, "mean_upper": mean + margin, "ess": ess}


def proportion(name: str, happened: np.ndarray, most_ess: Any = np.inf) -> Summary:
    """Of (scalar, chain, draw) booleans, with Wilson's interval at the effective sample size.

    What never or always happens shows no autocorrelation; `most_ess` then caps its size.
    """
    share, ess = happened.mean(axis=(1, 2)), effective_size(happened.astype(np.float32))
    pad = special.ndtri(UPPER) ** 2 / np.where(share % 1 == 0, np.minimum(ess, most_ess), ess)
    margin = np.sqrt(pad * share * (1 - share) + pad**2 / 4)
    lower, upper = (np.clip((share + pad / 2 + m) / (1 + pad), 0, 1) for m in (-margin, margin))
    return {name: share, f"{name}_lower": lower, f"{name}_upper": upper}


def joined(parts: Iterable[Summary]) -> Summary:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def variables(dims: Any, found: Mapping[str, np.ndarray], units: str) -> dict[str, Any]:
    return {
        name: (dims, values, {"units": "draws" if name == "ess" else units})
        for name, values in found.items()
    }


def summarise(values: xr.DataArray) -> xr.Dataset:
    """Mean, SD and 95% intervals of any array with dims `chain` and `draw`."""
    values = values.transpose(..., "chain", "draw")
    found = summary(values.to_numpy().astype(float).reshape(-1, *values.shape[-2:]))
    shaped = {name: column.reshape(values.shape[:-2]) for name, column in found.items()}
    return xr.Dataset(
        variables(values.dims[:-2], shaped, values.attrs.get("units", "")),
        values.isel(chain=0, draw=0, drop=True).coords,
        {name: value for name, value in values.attrs.items() if name != "units"},
    )
