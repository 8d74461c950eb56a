"""Measures of agreement under resampling.

Each takes `weights` as (resample, item): how often each item is drawn. It gives a value for each
resample, and NaN where that is undefined.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gwchrom.analysis.intervals import UPPER

RESAMPLES = 1000
_BATCH_VALUES = 4_000_000
_ROUNDING = 1e-9  # a smaller share of a variance than this is none
Measure = Callable[[np.ndarray], np.ndarray]


def resampled(
    measures: Mapping[Any, Measure], first: np.ndarray, second: np.ndarray
) -> dict[Any, np.ndarray]:
    """Each measure of the items as they are, and then of each resample of their units.

    An item belongs to the units `first` and `second`, which may be the same. All measures see the
    same resamples, so their differences are paired.
    """
    units, (first, second) = np.unique([first, second], return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(
        units.size, np.full(units.size, 1 / units.size), RESAMPLES
    )
    drawn = np.vstack([np.ones(units.size), drawn])
    found: dict[Any, list[np.ndarray]] = {name: [] for name in measures}
    batches = min(1 + len(drawn) * first.size // _BATCH_VALUES, len(drawn))
    for part in np.array_split(drawn, batches):
        weights = part[:, first] * np.where(first == second, 1, part[:, second])
        empty = ~weights.any(axis=1)
        weights[empty] = 1
        for name, measure in measures.items():
            found[name].append(np.where(empty, np.nan, measure(weights)))
    return {name: np.concatenate(parts) for name, parts in found.items()}


def estimate(values: np.ndarray, name: str = "value") -> dict[str, float]:
    """Of a result of `resampled`: the value, and its 95% percentile interval."""
    others = values[1:][np.isfinite(values[1:])]
    known = np.isfinite(values[0]) and others.size
    lower, upper = np.quantile(others, [1 - UPPER, UPPER]) if known else (np.nan, np.nan)
    return {name: float(values[0]), f"{name}_lower": float(lower), f"{name}_upper": float(upper)}


def correlation(
    one: np.ndarray, other: np.ndarray, weights: np.ndarray, trend: np.ndarray | None = None
) -> np.ndarray:
    """Pearson's, of what is left once each is regressed on the columns of `trend`."""
    columns = np.column_stack([one, other, *([] if trend is None else [trend])])
    columns = columns - columns[0]  # leaves a constant at exactly 0
    columns = np.c_[columns / np.maximum(columns.std(axis=0), 1e-300), np.ones(len(one))]
    size = columns.shape[1]
    products = (columns[:, :, None] * columns[:, None]).reshape(len(one), -1)
    moments = (weights @ products / weights.sum(axis=1, keepdims=True)).reshape(-1, size, size)
    inverse = np.linalg.pinv(moments[:, 2:, 2:], 1e-12, hermitian=True)
    left = moments[:, :2, :2] - moments[:, :2, 2:] @ inverse @ moments[:, 2:, :2]
    variances = np.diagonal(left, axis1=1, axis2=2)
    return left[:, 0, 1] / np.sqrt(np.where(variances > _ROUNDING, variances, np.nan).prod(axis=1))


def median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    totals = np.cumsum(weights[:, order], axis=1)
    half = totals[:, -1:] / 2
    low, high = (totals >= half).argmax(axis=1), (totals > half).argmax(axis=1)
    return (values[order][low] + values[order][high]) / 2


def relative_error(predicted: np.ndarray, measured: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of |error| / measured, once predictions are scaled by the median ratio."""
    ratio = measured / predicted
    errors = np.abs(median(ratio, weights)[:, None] / ratio - 1)
    return (errors * weights).sum(axis=1) / weights.sum(axis=1)
