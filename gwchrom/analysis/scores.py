"""Whether the structures' final scores are normally distributed, as ChromStruct's were."""

import numpy as np
import xarray as xr
from scipy import special

from gwchrom.analysis import intervals
from gwchrom.analysis.ensemble import Ensemble, RunLike

_TEST_SIZES = (5, 5000)  # where Royston's approximation holds


def score_normality(run: RunLike, *, statistic: str = "lp") -> xr.Dataset:
    """The Shapiro-Francia test of a sampler statistic: its "total", then each chromosome's.

    The test takes `tested` draws, as far apart as the effective sample size asks.
    """
    ensemble = Ensemble(run)
    own = ensemble.statistic(statistic).transpose(2, 0, 1)
    values = np.concatenate([own.sum(axis=0, keepdims=True), own])
    found = intervals.summary(values)
    steps = np.maximum(np.round(values[0].size / found["ess"]), values[0].size / _TEST_SIZES[1])
    samples = [v[:, :: int(np.ceil(s))].ravel() for v, s in zip(values, steps, strict=True)]
    w, p = np.transpose([_shapiro_francia(sample) for sample in samples])
    found |= {"tested": np.array([sample.size for sample in samples]), "w": w, "p": p}
    result = xr.Dataset(
        intervals.variables("part", found, "1"), {"part": ["total", *ensemble.chromosomes]}
    )
    return ensemble.labelled(result, statistic=statistic)


def _shapiro_francia(sample: np.ndarray) -> tuple[float, float]:
    n = sample.size
    if n < _TEST_SIZES[0] or not np.ptp(sample) > 0:
        return np.nan, np.nan
    expected = special.ndtri((np.arange(1, n + 1) - 3 / 8) / (n + 1 / 4))
    w = np.corrcoef(np.sort(sample), expected)[0, 1] ** 2
    u, v = np.log(n), np.log(np.log(n))
    mean, sd = -1.2725 + 1.0521 * (v - u), 1.0308 - 0.26758 * (v + 2 / u)
    return w, special.ndtr((mean - np.log(max(1 - w, 1e-300))) / sd)
