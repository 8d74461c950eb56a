"""Two conditions, each of one run or several: pooled clusters, and the loci that differ."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from gwchrom.analysis import clustering, intervals, local_size, pooled, work
from gwchrom.analysis.differences import differences
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError

_SIZE_STRUCTURES = 1600  # per run
_FEWEST_WINDOWS = 8
_MOST_WINDOW = 50
_ALIKE = 1.1  # the ratio of looseness above which sides are plainly not matched
_PART = ("region", "view", "keep")  # the settings that choose a part of a file


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. docs/analysis.md lists the variables."""

    loci: xr.Dataset
    structures: xr.Dataset
    chains: xr.Dataset
    runs: xr.Dataset
    verdict: str

    def __repr__(self) -> str:
        return self.verdict


def compare(
    a: RunLike | Sequence[RunLike],
    b: RunLike | Sequence[RunLike],
    region: str | None = None,
    *,
    window: int = 5,
    fdr: float = 0.05,
    matched: bool = False,
    structures: int = 200,
    **where: Unpack[Where],
) -> Comparison:
    """Find the loci around which B is larger or smaller than A, and cluster their structures.

    Parameters
    ----------
    a, b
        A run, or runs of replicate maps. Runs of one map count as one replicate.
    window
        A locus's size is the mean log distance among the bins up to this many from it.
    fdr
        The false discovery rate at which loci are called different.
    matched
        All maps have one depth and all runs one weight, so replicates alone can set the noise.
        Otherwise a difference must also stand out from those of most loci. Either way, changes
        are relative to the bulk of loci, so fewer than half may change in any one direction.
    structures
        How many to cluster, over all runs.
    """
    if not 0 < fdr < 1:
        raise InputError(f"fdr is {fdr:g}. Give a rate between 0 and 1, such as 0.05.")
    if not 1 <= window <= _MOST_WINDOW:
        raise InputError(f"window is {window}. Give 1 to {_MOST_WINDOW} bins.")
    clustering.check_count(structures)
    sides = [[side] if isinstance(side, str | os.PathLike) else list(side) for side in (a, b)]
    if not all(sides):
        raise InputError("Each side needs at least one run.")
    ensembles = [Ensemble(run) for side in sides for run in side]
    is_b = np.repeat([False, True], [len(side) for side in sides])
    sources = pd.DataFrame({"side": is_b, "map": _map_numbers(ensembles)})
    maps = sources.groupby(["side", "map"], sort=False).ngroup().to_numpy()
    map_is_b, names = clustering.means(is_b, maps) > 0, np.where(is_b, "B", "A")
    counts = int((~map_is_b).sum()), int(map_is_b.sum())
    if matched and min(counts) < 2:
        raise InputError("--matched needs runs of two or more different maps on each side.")
    first, beads = ensembles[0], _shared_beads(ensembles, region)
    ids, owner = first.beads["bin_id"].to_numpy()[beads[0]], first.owner[beads[0]]
    windows = local_size.Windows(ids, owner, window)
    independent = windows.measured.sum() / (window + 1)
    if independent < _FEWEST_WINDOWS:
        raise InputError(
            f"The runs share {windows.measured.sum()} modelled bins with neighbours, and a window "
            f"of {window} needs {_FEWEST_WINDOWS * (window + 1)}. Compare runs of one assembly and "
            "resolution, over a wider region or with a smaller --window."
        )

    seconds = 2 * work.READ_SECONDS * len(windows.pairs) * _SIZE_STRUCTURES * len(ensembles)
    with work.workers(where, seconds, *ensembles) as executor:
        measured = [
            local_size.log_distances(one, own, windows, one.thinned(_SIZE_STRUCTURES), executor)
            for one, own in zip(ensembles, beads, strict=True)
        ]
        singles, chains = pooled.pooled_trees(ensembles, beads, names, structures, executor)
    logs, variances = map(np.array, zip(*measured, strict=True))
    looseness = np.sqrt(np.median(variances[:, windows.measured], axis=1))
    ratio = np.exp(abs(np.log(looseness[is_b]).mean() - np.log(looseness[~is_b]).mean()))
    spread = _note_unlike_models(ensembles, beads)
    if ratio > _ALIKE:
        cause = ", as with less depth or a lower weight" * (spread == "inference")
        first.warn(
            f"One side's ensembles are {ratio:.2f} times as loose{cause}. "
            "That alone parts clusters and mean structures"
            + (", and with --matched it can make calls." if matched else ".")
        )
    logs, variances = clustering.means(logs, maps), clustering.means(variances, maps)
    sizes = local_size.levelled(logs, variances, windows, map_is_b if matched else None)
    variances = variances[:, windows.measured]
    found = differences(sizes, variances, map_is_b, independent, floor=not matched)

    tests = {name: found.pop(name) for name in ("p", "q")}
    loci = xr.Dataset(
        intervals.variables("bin", found, "log2")
        | intervals.variables("bin", tests | {"different": tests["q"] <= fdr}, "1"),
        first.coordinates(beads[0][windows.measured]),
        {
            "window": window,
            "fdr": fdr,
            "correlation": float(np.corrcoef(found["size_a"], found["size_b"])[0, 1]),
            "replicated": min(counts) > 1,
            "noise": "replicates" if matched else "genome" if sum(counts) == 2 else "both",
            "mixed": all(one.mixed for one in ensembles),
            "spread": spread,
            "warnings": [note for one in ensembles for note in one.notes],
        },
    )
    runs = xr.Dataset(
        {
            "side": ("run", names),
            "map": ("run", maps),
            "mixed": ("run", [one.mixed for one in ensembles]),
            "looseness": ("run", looseness, {"units": "log2"}),
            "distance": (("run", "other"), pooled.run_distances(chains), {"units": "1"}),
        },
        {"run": [one.store.path for one in ensembles]},
    )
    purities = singles.attrs["purity"], chains.attrs["purity"]
    return Comparison(loci, singles, chains, runs, _verdict(loci, runs, purities, counts))


