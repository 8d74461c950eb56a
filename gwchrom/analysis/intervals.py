"""Means and intervals of values that come from autocorrelated draws.

Where a function takes `counts`, that many adjacent rows are the copies of one scalar, and are
pooled. The copies of a cell are not independent, so errors come from their mean in each draw.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from gwchrom.diagnostics import convergence
from gwchrom.store.copies import spread_out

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


def summary(values: np.ndarray, counts: np.ndarray | None = None) -> Summary:
    """Of (row, chain, draw): the spread of the draws, and the Monte Carlo error of the mean."""
    return _pooled(lambda copies, _: _summary(copies), values, counts)


def _pooled(
    measure: Callable[[np.ndarray, Any], Summary], values: np.ndarray, counts: np.ndarray | None
) -> Summary:
    """`measure((scalar, copy, chain, draw), which scalars)`, for each number of copies in turn."""
    if counts is None or (counts == 1).all():
        return measure(values[:, None], slice(None))
    found: Summary = {}
    for number in np.unique(counts):
        chosen = counts == number
        copies = values[np.repeat(chosen, counts)].reshape(-1, number, *values.shape[1:])
        for name, column in measure(copies, chosen).items():
            found.setdefault(name, np.empty(counts.size))[chosen] = column
    return found


def _summary(values: np.ndarray) -> Summary:
    ordered = np.sort(values.reshape(len(values), -1), axis=1)
    mean, sd = ordered.mean(axis=1, dtype=float), ordered.std(axis=1, dtype=float)
    lower, upper = np.quantile(ordered, [1 - UPPER, UPPER], axis=1)
    cells = values.mean(axis=1, dtype=float)
    ess = effective_size(cells)
    freedom = np.maximum(ess - 1, 1)
    margin = special.stdtrit(freedom, UPPER) * cells.std(axis=(1, 2)) / np.sqrt(freedom)
    spread = {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
    return spread | {"mean_lower": mean - margin, "mean_upper": mean + margin, "ess": ess}


def proportion(
    name: str, happened: np.ndarray, most_ess: Any = np.inf, counts: np.ndarray | None = None
) -> Summary:
    """Of (row, chain, draw) booleans, with Wilson's interval at the effective sample size.

    What never or always happens shows no autocorrelation; `most_ess` then caps its size.
    """
    most = np.broadcast_to(most_ess, len(happened if counts is None else counts))
    return _pooled(lambda copies, which: _share(name, copies, most[which]), happened, counts)


def _share(name: str, happened: np.ndarray, most_ess: np.ndarray) -> Summary:
    cells = happened.mean(axis=1)
    share, ess = cells.mean(axis=(1, 2)), effective_size(cells)
    # A cell is worth as many trials as its mean's variance says, but at most one for each copy.
    trials = share * (1 - share) / np.maximum(cells.var(axis=(1, 2)), np.finfo(float).tiny)
    ess = ess * np.clip(trials, 1, happened.shape[1])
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


def unlabelled(dim: str, values: np.ndarray, counts: np.ndarray, units: str) -> xr.DataArray:
    """(row, chain, draw) as (dim, chain, draw), and a last dim `copy` if any scalar has several.

    Along that, each draw's values ascend, and end in NaN where a scalar has fewer than others.
    """
    padded = np.full((counts.size, *values.shape[1:], counts.max()), np.nan, values.dtype)
    scalar, copy = spread_out(counts)
    padded[scalar, ..., copy] = values
    dims = (dim, "chain", "draw", "copy")
    result = xr.DataArray(np.sort(padded), dims=dims, attrs={"units": units})
    return result if counts.max() > 1 else result.squeeze("copy")


def summarise(values: xr.DataArray) -> xr.Dataset:
    """Mean, SD and 95% intervals of any array with dims `chain` and `draw`, pooled over `copy`."""
    pooled = ["copy"] * ("copy" in values.dims) + ["chain", "draw"]
    values = values.transpose(..., *pooled)
    dims, shape = values.dims[: -len(pooled)], values.shape[: -len(pooled)]
    rows = values.to_numpy().astype(float).reshape(int(np.prod(shape)), -1, *values.shape[-2:])
    present = ~np.isnan(rows).all(axis=(2, 3))
    present[:, 0] = True
    found = summary(rows[present], present.sum(axis=1))
    shaped = {name: column.reshape(shape) for name, column in found.items()}
    return xr.Dataset(
        variables(dims, shaped, values.attrs.get("units", "")),
        values.isel(dict.fromkeys(pooled, 0), drop=True).coords,
        {name: value for name, value in values.attrs.items() if name != "units"},
    )
