"""Structures turned, shifted and mirrored onto one another."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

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
        Each structure's copies are renumbered to fit best, and `rmsf` is pooled over them. On a
        single chromosome, it is that of their shape: each is superposed on its own for it.
    """
    ensemble = Ensemble(run)
    store, beads, thinned = ensemble.store, ensemble.select(region), ensemble.thinned(structures)
    count = ensemble.count(thinned) if draws is None else len(draws)
    if not 0 < count * beads.size <= _MOST_POINTS:
        raise InputError(
            f"Give 1 to {_MOST_POINTS // beads.size:,} structures for {beads.size:,} bins."
        )
    ensemble.uses_placement(ensemble.spans_strands(beads))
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
    copies = homologs(ensemble, beads)
    mirrored = align(xyz, mirror, copies)
    mean = xyz.mean(axis=0, dtype=float)
    squares = np.array([((one - mean) ** 2).sum(axis=1) for one in xyz], np.float32)
    variance = squares.mean(axis=0)
    for places in copies:
        variance[places] = variance[places].mean(axis=0)
    if len(copies) == 1 and len(copies[0]) > 1:
        variance = superpose_each(xyz, copies, mirror)[1] ** 2
    chains, numbers = np.transpose(draws)
    result = xr.Dataset(
        intervals.variables(("structure", "bin", "axis"), {"position": xyz}, "nm")
        | intervals.variables("structure", {"rmsd": np.sqrt(squares.mean(axis=1))}, "nm")
        | intervals.variables("bin", {"rmsf": np.sqrt(variance)}, "nm")
        | {"mirrored": ("structure", mirrored)},
        {"chain": ("structure", chains), "draw": ("structure", numbers), "axis": list("xyz")}
        | ensemble.coordinates(beads),
    )
    return ensemble.labelled(result)


def homologs(ensemble: Ensemble, beads: np.ndarray) -> list[np.ndarray]:
    """For each chromosome, the (copy, bin) places in `beads`."""
    parts = np.split(np.arange(beads.size), np.flatnonzero(np.diff(ensemble.owner[beads])) + 1)
    return [part.reshape(ensemble.copies.number[beads[part[0]]], -1) for part in parts]


def superpose_each(
    xyz: np.ndarray, copies: Sequence[np.ndarray], mirror: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """(structure, bead, axis) with each copy superposed on its own, and each bead's RMSF then.

    That leaves the spread of a chromosome's shape, without that of its place.
    """
    fitted, rmsf = np.empty_like(xyz), np.empty(xyz.shape[1], xyz.dtype)
    for places in copies:
        shapes = xyz[:, places].reshape(-1, places.shape[1], 3)
        align(shapes, mirror)
        fitted[:, places] = shapes.reshape(len(xyz), *places.shape, 3)
        rmsf[places] = np.sqrt(shapes.var(axis=0).sum(axis=1))
    return fitted, rmsf


def _order_copies(xyz: np.ndarray, places: np.ndarray) -> None:
    """By distance from the centre, so that what follows cannot depend on the labels that came."""
    own = xyz[:, places]
    # Unequal weights part copies that lie alike but for their direction.
    order = ((own**2).sum(axis=3) @ np.linspace(1, 2, places.shape[1])).argsort()
    xyz[:, places] = np.take_along_axis(own, order[..., None, None], axis=1)


def _match_copies(
    xyz: np.ndarray, places: np.ndarray, turns: np.ndarray, target: np.ndarray
) -> None:
    """Renumber each structure's copies so that, once turned, they lie nearest the target's."""
    own = xyz[:, places]
    overlaps = np.einsum("tbj,scbi,sij->stc", target[places], own, turns, optimize=True)
    order = np.array([linear_sum_assignment(one, maximize=True)[1] for one in overlaps])
    xyz[:, places] = np.take_along_axis(own, order[..., None, None], axis=1)


def align(xyz: np.ndarray, mirror: bool, copies: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Generalised Procrustes, in place. Returns which structures were mirrored.

    `copies` are the `homologs`, which may trade places.
    """
    xyz -= xyz.mean(axis=1, keepdims=True, dtype=float)
    copies = [places for places in copies if len(places) > 1]
    for places in copies:
        _order_copies(xyz, places)
    target = xyz[0].astype(float)
    for _ in range(_ROUNDS):
        left, _, right = np.linalg.svd([one.T @ target for one in xyz])
        if not mirror:
            left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        turns = left @ right
        for places in copies:
            _match_copies(xyz, places, turns, target)
        previous, target = target, sum(map(np.matmul, xyz, turns)) / len(xyz)
        if np.abs(target - previous).max() <= 1e-4 * np.abs(target).max():
            break
    for one, turn in zip(xyz, turns @ turns[0].T, strict=True):
        one[:] = one @ turn
    return np.linalg.det(turns @ turns[0].T) < 0
