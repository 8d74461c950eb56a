"""Tests of per-locus differences between two sets of maps. The unit is a map, never a draw."""

import numpy as np
from scipy import optimize, special

from gwchrom.analysis.intervals import UPPER, Summary
from gwchrom.analysis.local_size import robust_sd

_MAD_EFFICIENCY = 0.37  # of a median absolute deviation, against a standard deviation


def differences(
    sizes: np.ndarray, variances: np.ndarray, is_b: np.ndarray, independent: float, *, floor: bool
) -> Summary:
    """B against A, from (map, locus) log2 sizes and their variances over draws.

    A variance over draws says only how noisy one locus is beside another. The level of the noise
    comes from replicates, if there are any. With `floor`, it is also at least the scatter of the
    differences along the genome, of which `independent` loci do not overlap.
    """
    sides = [~is_b, is_b]
    a, b = (sizes[side].mean(axis=0) for side in sides)
    unit = np.sqrt(sum(variances[side].mean(axis=0) / side.sum() for side in sides))
    noises = []
    if floor:
        noises.append((robust_sd((b - a) / unit) * unit, _MAD_EFFICIENCY * independent))
    if freedom := len(sizes) - 2:
        squares = sum(s.sum() * sizes[s].var(axis=0) / variances[s].mean(axis=0) for s in sides)
        level, total = _moderated(np.maximum(squares / freedom, 1e-6), freedom, independent)
        noises.append((np.sqrt(level) * unit, total))
    p = np.max([2 * special.stdtr(df, -np.abs(b - a) / error) for error, df in noises], axis=0)
    margin = np.max([special.stdtrit(df, UPPER) * error for error, df in noises], axis=0)
    found = {"size_a": a, "size_b": b, "log2_ratio": b - a}
    return found | {"lower": b - a - margin, "upper": b - a + margin, "p": p, "q": _adjusted(p)}


def _moderated(variance: np.ndarray, freedom: int, independent: float) -> tuple[np.ndarray, float]:
    """Smyth's empirical Bayes: variances shrunk to their common level, and their new freedom."""
    logs, most = np.log(variance), freedom * independent
    excess = logs.var(ddof=1) - special.polygamma(1, freedom / 2)
    prior = most
    if excess > special.polygamma(1, most / 2):
        prior = optimize.brentq(lambda df: special.polygamma(1, df / 2) - excess, 1e-3, most)

    def bias(df: float) -> float:
        return special.digamma(df / 2) - np.log(df / 2)

    level = np.exp(logs.mean() - bias(freedom) + bias(prior))
    return (prior * level + freedom * variance) / (prior + freedom), prior + freedom


def _adjusted(p: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control  # slow to import, and only needed here

    return false_discovery_control(p)