def _note_unlike_models(ensembles: list[Ensemble], beads: list[np.ndarray]) -> str:
    """Warn of what differs between the runs besides their maps, and return their `spread`."""
    numbers = [one.copies.number[own] for one, own in zip(ensembles, beads, strict=True)]
    if np.ptp(numbers, axis=0).any():
        ensembles[0].warn(
            "The runs differ in copy numbers. Sizes are per copy, so loci can be compared, but "
            "that alone can part clusters and mean structures."
        )
    spreads = sorted({one.spread for one in ensembles})
    if len(spreads) > 1:
        ensembles[0].warn(
            f"The runs' spreads stand for different things ({', '.join(spreads)}), so a call can "
            "come from the method and not from the maps. Sample all with one preset."
        )
    return spreads[0] if len(spreads) == 1 else "various"


def _map_numbers(ensembles: list[Ensemble]) -> np.ndarray:
    """A checksum covers only the bins that were read, so two parts of one file are one map too."""
    runs = [one.attributes for one in ensembles]

    def same(a: dict[str, Any], b: dict[str, Any]) -> bool:
        parts_differ = any(a["settings"].get(name) != b["settings"].get(name) for name in _PART)
        return a["checksum"] == b["checksum"] or (a["input"] == b["input"] and parts_differ)

    return connected_components(np.array([[same(a, b) for b in runs] for a in runs]))[1]


def _shared_beads(ensembles: list[Ensemble], region: str | None) -> list[np.ndarray]:
    """Each run's beads in copy 0 for the bins that all of them model, in the first run's order."""
    first = ensembles[0]
    loci = first.beads.iloc[first.bins(region)]
    shared, found = np.ones(len(loci), bool), []
    for one in ensembles:
        if one.attributes["resolution"] != first.attributes["resolution"]:
            raise InputError(
                f"{first.store.path} and {one.store.path} have different bins. "
                "Sample both at one --resolution."
            )
        overlaps = one.overlaps(loci)
        found.append(np.r_[overlaps.indices, 0][overlaps.indptr[:-1]])
        shared &= np.diff(overlaps.indptr) == 1
        shared &= one.beads["start"].to_numpy()[found[-1]] == loci["start"].to_numpy()
    if not shared.any():
        raise InputError("The runs share no modelled bin. Compare runs of the same regions.")
    return [beads[shared] for beads in found]


def _verdict(
    loci: xr.Dataset, runs: xr.Dataset, purities: tuple[float, float], counts: tuple[int, int]
) -> str:
    change = loci["log2_ratio"].to_numpy()[loci["different"].to_numpy()]
    lines = [
        f"{change.size:,} of {loci.sizes['bin']:,} loci differ at a false discovery rate of "
        f"{loci.attrs['fdr'] * 100:g}%: {(change < 0).sum():,} are more compact in B, and "
        f"{(change > 0).sum():,} less. Distinct maps: {counts[0]} in A, {counts[1]} in B. "
        f"The two sides' local sizes correlate at {loci.attrs['correlation']:.2f}."
    ]
    if min(counts) < 2:
        lacking = " and ".join(side for side, count in zip("AB", counts, strict=True) if count < 2)
        lines.append(
            f"Without replicates of {lacking}, a call means only that the locus differs between "
            "these maps more than most loci do. It does not show that the condition is the cause, "
            "and changes that are widespread go uncalled."
        )
    elif loci.attrs["noise"] == "both":
        lines.append(
            "A call must stand out from the replicates and from most loci, so changes that are "
            "widespread go uncalled. With one depth and one weight throughout, use --matched."
        )
    lines.append(
        f"Two pooled clusters put {purities[0]:.0%} of structures, and {purities[1]:.0%} of "
        "chains' mean structures, with their own side. Replicates can separate too, so that "
        "alone shows no biology."
    )
    if loci.attrs["spread"] == "cells":
        lines.append(
            "The structures are cells, so a locus's size is a mean over cells, and single cells of "
            "the two sides can overlap although their means differ."
        )
    side, maps = (pdist(np.c_[values]) > 0 for values in (runs["side"] == "B", runs["map"]))
    if (replicates := maps & ~side).any():
        apart = squareform(runs["distance"].to_numpy())
        lines.append(
            f"Mean structures differ by {apart[side].mean():.1%} between the sides, "
            f"and by {apart[replicates].mean():.1%} between replicates."
        )
    if not loci.attrs["mixed"]:
        lines.append("Not every run has been shown to mix, so all this is provisional.")
    return "\n".join(lines)
