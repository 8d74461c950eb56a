"""MCMC5C's distance between structures, and clusters of structures or of any points."""

from typing import Any, Unpack

import numpy as np
import xarray as xr
from scipy.cluster import hierarchy, vq
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist, squareform

from gwchrom.analysis import intervals, work
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError
from gwchrom.executor import Executor

MOST_STRUCTURES = 2000
MOST_CLUSTERS = 8  # when their number is chosen for the user
_MOST_BEADS = 400
_LEAST_SILHOUETTE = 0.25
_RESTARTS = 10


def landmarks(size: int, copies: float) -> np.ndarray:
    """All of so many bins, or an evenly spaced sample if their copies have too many pairs."""
    return np.linspace(0, size - 1, min(size, int(_MOST_BEADS / copies))).round().astype(int)


class BinDistances:
    """The distances of each pair of bins, in the order of `pdist`, without the copies' labels.

    The methods take the (bead, axis) positions of `beads`. Pairs of homologs are left out.
    """

    def __init__(self, ensemble: Ensemble, bins: np.ndarray) -> None:
        self.beads = ensemble.copies.beads(bins)
        first, second = np.triu_indices(bins.size, 1)
        self._counts, ends = ensemble.copies.pairs(bins[first], bins[second])
        place = np.zeros(len(ensemble.beads), int)
        place[self.beads] = np.arange(self.beads.size)
        i, j = place[ends]
        self._wanted = i * (2 * self.beads.size - i - 3) // 2 + j - 1  # places in `pdist`
        self._starts, sizes = (
            np.cumsum(self._counts) - self._counts,
            self._counts.repeat(self._counts),
        )
        self._groups = [self._wanted[sizes == n].reshape(-1, n) for n in np.unique(self._counts)]

    def sorted(self, xyz: np.ndarray) -> np.ndarray:
        """All of them, with those of a pair of bins in ascending order."""
        every = pdist(xyz).astype(np.float32)
        return np.concatenate([np.sort(every[group]).ravel() for group in self._groups])

    def mean(self, xyz: np.ndarray) -> np.ndarray:
        every = pdist(xyz)
        if every.size == self._counts.size:
            return every
        return np.add.reduceat(every[self._wanted], self._starts) / self._counts


def check_count(structures: int) -> None:
    if not 2 <= structures <= MOST_STRUCTURES:
        raise InputError(
            f"Clustering takes 2 to {MOST_STRUCTURES:,} structures, not {structures:,}."
        )


def positions(
    ensemble: Ensemble, executor: Executor, draws: slice, beads: np.ndarray
) -> np.ndarray:
    """(chain, draw, bin, axis)."""
    return work.per_draw(ensemble, executor, draws, beads, np.swapaxes, 0, 1)


def embed(features: np.ndarray) -> np.ndarray:
    """Points as far apart as the rows of a wide matrix, in no more dimensions than it has rows."""
    gram = np.zeros((len(features), len(features)))
    for columns in work.blocks(features.shape[1], 4096):
        part = features[:, columns].astype(float)
        part -= part.mean(axis=0)
        gram += part @ part.T
    values, vectors = np.linalg.eigh(gram)
    kept = values >= 1e-12 * values[-1]
    return (vectors[:, kept] * np.sqrt(np.maximum(values[kept], 0)))[:, ::-1]


def cut(linkage: np.ndarray, clusters: int) -> np.ndarray:
    """Labels from 0, with the largest cluster first. Identical points are never parted."""
    if not 1 <= clusters <= len(linkage) + 1:
        raise InputError(f"clusters is {clusters}. Give 1 to {len(linkage) + 1}.")
    return by_size(hierarchy.fcluster(linkage, clusters, "maxclust"))


def by_size(labels: np.ndarray) -> np.ndarray:
    _, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[index]


def means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([points[labels == k].mean(axis=0) for k in range(labels.max() + 1)])


def inertia(points: np.ndarray, labels: np.ndarray) -> float:
    return float(((points - means(points, labels)[labels]) ** 2).sum())


def k_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Lloyd's algorithm, from these labels."""
    for _ in range(100):
        previous, labels = labels, by_size(vq.vq(points, means(points, labels))[0])
        if np.array_equal(previous, labels):
            break
    return labels


def tree_variables(linkage: np.ndarray, distances: np.ndarray, units: str) -> dict[str, Any]:
    """What a dendrogram with a heat map is drawn from."""
    return {
        "linkage": (("merge", "field"), linkage),  # as scipy.cluster.hierarchy takes it
        "distance": (("structure", "other"), squareform(distances), {"units": units}),
    }


def memberships(ensemble: Ensemble, draws: slice, labels: np.ndarray) -> xr.Dataset:
    """Each structure's label, and each cluster's size and weight."""
    clusters = np.arange(labels.max() + 1)
    members = labels.reshape(ensemble.store.chains, -1) == clusters[:, None, None]
    found = {"size": members.sum(axis=(1, 2)), "chains": members.any(axis=2).sum(axis=1)}
    found |= intervals.proportion("weight", members)
    return xr.Dataset(
        {"label": ("structure", labels)} | intervals.variables("cluster", found, "1"),
        structure_coordinates(ensemble, draws) | {"cluster": clusters},
    )


