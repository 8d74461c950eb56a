"""Structures turned, shifted and mirrored onto one another."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from gwchrom.analysis import intervals
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.errors import InputError

_ROUNDS = 20
_MOST_POINTS = 40_000_000  # bins x structures


def superpose(
    run: RunLike,
    region: str | None = None,
    *,
    structures: int | None = 100,
    draws: Sequence[tuple[int, int]] | None = None,
    mirror: bool = True,
) -> xr.Dataset:
    """Structures fitted by least squares to their own mean, which lies as the first one does.

    Parameters
    ----------
    structures, draws
        How many evenly spaced draws to take; or which, as (chain, draw) pairs.
    mirror
        Allow mirror images, which no contact map can tell apart.

    Returns
    -------
    xarray.Dataset
        `position` (structure, bin, axis); `rmsd` from the mean and `mirrored`, per structure; and
        `rmsf`, each bin's root-mean-square distance from its mean position. All in nm.
    """
    ensemble = Ensemble(run)
    store, beads, thinned = ensemble.store, ensemble.select(region), ensemble.thinned(structures)
    count = ensemble.count(thinned) if draws is None else len(draws)
    if not 0 < count * beads.size <= _MOST_POINTS:
        raise InputError(
            f"Give 1 to {_MOST_POINTS // beads.size:,} structures for {beads.size:,} bins."
        )
    ensemble.uses_placement(ensemble.spans_chromosomes(beads))
    if draws is None:
        draws = [(c, d) for c in range(store.chains) for d in range(ensemble.draws)[thinned]]
        xyz = store.read_positions(thinned, beads).reshape(count, -1, 3)
    else:
        for chain, draw in draws:
            if not (0 <= chain < store.chains and 0 <= draw < ensemble.draws):
                raise InputError(
                    f"There is no draw {draw} of chain {chain}. The run has {store.chains} chains "
                    f"of {ensemble.draws} draws, counted from 0."
                )
        xyz = np.array([store.read_positions(slice(d, d + 1), beads)[c, 0] for c, d in draws])
    mirrored = align(xyz, mirror)
    mean = xyz.mean(axis=0, dtype=float)
    squares = np.array([((one - mean) ** 2).sum(axis=1) for one in xyz], np.float32)
    chains, numbers = np.transpose(draws)
    result = xr.Dataset(
        intervals.variables(("structure", "bin", "axis"), {"position": xyz}, "nm")
        | intervals.variables("structure", {"rmsd": np.sqrt(squares.mean(axis=1))}, "nm")
        | intervals.variables("bin", {"rmsf": np.sqrt(squares.mean(axis=0))}, "nm")
        | {"mirrored": ("structure", mirrored)},
        {"chain": ("structure", chains), "draw": ("structure", numbers), "axis": list("xyz")}
        | ensemble.coordinates(beads),
    )
    return ensemble.labelled(result)


def align(xyz: np.ndarray, mirror: bool) -> np.ndarray:
    """Generalised Procrustes, in place. Returns which structures were mirrored."""
    xyz -= xyz.mean(axis=1, keepdims=True, dtype=float)
    target = xyz[0].astype(float)
    for _ in range(_ROUNDS):
        left, _, right = np.linalg.svd([one.T @ target for one in xyz])
        if not mirror:
            left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        turns = left @ right
        previous, target = target, sum(map(np.matmul, xyz, turns)) / len(xyz)
        if np.abs(target - previous).max() <= 1e-4 * np.abs(target).max():
            break
    for one, turn in zip(xyz, turns @ turns[0].T, strict=True):
        one[:] = one @ turn
    return np.linalg.det(turns @ turns[0].T) < 0
