"""How large the stretch around each locus is, on a scale that runs can share."""

import numpy as np
from scipy import sparse

from gwchrom.analysis import work
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.analysis.scaling import pairs_apart
from gwchrom.executor import Executor
from gwchrom.store import Store

_LEAST_VARIANCE = 1e-8


class Windows:
    """The pairs of loci that lie within `reach` bins of each locus."""

    def __init__(self, ids: np.ndarray, owner: np.ndarray, reach: int) -> None:
        groups = [pairs_apart(ids, owner, offset) for offset in range(1, 2 * reach + 1)]
        self.pairs = np.concatenate(groups)
        self.offsets = np.split(np.arange(len(self.pairs)), np.cumsum([*map(len, groups)])[:-1])
        line = ids + 4 * reach * owner  # no window reaches another chromosome
        first = np.searchsorted(line, line[self.pairs[:, 1]] - reach)
        sizes = np.searchsorted(line, line[self.pairs[:, 0]] + reach, side="right") - first
        edges = np.r_[0, np.cumsum(sizes)]
        loci = np.arange(edges[-1]) + np.repeat(first - edges[:-1], sizes)
        counts = np.bincount(loci, minlength=len(ids))
        shares = (1 / counts[loci]).astype(np.float32)
        self.means = sparse.csc_array((shares, loci, edges), (len(ids), len(self.pairs))).tocsr()
        self.measured = counts > 0


def log_distances(
    ensemble: Ensemble, beads: np.ndarray, windows: Windows, draws: slice, executor: Executor
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's mean log2 distance, and the variance over draws of each window's mean of them."""
    step = work.TASK_VALUES // (ensemble.count(draws) * len(windows.offsets))
    parts = [work.narrowed(windows.means[rows]) for rows in work.blocks(len(beads), step)]
    calls = ((ensemble.store, draws, beads[windows.pairs[used]], means) for used, means in parts)
    logs, variances = np.zeros(len(windows.pairs)), []
    for (used, _), (mean, variance) in zip(
        parts, work.in_order(executor, _task, calls), strict=True
    ):
        logs[used] = mean
        variances.append(variance)
    return logs, np.maximum(np.concatenate(variances), _LEAST_VARIANCE)


def _task(
    store: Store, draws: slice, pairs: np.ndarray, means: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    signs, edges = np.tile([1, -1], len(pairs)), np.arange(0, pairs.size + 1, 2)
    gaps = sparse.csr_array((signs, pairs.ravel(), edges), (len(pairs), store.n_bins), np.float32)
    lengths = work.lengths(store, draws, gaps)
    logs = np.log2(np.maximum(lengths, 1e-6)).reshape(-1, store.chains * lengths.shape[2])
    return logs.mean(axis=1, dtype=float), (means @ logs).var(axis=1, dtype=float)


def levelled(logs: np.ndarray, variances: np.ndarray, windows: Windows) -> np.ndarray:
    """(run, measured locus) log2 sizes, without what scale, depth and likelihood weight do to them.

    A looser ensemble swells most at short range, so each separation is centred. It also flattens
    the contrast between loci, and swells most where the map binds least, so each run's departure
    from the consensus is freed of its trend with both. All this assumes that most loci are alike.
    """
    logs = logs.copy()
    for pairs in windows.offsets:
        if pairs.size:
            consensus = logs[:, pairs].mean(axis=0)
            shifts = np.median(logs[:, pairs] - consensus, axis=1, keepdims=True)
            logs[:, pairs] -= shifts + np.median(consensus)
    sizes = (windows.means @ logs.T).T[:, windows.measured]
    consensus, spread = sizes.mean(axis=0), np.sqrt(variances.mean(axis=0))[windows.measured]
    design = np.c_[np.ones_like(consensus), consensus, spread]
    return np.array([size - _robust_fit(design, size - consensus, spread) for size in sizes])


def robust_sd(values: np.ndarray) -> float:
    """About zero, from the median absolute value."""
    return max(1.4826 * float(np.median(np.abs(values))), 1e-3)


def _robust_fit(design: np.ndarray, values: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Tukey's biweight from a flat start, so that loci that really differ do not pull the fit."""
    fit = np.full_like(values, np.median(values))
    for _ in range(30):
        residuals = (values - fit) / spread
        roots = np.maximum(1 - (residuals / (4.685 * robust_sd(residuals))) ** 2, 0) / spread
        fit = design @ np.linalg.lstsq(design * roots[:, None], values * roots)[0]
    return fit
