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

    Each copy of a `region` is passed on its own, and the result then has a third dim, `copy`, which
    `summarise` pools. Without a region, a structure is the whole cell, with all its copies.
    """
    ensemble = Ensemble(run)
    beads, draws = ensemble.select(region), ensemble.thinned(structures)
    copies = 1 if region is None else int(ensemble.copies.number[beads[0]])
    passed = beads[: beads.size // copies]
    ensemble.uses_placement(ensemble.spans_strands(passed))
    # One trial fails early, with a plain traceback, and shows whether more cores would pay.
    trial = next(ensemble.store.iter_positions(slice(1), beads))[2]
    began = time.perf_counter()
    shape = _apply(trial, function, copies).shape[2:]
    each = time.perf_counter() - began + work.READ_SECONDS * beads.size
    with work.workers(where, each * ensemble.count(draws), ensemble) as executor:
        values = work.per_draw(ensemble, executor, draws, beads, _apply, function, copies)
    dims, coords = [f"dim_{k}" for k in range(len(shape))], ensemble.draw_coordinates(draws)
    if shape[:1] == (passed.size,):
        dims[0], coords = "bin", coords | ensemble.coordinates(passed)
    attributes = ensemble.labelled(xr.Dataset()).attrs
    if copies == 1:
        return xr.DataArray(values[:, :, 0], coords, ("chain", "draw", *dims), attrs=attributes)
    return xr.DataArray(values, coords, ("chain", "draw", "copy", *dims), attrs=attributes)


def _apply(xyz: np.ndarray, function: Function, copies: int) -> np.ndarray:
    cells = xyz.reshape(copies, -1, *xyz.shape[1:]).transpose(2, 0, 1, 3)
    return np.array([[function(one.astype(float)) for one in cell] for cell in cells])
