"""Which of a run's bins stands for each measured locus, or why none does."""

import numpy as np
import pandas as pd

from gwchrom.analysis.ensemble import Ensemble
from gwchrom.contacts import find_chromosome
from gwchrom.contacts.selection import Mask, reasons
from gwchrom.contacts.source import listing
from gwchrom.errors import InputError

USED, MOVED = "used", "moved from a masked bin to its neighbour"
_MASKED, _OUTSIDE = "on a masked bin", "outside the run"
_UNKNOWN, _PAST = "on a chromosome that the map lacks", "past the end of the chromosome"


def located(ensemble: Ensemble, loci: pd.DataFrame) -> pd.DataFrame:
    """The loci in the map's spelling, with the `length` of each one's chromosome and a `status`.

    The status is that of the input bin that holds the middle of the locus.
    """
    bins = ensemble.store.read_table("bins")
    rows_of = bins.groupby("chrom", sort=False).indices
    outside = reasons(np.array([Mask.OUTSIDE_REGION]))[0]
    by_bin = np.select([bins["mask"] == "", bins["mask"] == outside], [USED, _OUTSIDE], _MASKED)
    chrom, length = loci["chrom"].to_numpy(object, copy=True), np.zeros(len(loci), int)
    status = np.full(len(loci), _UNKNOWN, object)
    for name, rows in loci.groupby("chrom").indices.items():
        try:
            chrom[rows] = known = find_chromosome(str(name), list(rows_of))
        except InputError:
            continue
        own = rows_of[known]
        ends = bins["end"].to_numpy()[own]
        start, end = (loci[column].to_numpy()[rows] for column in ("start", "end"))
        holder = np.searchsorted(ends[:-1], (start + np.minimum(end, ends[-1])) // 2, "right")
        inside = by_bin[own[holder]] if known in ensemble.chromosomes else _OUTSIDE
        status[rows], length[rows] = np.where(start >= ends[-1], _PAST, inside), ends[-1]
    return loci.assign(chrom=chrom, length=length, status=status)


def with_beads(ensemble: Ensemble, loci: pd.DataFrame) -> pd.DataFrame:
    """`located`, with the `bead` whose centre is nearest, if within a bin's width; or else -1."""
    loci, bins = located(ensemble, loci), ensemble.beads.iloc[ensemble.bins(None)]
    bead, status = np.full(len(loci), -1), loci["status"].to_numpy(object, copy=True)
    for name, rows in loci.groupby("chrom").indices.items():
        own = bins[bins["chrom"] == name]
        if own.empty:
            continue
        centres, wanted = middles(own), middles(loci)[rows]
        nearest = np.searchsorted((centres[:-1] + centres[1:]) / 2, wanted)
        close = np.abs(centres[nearest] - wanted) <= (own["end"] - own["start"]).median()
        status[rows[close & (status[rows] == _MASKED)]] = MOVED
        bead[rows] = np.where(np.isin(status[rows], (USED, MOVED)), own.index[nearest], -1)
    return loci.assign(bead=bead, status=status)


def middles(loci: pd.DataFrame) -> np.ndarray:
    return (loci["start"] + loci["end"]).to_numpy() / 2


def report(ensemble: Ensemble, loci: pd.DataFrame, noun: str, slack: int = 0) -> None:
    """Warn of all that are not simply used. They may overrun a chromosome by `slack` bp."""
    for status, part in loci[loci["status"] != USED].groupby("status"):
        names = (f"{row.chrom}:{row.start}-{row.end}" for row in part.itertuples())
        fate = "Kept" if status == MOVED else "Left out"
        ensemble.warn(
            f"{fate} {len(part):,} of {len(loci):,} {noun}, {status}: {listing(names, 3)}."
        )
    beyond = (loci["length"] > 0) & (loci["end"] > loci["length"] + slack)
    if (beyond := beyond | (loci["status"] == _PAST)).any():
        first = loci[beyond].iloc[0]
        ensemble.warn(
            f"The {noun} are probably on another assembly than the map: one ends at "
            f"{first['end']:,}, but {first['chrom']} has {first['length']:,} bp."
        )
