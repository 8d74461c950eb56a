"""A user's own function, applied to each structure."""

import time
from collections.abc import Callable
from typing import Unpack

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gwchrom.analysis import work
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.work import Where

Function = Callable[[np.ndarray], ArrayLike]


def map_structures(
    run: RunLike,
    function: Function,
    region: str | None = None,
    *,
    structures: int | None = None,
    **where: Unpack[Where],
) -> xr.DataArray:
    """`function` of each structure's (bin, axis) positions in nm, with dims (chain, draw, ...).

    It returns a number, or an array of one shape; a first axis as long as the bins is labelled
    `bin`. It may run in threads or on other machines, and more than once on a structure.
    """
    ensemble = Ensemble(run)
    beads, draws = ensemble.select(region), ensemble.thinned(structures)
    ensemble.uses_placement(ensemble.spans_chromosomes(beads))
    # One trial fails early, with a plain traceback, and shows whether more cores would pay.
    trial = next(ensemble.store.iter_positions(slice(1), beads))[2]
    began = time.perf_counter()
    shape = _apply(trial, function).shape[1:]
    each = time.perf_counter() - began + work.READ_SECONDS * beads.size
    with work.workers(where, each * ensemble.count(draws), ensemble) as executor:
        values = work.per_draw(ensemble, executor, draws, beads, _apply, function)
    dims, coords = [f"dim_{k}" for k in range(len(shape))], ensemble.draw_coordinates(draws)
    if shape[:1] == (beads.size,):
        dims[0], coords = "bin", coords | ensemble.coordinates(beads)
    attributes = ensemble.labelled(xr.Dataset()).attrs
    return xr.DataArray(values, coords, ("chain", "draw", *dims), attrs=attributes)


def _apply(xyz: np.ndarray, function: Function) -> np.ndarray:
    return np.array([function(structure.astype(float)) for structure in xyz.transpose(1, 0, 2)])
