"""Maps of the mean and spread of distances, and the loci whose distances vary least."""

from collections.abc import Callable
from itertools import pairwise
from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gwchrom.analysis import _kernels, intervals, work
from gwchrom.analysis.ensemble import LOCUS, Ensemble, RunLike, locus_coordinates
from gwchrom.analysis.work import Where
from gwchrom.config import parse_setting
from gwchrom.errors import InputError
from gwchrom.store.copies import spread_out

MOST_LOCI = 3200  # a human genome at 1 Mb
_MOST_POINTS = 20_000_000  # loci x structures
_PAIR_SECONDS = 5e-10
_GREEDY_STARTS = 64


def distance_map(
    run: RunLike,
    region: str | None = None,
    *,
    resolution: int | str | None = None,
    structures: int | None = 400,
    **where: Unpack[Where],
) -> xr.Dataset:
    """`mean`, `sd` and `mean_error` of the distances between at most 3,200 loci, in nm.

    Parameters
    ----------
    resolution
        Pool the bins that start in each window of this many bp into their centroid.
    structures
        How many evenly spaced draws to use, over all chains. None uses all.
    """
    ensemble = Ensemble(run)
    beads = ensemble.bins(region)
    loci = _pooled(ensemble.beads.iloc[beads], parse_setting("resolution", resolution))
    size, draws = len(loci), ensemble.thinned(structures)
    if size > MOST_LOCI:
        raise InputError(
            f"A map of {size:,} loci is over the limit of {MOST_LOCI:,}. "
            "Choose a --region, or a coarser --resolution."
        )
    counts, weights = ensemble.in_every_copy(ensemble.overlaps(loci))
    total, chrom = int(counts.sum()), pd.factorize(loci["chrom"])[0]
    if total * ensemble.count(draws) > _MOST_POINTS:
        raise InputError(f"Give at most {_MOST_POINTS // total:,} structures for {size:,} loci.")
    ensemble.uses_placement(ensemble.spans_chromosomes(beads))
    seconds = ensemble.count(draws) * (
        total**2 / 2 * _PAIR_SECONDS + weights.nnz * work.READ_SECONDS
    )
    maps = np.empty((3, size, size), np.float32)
    with work.workers(where, seconds, ensemble) as executor:
        points = work.centroids(ensemble, executor, draws, weights)
        shared = executor.share(np.ascontiguousarray(points.transpose(0, 1, 3, 2)))
        strips = work.whole_groups(counts, 64)
        found = work.in_order(executor, _strip, ((shared, chrom, counts, *s) for s in strips))
        for (own, _), strip in zip(strips, found, strict=True):
            maps[:, own] = strip
    named = {name: m + m.T for name, m in zip(("mean", "sd", "mean_error"), maps, strict=True)}
    result = xr.Dataset(
        intervals.variables(("bin1", "bin2"), named, "nm"),
        locus_coordinates(loci, "bin1", "1") | locus_coordinates(loci, "bin2", "2"),
    )
    return ensemble.labelled(result, structures=ensemble.count(draws))


def _pooled(beads: pd.DataFrame, resolution: int | None) -> pd.DataFrame:
    if resolution is None:
        return beads[LOCUS]
    windows = beads.groupby([beads["chrom"], beads["start"] // resolution], sort=False)
    return windows.agg({"chrom": "first", "start": "min", "end": "max"}).reset_index(drop=True)


def _copy_means(chrom: np.ndarray, counts: np.ndarray, own: slice, rows: slice) -> Callable:
    """A function from (any, row, point) values to their means for (any, own locus, locus)."""
    if counts.max() == 1:
        return lambda values: values
    locus, copy = spread_out(counts)
    kept = (chrom[locus[rows], None] != chrom[locus]) | (copy[rows, None] == copy)
    right = sparse.csr_array((np.ones(locus.size), (np.arange(locus.size), locus)))
    left = right[rows, own].T
    pairs = counts[own, None] * np.where(chrom[own, None] == chrom, 1, counts)

    def means(values: np.ndarray) -> np.ndarray:
        return np.array([left @ (one * kept) @ right for one in values]) / pairs

    return means


def _strip(
    points: np.ndarray, chrom: np.ndarray, counts: np.ndarray, own: slice, rows: slice
) -> np.ndarray:
    """The standard error comes from the means of half chains, so autocorrelation is in it."""
    pooled = _copy_means(chrom, counts, own, rows)
    cuts = np.unique([0, points.shape[1] // 2, points.shape[1]])
    halves = [chain[low:high] for chain in points for low, high in pairwise(cuts)]
    total, squares, batch_squares = np.zeros((3, own.stop - own.start, counts.size))
    for half in halves:
        sums = pooled(_kernels.distance_moments(half, rows.start, rows.stop - rows.start))
        total += sums[0]
        squares += sums[1]
        batch_squares += sums[0] ** 2 / len(half)
    count = points.shape[0] * points.shape[1]
    mean = total / count
    variance, between = (np.maximum(sums / count - mean**2, 0) for sums in (squares, batch_squares))
    error = np.sqrt(between / (len(halves) - 1 or np.nan))
    return np.array([mean, np.sqrt(variance), error], np.float32)


def reliable_subset(
    run: RunLike,
    k: int,
    region: str | None = None,
    *,
    resolution: int | str | None = None,
    structures: int | None = 400,
    **where: Unpack[Where],
) -> xr.Dataset:
    """The k loci with the least total SD of their distances, by greedy search, as chosen.

    `added_sd` is a locus's mean SD to those before it. The options are those of `distance_map`.
    """
    found = distance_map(run, region, resolution=resolution, structures=structures, **where)
    sd = found["sd"].to_numpy()
    if not 2 <= k <= len(sd):
        raise InputError(f"k is {k}. Give 2 to {len(sd)}, the number of loci.")
    # One start is easily trapped by a tight pair that has no steady neighbours.
    promise = np.partition(sd, k - 1, axis=1)[:, :k].sum(axis=1)
    searches = (_grow(sd, start, k) for start in np.argsort(promise)[:_GREEDY_STARTS])
    chosen, added = min(searches, key=lambda search: search[1].sum())
    return xr.Dataset(
        intervals.variables("bin", {"added_sd": added / np.maximum(np.arange(k), 1)}, "nm"),
        {name: ("bin", found[f"{name}1"].to_numpy()[chosen]) for name in LOCUS},
        found.attrs | {"total_sd_nm": float(added.sum())},
    )


def _grow(sd: np.ndarray, start: int, k: int) -> tuple[list[int], np.ndarray]:
    chosen, added, cost = [start], [0.0], np.zeros(len(sd))
    while len(chosen) < k:
        cost += sd[chosen[-1]]
        cost[chosen[-1]] = np.inf
        chosen.append(int(cost.argmin()))
        added.append(cost.min())
    return chosen, np.array(added)
