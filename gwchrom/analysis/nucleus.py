"""Where things lie and how large they are: radial position, gyration and neighbours."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import xarray as xr

from gwchrom.analysis import intervals, work
from gwchrom.analysis.ensemble import Ensemble, RunLike, first_beads
from gwchrom.analysis.files import from_text
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError
from gwchrom.store import Store


def radial_position(
    run: RunLike, region: str | None = None, *, centre: str = "nucleus", **where: Unpack[Where]
) -> xr.Dataset:
    """Each bin's distance in nm from the centre of the "nucleus", or of its own "chromosome"."""
    if centre not in ("nucleus", "chromosome"):
        raise InputError(f"Unknown centre {centre!r}. Choose 'nucleus' or 'chromosome'.")
    ensemble = Ensemble(run)
    bins, draws = ensemble.bins(region), ensemble.thinned(None)
    beads, counts = ensemble.copies.beads(bins), ensemble.copies.number[bins]
    ensemble.uses_placement(centre == "nucleus")
    owners, owner = np.unique(ensemble.copies.strand[beads], return_inverse=True)
    structures = ensemble.count(draws)
    with work.workers(where, 3 * work.READ_SECONDS * beads.size * structures, ensemble) as executor:
        origins = np.zeros((ensemble.store.chains, ensemble.draws, owners.size, 3), np.float32)
        if centre == "chromosome":
            origins = work.centroids(ensemble, executor, draws, ensemble.territories()[owners])
        shared = executor.share(origins)
        calls = (
            (ensemble.store, beads[rows], owner[rows], counts[own], shared)
            for own, rows in work.whole_groups(counts, work.TASK_VALUES // structures)
        )
        found = intervals.joined(work.in_order(executor, _radial, calls))
    result = xr.Dataset(intervals.variables("bin", found, "nm"), ensemble.coordinates(bins))
    radius = ensemble.attributes.get("nuclear_radius_nm", np.nan)
    return ensemble.labelled(result, centre=centre, nuclear_radius_nm=radius)


def _radial(
    store: Store, beads: np.ndarray, owner: np.ndarray, counts: np.ndarray, origins: np.ndarray
) -> intervals.Summary:
    values = np.empty((beads.size, *origins.shape[:2]), np.float32)
    for chain, place, xyz in store.iter_positions(slice(origins.shape[1]), beads):
        offset = xyz - origins[chain, place].transpose(1, 0, 2)[owner]
        values[:, chain, place] = np.sqrt(np.einsum("bda,bda->bd", offset, offset))
    return intervals.summary(values, counts)


def radius_of_gyration(
    run: RunLike, regions: str | Sequence[str] = (), **where: Unpack[Where]
) -> xr.Dataset:
    """The root-mean-square distance of beads from their centroid, per region or chromosome, in nm.

    `draws` holds the values, with dims (region, chain, draw), and `copy` if there are copies.
    """
    ensemble = Ensemble(run)
    names = [regions] if isinstance(regions, str) else list(regions) or ensemble.chromosomes
    each, draws = [ensemble.select(name) for name in names], ensemble.thinned(None)
    counts = ensemble.copies.number[[own[0] for own in each]]
    members = [part for own, n in zip(each, counts, strict=True) for part in np.split(own, n)]
    beads = np.unique(np.concatenate(members))
    cuts = [np.searchsorted(beads, own) for own in members]
    seconds = work.READ_SECONDS * sum(map(len, members)) * ensemble.count(draws)
    with work.workers(where, seconds, ensemble) as executor:
        values = work.per_draw(ensemble, executor, draws, beads, _gyration, cuts).transpose(2, 0, 1)
    result = xr.Dataset(
        intervals.variables("region", intervals.summary(values, counts), "nm")
        | {"draws": intervals.unlabelled("region", values, counts, "nm")},
        {"region": [*map(from_text, names)]} | ensemble.draw_coordinates(draws),
    )
    return ensemble.labelled(result)


def _gyration(xyz: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    return np.sqrt([xyz[own].var(axis=0, dtype=float).sum(axis=1) for own in members]).T


def chromosome_neighbours(run: RunLike, **where: Unpack[Where]) -> xr.Dataset:
    """Distances between the centroids of chromosomes, in nm, with dims (chrom1, chrom2).

    `nearest` is the share of draws in which no chromosome is closer to chrom1 than chrom2 is.
    Copies are pooled, and the diagonal is that of homologs.
    """
    ensemble = Ensemble(run)
    names, draws = ensemble.chromosomes, ensemble.thinned(None)
    weights = ensemble.territories()
    chrom = ensemble.owner[first_beads(weights)]
    if chrom.size < 2:
        raise InputError(f"{ensemble.store.path} has one chromosome. Sample two or more.")
    ensemble.uses_placement(True)
    seconds = work.READ_SECONDS * (weights.nnz + 5 * chrom.size**2) * ensemble.count(draws)
    with work.workers(where, seconds, ensemble) as executor:
        points = executor.share(work.centroids(ensemble, executor, draws, weights))
        calls = ((points, chrom, own) for own in range(len(names)))
        rows = list(work.in_order(executor, _neighbours, calls))
    result = xr.Dataset(coords={"chrom1": names, "chrom2": names})
    for parts, units in zip(zip(*rows, strict=True), ("nm", "1"), strict=True):
        square = {name: v.reshape(len(names), -1) for name, v in intervals.joined(parts).items()}
        result = result.assign(intervals.variables(("chrom1", "chrom2"), square, units))
    exists = ~np.diag(np.bincount(chrom) == 1)
    return ensemble.labelled(result.where(xr.DataArray(exists, dims=("chrom1", "chrom2"))))


def _neighbours(
    points: np.ndarray, chrom: np.ndarray, own: int
) -> tuple[intervals.Summary, intervals.Summary]:
    """`points` is (chain, draw, strand, axis), and `chrom` gives each strand's chromosome."""
    copies, others = np.flatnonzero(chrom == own), np.arange(chrom[-1] + 1)
    vectors = points[:, :, :, None] - points[:, :, None, copies]
    gaps = np.linalg.norm(vectors, axis=-1).transpose(2, 3, 0, 1)
    itself = np.arange(chrom.size)[:, None] == copies
    kept = ~itself | (copies.size == 1)  # a single copy's zeros hold the place of its homologs
    found = intervals.summary(gaps[kept], np.bincount(chrom[np.nonzero(kept)[0]]))
    gaps[itself] = np.inf
    closest = np.minimum.reduceat(gaps, np.searchsorted(chrom, others))
    nearest = (closest == closest.min(axis=0)).reshape(-1, *gaps.shape[2:])
    counts = np.full(others.size, copies.size)
    return found, intervals.proportion("nearest", nearest, found["ess"], counts)
