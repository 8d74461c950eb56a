"""What the 3D view is sent: superposed draws, at a level of detail that keeps the page small."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps

from gwchrom.analysis import superpose
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.files import from_text
from gwchrom.analysis.strands import strands
from gwchrom.analysis.superposition import homologs, superpose_each
from gwchrom.contacts import read_bed
from gwchrom.errors import InputError
from gwchrom.reporting.axes import polymer_colours
from gwchrom.reporting.page import encoded

MOST_POINTS = 50_000  # in one structure
_ALL_POINTS = 1_000_000  # 16 bytes of the page each
_MOST_STRUCTURES = 100
_MOST_READ = 20_000_000  # beads x structures
_MISSING = ("nan", "na", ".")


def read_track(ensemble: Ensemble, path: RunLike) -> np.ndarray:
    """Each bead's mean of the bedGraph intervals on it, by their lengths; NaN if there is none."""
    bed = read_bed(Path(path))
    values = pd.to_numeric(bed["name"], errors="coerce")
    known = np.isfinite(values)
    if len(faulty := bed["line"][~known & ~bed["name"].str.lower().isin(_MISSING)]):
        raise InputError(
            f"{path}, line {faulty.iloc[0]}: the fourth column is not a number. Give a bedGraph."
        )
    bed = bed[known].assign(chrom=bed["chrom"][known].map(from_text))
    shares, lengths = ensemble.overlaps(bed).T, (bed["end"] - bed["start"]).to_numpy(float)
    if not shares.nnz:
        raise InputError(f"{path} has no value on a modelled bin. Check its names and assembly.")
    with np.errstate(invalid="ignore"):
        means = shares @ (lengths * values[known].to_numpy()) / (shares @ lengths)
    return means[ensemble.copies.bin]


def scene(ensemble: Ensemble, tracks: Sequence[tuple[str, np.ndarray]]) -> dict[str, Any]:
    """The data of templates/viewer.js. A point is the centroid of `pooled` consecutive beads."""
    beads = ensemble.beads
    polymers, pooled = strands(ensemble, ensemble.select(None)), -(-len(beads) // MOST_POINTS)
    ends = zip(polymers["first"], polymers["stop"], strict=True)
    firsts = np.concatenate([np.arange(first, stop, pooled) for first, stop in ends])
    sizes = np.diff(firsts, append=len(beads))
    count = min(_MOST_STRUCTURES, _ALL_POINTS // firsts.size, _MOST_READ // len(beads))
    fitted = superpose(ensemble.store.path, structures=count)
    xyz = fitted["position"].to_numpy()
    alone, shape_rmsf = superpose_each(xyz, homologs(ensemble, ensemble.select(None)))
    spread = "Uncertainty" if ensemble.spread == "inference" else "Variation"
    values = [(f"{spread} of shape (nm)", shape_rmsf)]
    if len(ensemble.chromosomes) > 1:
        values.append((f"{spread} of shape and place (nm)", fitted["rmsf"].to_numpy()))
    frames = [np.add.reduceat(frame, firsts, axis=1) / sizes[:, None] for frame in (xyz, alone)]
    unit = float(max(np.abs(frame).max() for frame in frames)) / np.iinfo(np.int16).max or 1.0
    point = np.repeat(np.arange(firsts.size), sizes)
    places = {name: np.searchsorted(firsts, polymers[name]) for name in ("first", "stop")}
    return {
        "polymers": polymers.assign(**places).to_dict("records"),
        "draws": np.c_[fitted["chain"], fitted["draw"]].tolist(),
        "pooled": pooled,
        "spread": spread,
        "cells": ensemble.spread == "cells",
        "copies": ensemble.has_copies,
        "unit": unit,
        "together": _packed(np.round(frames[0] / unit), "<i2"),
        "alone": _packed(np.round(frames[1] / unit), "<i2"),
        "start": _packed(beads["start"].to_numpy()[firsts], "<f8"),
        "end": _packed(beads["end"].to_numpy()[firsts + sizes - 1], "<f8"),
        "tracks": [
            {"name": name, "values": _packed(pd.Series(track).groupby(point).mean(), "<f4")}
            for name, track in (*values, *tracks)
        ],
        "palette": polymer_colours(polymers).round(3).tolist(),
        "ramp": colormaps["viridis"](np.linspace(0, 1, 64))[:, :3].round(3).tolist(),
    }


def _packed(values: Any, dtype: str) -> str:
    return encoded(np.asarray(values, dtype).tobytes())