def structure_coordinates(ensemble: Ensemble, draws: slice) -> dict[str, Any]:
    grids = np.meshgrid(*ensemble.draw_coordinates(draws).values(), indexing="ij")
    return {"chain": ("structure", grids[0].ravel()), "draw": ("structure", grids[1].ravel())}


def structure_distances(
    run: RunLike, region: str | None = None, *, structures: int | None = 200, **where: Unpack[Where]
) -> xr.DataArray:
    """sqrt(sum over i and j of (D_S(i, j) - D_T(i, j))²), in nm, with dims (structure, other).

    It ignores rotation and mirroring. Above 400 bins, the sum is estimated from 400 of them.
    With copies, the shortest distance of two bins is compared with the shortest, and so on.
    """
    ensemble, draws, points = _structure_space(run, region, structures, where)
    result = xr.Dataset(coords=structure_coordinates(ensemble, draws))
    attributes = ensemble.labelled(result, units="nm").attrs
    dims = ("structure", "other")
    return xr.DataArray(squareform(pdist(points)), result.coords, dims, "distance", attributes)


def _structure_space(
    run: RunLike, region: str | None, structures: int | None, where: Where
) -> tuple[Ensemble, slice, np.ndarray]:
    ensemble = Ensemble(run)
    beads, draws = ensemble.bins(region), ensemble.thinned(structures)
    check_count(ensemble.count(draws))
    if beads.size < 2:
        raise InputError(f"{region} is one bin, which has no shape. Widen it.")
    ensemble.uses_placement(ensemble.spans_chromosomes(beads))
    copies = ensemble.copies.number[beads]
    marks = BinDistances(ensemble, beads[landmarks(beads.size, copies.mean())])
    seconds = work.READ_SECONDS * marks.beads.size * ensemble.store.chains * ensemble.draws
    with work.workers(where, seconds, ensemble) as executor:
        xyz = positions(ensemble, executor, draws, marks.beads)
    features = np.array([marks.sorted(one) for chain in xyz for one in chain])
    sizes = np.bincount(ensemble.owner[beads], copies)
    homologs = sizes @ (sizes - np.bincount(ensemble.owner[beads]))
    scale = np.sqrt((sizes.sum() * (sizes.sum() - 1) - homologs) / features.shape[1])
    return ensemble, draws, scale * embed(features)


def cluster_structures(
    run: RunLike,
    region: str | None = None,
    *,
    clusters: int | None = None,
    structures: int | None = 200,
    **where: Unpack[Where],
) -> xr.Dataset:
    """Ward's clusters of structures under `structure_distances`, checked against k-means.

    Without `clusters`, their number is that with the best mean silhouette, or 1 if none has 0.25.

    Returns
    -------
    xarray.Dataset
        Per structure, `label`, `kmeans_label` and `lp`. Per cluster, `size`, `chains` (how many
        visit it), `weight` with its interval, and `best_chain` and `best_draw`, its member of
        highest posterior density. Also `linkage`, `distance`, and the attributes `silhouette` and
        `kmeans_agreement`.
    """
    ensemble, draws, points = _structure_space(run, region, structures, where)
    lp = ensemble.statistic("lp")[:, draws].sum(axis=2).ravel()
    distances = pdist(points)
    linkage, square = hierarchy.ward(distances), squareform(distances)
    if clusters is None:
        tried = range(2, min(MOST_CLUSTERS + 1, len(points)))
        scores = {1: _LEAST_SILHOUETTE} | {k: _silhouette(square, cut(linkage, k)) for k in tried}
        clusters = max(scores, key=scores.__getitem__)
    labels = cut(linkage, clusters)
    check, result = _cross_check(points, labels), memberships(ensemble, draws, labels)
    best = [np.where(labels == k, lp, -np.inf).argmax() for k in result["cluster"].values]
    result = result.assign(
        kmeans_label=("structure", check),
        lp=("structure", lp),
        best_chain=("cluster", result["chain"].values[best]),
        best_draw=("cluster", result["draw"].values[best]),
        **tree_variables(linkage, distances, "nm"),
    )
    agreement = float((check == labels).mean())
    return ensemble.labelled(
        result, silhouette=_silhouette(square, labels), kmeans_agreement=agreement
    )


def _silhouette(square: np.ndarray, labels: np.ndarray) -> float:
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    if len(sizes) == 1:
        return 0.0
    apart = means(square, labels).T
    within = apart[own] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    apart[own] = np.inf
    nearest = apart.min(axis=1)
    return float(np.mean((sizes[labels] > 1) * (nearest - within) / np.maximum(nearest, within)))


def _cross_check(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The best k-means of several starts that know nothing of `labels`, renamed to match them."""
    rng, k = np.random.default_rng(0), labels.max() + 1
    seeds = (points[rng.choice(len(points), k, replace=False)] for _ in range(_RESTARTS))
    tries = (k_means(points, by_size(vq.vq(points, seed)[0])) for seed in seeds)
    found = min(tries, key=lambda attempt: inertia(points, attempt))
    shared = np.bincount(found * k + labels, minlength=k * k).reshape(k, k)
    return linear_sum_assignment(shared, maximize=True)[1][found]
