"""MCMC5C's base density, condensation and looping, on the curve through the beads."""

from typing import Unpack

import numpy as np
import xarray as xr

from gwchrom.analysis import _kernels, intervals, work
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.strands import bonds, strands
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError

MEASURES = ("density", "condensation", "looping")
_BEAD_SECONDS = 3e-6
_MOST_VALUES = 100_000_000  # bins x structures


def density_tracks(
    run: RunLike,
    region: str | None = None,
    *,
    radius: float | None = None,
    structures: int | None = 200,
    **where: Unpack[Where],
) -> xr.Dataset:
    """The bases within `radius` nm of each bin's centre, with dims (measure, bin).

    `density` counts all of them, from any chromosome; `condensation`, those that the curve reaches
    without leaving the sphere; `looping`, the rest. `region` chooses only where spheres are put.
    """
    ensemble = Ensemble(run)
    bins, draws = ensemble.bins(region), ensemble.thinned(structures)
    beads = ensemble.copies.beads(bins)
    if beads.size * ensemble.count(draws) > _MOST_VALUES:
        raise InputError(
            f"Give at most {_MOST_VALUES // beads.size:,} structures for {beads.size:,} bins, "
            "or choose a --region."
        )
    reach, everything = ensemble.reach("radius", radius), ensemble.select(None)
    ensemble.uses_placement(ensemble.spans_strands(everything))
    seconds = _BEAD_SECONDS * everything.size * ensemble.count(draws)
    with work.workers(where, seconds, ensemble) as executor:
        arguments = (_curve(ensemble), reach, beads)
        values = work.per_draw(ensemble, executor, draws, everything, _measure, *arguments)
        scalars = values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)
        counts = np.tile(ensemble.copies.number[bins], len(MEASURES))
        parts = work.whole_groups(counts, work.TASK_VALUES // ensemble.count(draws))
        calls = ((scalars[rows], counts[own]) for own, rows in parts)
        found = intervals.joined(work.in_order(executor, intervals.summary, calls))
    shaped = {name: column.reshape(len(MEASURES), -1) for name, column in found.items()}
    result = xr.Dataset(
        intervals.variables(("measure", "bin"), shaped, "bp"),
        ensemble.coordinates(bins) | {"measure": list(MEASURES)},
    )
    return ensemble.labelled(result, radius_nm=reach, structures=ensemble.count(draws))


def _curve(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bead's successor and predecessor, and the bases on the way to its successor."""
    first, second = bonds(strands(ensemble, ensemble.select(None))).T
    after, before = np.full((2, len(ensemble.beads)), -1)
    after[first], before[second] = second, first
    # Masked bins count nothing: a centromere squeezed onto one straight bond would be a spike.
    width = (ensemble.beads["end"] - ensemble.beads["start"]).to_numpy()
    return after, before, (width + width[after]) / 2


def _measure(xyz: np.ndarray, curve: tuple, radius: float, beads: np.ndarray) -> np.ndarray:
    result = np.empty((xyz.shape[1], len(MEASURES), beads.size), np.float32)
    for row, structure in zip(result, np.ascontiguousarray(xyz.transpose(1, 0, 2)), strict=True):
        inside, joined = _kernels.bases_in_spheres(structure, *curve, radius)[:, beads]
        row[:] = inside, joined, np.maximum((inside - joined).round(3), 0)
    return result
