"""A run's radial positions against a measured track, beside the baselines."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gwchrom.analysis import radial_position, work
from gwchrom.analysis.ensemble import Ensemble, first_beads
from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.validation import measures
from gwchrom.validation.baselines import trans_share
from gwchrom.validation.distances import RUN
from gwchrom.validation.loci import USED, located, report
from gwchrom.validation.tables import PathLike, read_table

_FEWEST_WINDOWS, _FEWEST_CHROMOSOMES, _STRETCHES = 4, 10, 20
# Each predictor's column, and whether it usually rises or falls away from the centre.
_PREDICTORS = {
    RUN: ("radius", 1),
    "trans share": ("trans_share", -1),
    "chromosome size": ("length", 1),
}


def read_track(path: PathLike, column: str | None) -> pd.DataFrame:
    """A bedGraph, or a table with loci, as chrom, start, end and `measured`."""
    table = read_table(path)
    columns = table.locus_columns()
    loci = table.loci(columns)
    return loci.assign(measured=table.numbers(table.values_column(column, columns, "--column")))


def modelled_windows(
    ensemble: Ensemble, track: pd.DataFrame, contacts: Contacts | None, where: work.Where
) -> pd.DataFrame:
    """The track, the `radius` and the baselines, on the coarser of the track's and run's bins."""
    if missing := int(track["measured"].isna().sum()):
        ensemble.warn(f"Left out {missing:,} of {len(track):,} windows, which have no value.")
    track = located(ensemble, track.dropna())
    bins = ensemble.bins(None)
    width = int((ensemble.beads["end"] - ensemble.beads["start"]).median())
    # Trimmed by half a bin, a window overlaps the bins whose centres it holds, or one if narrow.
    start, end = track["start"], np.minimum(track["end"], track["length"])
    trim = np.clip((end - start) // 2, 0, width // 2)
    inner = track.assign(start=start + trim, end=np.maximum(end - trim, start + trim + 1))
    weights = ensemble.overlaps(inner)
    sizes = np.diff(weights.indptr)
    track.loc[sizes > 0, "status"] = USED
    report(ensemble, track, "windows", slack=np.max((track["end"] - start).to_numpy(), initial=0))
    if not sizes.any():
        raise InputError(
            "No window of the radial track has a value and a modelled bin. Check the "
            "chromosomes' names, the assembly and the run's region."
        )

    weights, track = weights[sizes > 0], track[sizes > 0]
    ensemble.uses_placement(True)
    radius = radial_position(ensemble.store.path, **where)["mean"].to_numpy()
    track = track.assign(radius=weights[:, bins] @ radius)
    if contacts and contacts.has_trans:
        track["trans_share"] = weights @ trans_share(contacts)[ensemble.beads["bin_id"]]
    groups = track.groupby([first_beads(weights), sizes[sizes > 0]])
    means = dict.fromkeys(track.columns.drop(["chrom", "start", "end", "status"]), "mean")
    windows = groups.agg({"chrom": "first", "start": "min", "end": "max"} | means)
    return windows.reset_index(drop=True)


def radial_scores(ensemble: Ensemble, windows: pd.DataFrame) -> list[dict[str, Any]]:
    """Spearman correlations. A track may rise or fall inwards, so leads compare their sizes."""
    if len(windows) < _FEWEST_WINDOWS or windows["measured"].nunique() < 2:
        raise InputError(f"The radial track needs {_FEWEST_WINDOWS} windows whose values vary.")
    ranks = windows.drop(columns="chrom").rank()
    chosen = {
        name: partial(measures.correlation, ranks[column].to_numpy(), ranks["measured"].to_numpy())
        for name, (column, _) in _PREDICTORS.items()
        if column in ranks
    }
    # Neighbouring windows are far from independent, so they are drawn together.
    units = pd.factorize(windows["chrom"])[0]
    if units.max() + 1 < _FEWEST_CHROMOSOMES:
        units = np.arange(len(windows)) * _STRETCHES // len(windows)
    found = measures.resampled(chosen, units, units)
    rows, opposed = [], []
    for name, values in found.items():
        row = {"data": "radial", "n": len(windows), "measure": "spearman", "predictor": name}
        row |= measures.estimate(values)
        if name != RUN and np.isfinite(values[0]):
            row |= measures.estimate(np.abs(found[RUN]) - np.abs(values), "lead")
            opposed.append(_PREDICTORS[name][1] * values[0] * found[RUN][0] < 0)
        rows.append(row)
    if opposed and all(opposed):
        ensemble.warn(
            "The run puts at the centre what the baselines, by their rule in mammals, put at the "
            "edge. Check its sign against what the track means: it may be inside out."
        )
    return rows
