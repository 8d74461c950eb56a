"""Distances and contact probabilities between loci."""

from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gwchrom.analysis import intervals, work
from gwchrom.analysis.bedpe import COLUMNS, read_bedpe
from gwchrom.analysis.ensemble import LOCUS, Ensemble, RunLike
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError
from gwchrom.store import Store


def distance(
    run: RunLike,
    locus1: str,
    locus2: str,
    *,
    threshold: float | None = None,
    homologs: bool = False,
    **where: Unpack[Where],
) -> xr.Dataset:
    """The distance between two loci, in nm: its summary, and `draws` with dims (chain, draw).

    A locus is a UCSC string, and stands for the centroid of the modelled bins that it overlaps.
    `contact` is the share of draws in which they are at most `threshold` nm apart.

    Copies are pooled, and `draws` then has a last dim `copy`, along which distances ascend. Loci
    of one chromosome are measured within each copy, or with `homologs` from one copy to another.
    """
    ensemble, row = Ensemble(run), []
    for locus in (locus1, locus2):
        chrom, start, end = ensemble.parse(locus)
        row += [chrom, start, min(end, ensemble.beads["end"].iloc[ensemble.select(locus)[-1]])]
    pair = pd.DataFrame([row], columns=COLUMNS[:6])
    result, weights = _measure(ensemble, pair, threshold, homologs, where)
    draws = ensemble.thinned(None)
    values = work.lengths(ensemble.store, draws, weights)
    each = intervals.unlabelled("pair", values, np.array([len(values)]), "nm")[0]
    result = result.isel(pair=0).assign_coords(ensemble.draw_coordinates(draws))
    return result.assign(draws=each)


def distances(
    run: RunLike,
    pairs: RunLike | pd.DataFrame,
    *,
    threshold: float | None = None,
    homologs: bool = False,
    **where: Unpack[Where],
) -> xr.Dataset:
    """The summary of `distance` for each pair of a BEDPE file, or of a table with its columns.

    A pair with a locus that has no modelled bin keeps its row, with NaN.
    """
    table = pairs if isinstance(pairs, pd.DataFrame) else read_bedpe(pairs)
    if missing := [name for name in COLUMNS[:6] if name not in table]:
        raise InputError(f"The table of pairs lacks the columns {', '.join(missing)}.")
    return _measure(Ensemble(run), table.filter(COLUMNS), threshold, homologs, where)[0]


def homolog_distance(
    run: RunLike,
    region: str | None = None,
    *,
    threshold: float | None = None,
    **where: Unpack[Where],
) -> xr.Dataset:
    """The summary of `distance` between the copies of each bin that has several."""
    ensemble = Ensemble(run)
    bins = ensemble.bins(region)
    bins = bins[ensemble.copies.number[bins] > 1]
    if not bins.size:
        raise InputError(f"{region or ensemble.store.path} has one copy. Sample with --ploidy 2.")
    loci = ensemble.beads.iloc[bins][LOCUS]
    pairs = pd.concat([loci.add_suffix(side) for side in "12"], axis=1)
    result = _measure(ensemble, pairs, threshold, True, where)[0].drop_vars(list(pairs))
    return result.rename_dims(pair="bin").assign_coords(ensemble.coordinates(bins))


def _measure(
    ensemble: Ensemble, pairs: pd.DataFrame, threshold: float | None, homologs: bool, where: Where
) -> tuple[xr.Dataset, sparse.csr_array]:
    reach = ensemble.reach("threshold", threshold)
    first, second = (
        ensemble.overlaps(pairs[[name + side for name in LOCUS]].set_axis(LOCUS, axis=1))
        for side in "12"
    )
    known = np.flatnonzero((np.diff(first.indptr) > 0) & (np.diff(second.indptr) > 0))
    if not known.size:
        raise InputError("No pair has modelled bins at both loci. Check the assembly and the run.")
    if lost := len(pairs) - known.size:
        ensemble.warn(
            f"{lost} of {len(pairs)} pairs have a locus that is masked or not in the run."
        )
    ends = np.array([side.indices[side.indptr[known]] for side in (first, second)])
    order = np.lexsort(ends[::-1])  # so that a task reads one stretch of the genome
    known, trans = known[order], (np.diff(ensemble.owner[ends], axis=0)[0] != 0)[order]
    placed = trans | homologs
    ensemble.uses_placement(placed.any())
    counts, weights = ensemble.differences(first[known], second[known], homologs)
    if not counts.any():
        raise InputError("These loci have one copy, and so no homologs. Leave out --homologs.")
    if single := int((counts == 0).sum()):
        ensemble.warn(f"{single} of {len(pairs)} pairs lie on a chromosome with no homolog.")
        known, placed, counts = (values[counts > 0] for values in (known, placed, counts))
    if same := int((np.diff(weights.indptr)[np.cumsum(counts) - 1] == 0).sum()):
        ensemble.warn(f"In {same} of {len(pairs)} pairs both loci mean the same bins: distance 0.")

    draws = ensemble.thinned(None)
    structures = ensemble.count(draws)
    with work.workers(
        where, 2 * work.READ_SECONDS * weights.nnz * structures, ensemble
    ) as executor:
        parts = work.whole_groups(counts, work.TASK_VALUES // structures)
        calls = ((ensemble.store, draws, weights[rows], counts[own], reach) for own, rows in parts)
        found = pd.DataFrame(intervals.joined(work.in_order(executor, _task, calls)), index=known)
    columns = {str(k): v.to_numpy() for k, v in found.reindex(range(len(pairs))).items()}
    shares = {name: columns.pop(name) for name in list(columns) if name.startswith("contact")}
    informed = np.isin(np.arange(len(pairs)), known[~placed | ensemble.placement_informed])
    result = xr.Dataset(
        intervals.variables("pair", columns, "nm")
        | intervals.variables("pair", shares | {"informed": informed}, "1"),
        {name: ("pair", column.to_numpy()) for name, column in pairs.items()},
    )
    return ensemble.labelled(result, threshold_nm=reach), weights


def _task(
    store: Store, draws: slice, weights: sparse.csr_array, counts: np.ndarray, reach: float
) -> intervals.Summary:
    values = work.lengths(store, draws, weights)
    found = intervals.summary(values, counts)
    return found | intervals.proportion("contact", values <= reach, found["ess"], counts)
