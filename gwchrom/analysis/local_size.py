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
    """Each pair's mean log2 distance, and the variance over draws of each window's mean of them.

    Each copy counts as a draw of its own, so neither depends on the number of copies.
    """
    step = work.TASK_VALUES // (ensemble.count(draws) * len(windows.offsets))
    number, stride = ensemble.copies.number[beads], ensemble.copies.stride[beads]
    parts = [work.narrowed(windows.means[rows]) for rows in work.blocks(len(beads), step)]
    ends = [(windows.pairs[used], means) for used, means in parts]
    calls = ((ensemble.store, draws, beads[p], number[p], stride[p], means) for p, means in ends)
    logs, variances = np.zeros(len(windows.pairs)), []
    for (used, _), (mean, variance) in zip(
        parts, work.in_order(executor, _task, calls), strict=True
    ):
        logs[used] = mean
        variances.append(variance)
    return logs, np.maximum(np.concatenate(variances), _LEAST_VARIANCE)


def _task(
    store: Store,
    draws: slice,
    pairs: np.ndarray,
    number: np.ndarray,
    stride: np.ndarray,
    means: sparse.csr_array,
) -> tuple[np.ndarray, np.ndarray]:
    """`pairs` holds beads of copy 0, and `number` and `stride` are theirs."""
    logs, moments = np.zeros(len(pairs)), np.zeros((2, means.shape[0]))
    for copy in range(number.max(initial=1)):
        present = np.flatnonzero(copy < number[:, 0])
        own = _logs(store, draws, (pairs + copy * stride)[present])
        logs[present] += own.mean(axis=1, dtype=float) / number[present, 0]
        sizes = (means[:, present] @ own).astype(float)
        moments += sizes.mean(axis=1), (sizes**2).mean(axis=1)
    # A window stays within one chromosome, so all its pairs have one number of copies.
    moments /= np.maximum((means @ number[:, 0]).round(), 1)
    return logs, moments[1] - moments[0] ** 2


def _logs(store: Store, draws: slice, pairs: np.ndarray) -> np.ndarray:
    lengths = work.lengths(store, draws, work.between(pairs, store.n_bins))
    return np.log2(np.maximum(lengths, 1e-6)).reshape(-1, store.chains * lengths.shape[2])


def levelled(
    logs: np.ndarray, variances: np.ndarray, windows: Windows, is_b: np.ndarray | None = None
) -> np.ndarray:
    """(run, measured locus) log2 sizes, without what scale, depth and likelihood weight do to them.

    A looser ensemble swells most at short range, so each separation is centred. It also flattens
    the contrast between loci, and swells most where the map binds least, so each run's departure
    from the consensus is freed of its trend with both. All this assumes that most loci are alike.

    With `is_b`, the sides' replicates say which loci are alike. Widespread change would otherwise
    pass for noise, pull the fit, and make the loci that have not changed look different.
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
    noise = np.inf
    if is_b is not None:
        steps = [np.diff(sizes[side], axis=0) for side in (is_b, ~is_b)]
        noise = robust_sd(np.concatenate(steps) / spread) * np.sqrt((1 - 1 / len(sizes)) / 2)
    return np.array([size - _robust_fit(design, size - consensus, spread, noise) for size in sizes])


def robust_sd(values: np.ndarray) -> float:
    """About zero, from the median absolute value."""
    return max(1.4826 * float(np.median(np.abs(values))), 1e-3)


def _robust_fit(
    design: np.ndarray, values: np.ndarray, spread: np.ndarray, most_noise: float
) -> np.ndarray:
    """Tukey's biweight from a flat start, so that loci that really differ do not pull the fit."""
    fit = np.full_like(values, np.median(values))
    for _ in range(30):
        residuals = (values - fit) / spread
        reach = 4.685 * min(robust_sd(residuals), most_noise)
        roots = np.maximum(1 - (residuals / reach) ** 2, 0) / spread
        fit = design @ np.linalg.lstsq(design * roots[:, None], values * roots)[0]
    return fit
