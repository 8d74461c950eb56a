"""ChromStruct's curves of mean-squared against genomic distance: their classes and tests."""

from typing import Unpack

import numpy as np
import xarray as xr
from scipy.cluster import hierarchy

from gwchrom.analysis import _kernels, clustering, intervals, work
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.work import Where
from gwchrom.errors import InputError

_MOST_SEPARATIONS = 48
_MOST_PAIRS = 4000  # per separation
_COMPONENTS = 5


def mean_squared_distance(
    run: RunLike, region: str | None = None, **where: Unpack[Where]
) -> xr.Dataset:
    """The mean squared distance of pairs within chromosomes, in nm², by `separation` in bp.

    `draws` holds each structure's curve, with dims (separation, chain, draw). On one chromosome
    with copies, it has a last dim `copy`, along which values ascend.
    """
    ensemble = Ensemble(run)
    beads, draws = ensemble.select(region), ensemble.thinned(None)
    curves = _curves(ensemble, beads, _offsets(ensemble, beads), draws, where)
    curves = curves.copy(data=np.sort(curves)) if curves.sizes["copy"] > 1 else curves[..., 0]
    return ensemble.labelled(intervals.summarise(curves).assign(draws=curves))


def _offsets(ensemble: Ensemble, beads: np.ndarray) -> np.ndarray:
    """Separations in bins: all that there are, or a geometric series."""
    ids = ensemble.beads.iloc[beads].groupby("chrom")["bin_id"]
    longest = int((ids.max() - ids.min()).max())
    if longest < 1:
        raise InputError("One bin has no pairs. Widen the region.")
    if longest <= _MOST_SEPARATIONS:
        return np.arange(1, longest + 1)
    return np.unique(np.geomspace(1, longest, _MOST_SEPARATIONS).round().astype(int))


def pairs_apart(ids: np.ndarray, owner: np.ndarray, offset: int) -> np.ndarray:
    """(pair, 2) places in the sorted bin numbers `ids`: one chromosome, `offset` bins apart."""
    second = np.minimum(np.searchsorted(ids, ids + offset), len(ids) - 1)
    first = np.flatnonzero((ids[second] == ids + offset) & (owner[second] == owner))
    return np.c_[first, second[first]]


def _curves(
    ensemble: Ensemble, beads: np.ndarray, offsets: np.ndarray, draws: slice, where: Where
) -> xr.DataArray:
    """(separation, chain, draw, copy). Several chromosomes give one curve, over all copies."""
    bins = ensemble.copies.bins(beads)
    table = ensemble.beads.iloc[bins]
    groups, middle = {}, (table["start"] + table["end"]).to_numpy() / 2
    for offset in offsets:
        pairs = pairs_apart(table["bin_id"].to_numpy(), ensemble.owner[bins], offset)
        if len(pairs):
            groups[offset] = pairs[:: -(-len(pairs) // _MOST_PAIRS)]
    if not groups:
        raise InputError("The region has no pairs of modelled bins to measure. Widen it.")
    each = 1 if ensemble.spans_chromosomes(beads) else beads.size // bins.size
    ends = (ensemble.copies.pairs(*bins[pairs].T)[1].T for pairs in groups.values())
    members = [np.searchsorted(beads, own[copy::each]) for own in ends for copy in range(each)]
    edges = np.cumsum([0, *map(len, members)])
    seconds = work.READ_SECONDS * (beads.size + edges[-1] / 20) * ensemble.count(draws)
    with work.workers(where, seconds, ensemble) as executor:
        arguments = (np.ascontiguousarray(np.concatenate(members)), edges)
        values = work.per_draw(ensemble, executor, draws, beads, _mean_squares, *arguments)
    separation = [round(np.median(np.diff(middle[pairs]))) for pairs in groups.values()]
    coords = {
        "separation": ("separation", separation, {"units": "bp"}),
        "bins_apart": ("separation", list(groups)),
    }
    return xr.DataArray(
        values.reshape(*values.shape[:2], -1, each).transpose(2, 0, 1, 3),
        coords | ensemble.draw_coordinates(draws),
        ("separation", "chain", "draw", "copy"),
        attrs={"units": "nm^2"},
    )


def _mean_squares(xyz: np.ndarray, pairs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return _kernels.mean_squares(np.ascontiguousarray(xyz), pairs, edges)


def cluster_curves(
    run: RunLike,
    region: str | None = None,
    *,
    clusters: int | None = None,
    structures: int | None = 400,
    **where: Unpack[Where],
) -> xr.Dataset:
    """HCPC of the structures' curves: five principal components, Ward's tree, then k-means.

    Without `clusters`, the tree is cut where one more cluster lowers the inertia by the largest
    factor. That always gives two or more, whether or not the ensemble has distinct classes.
    A structure's curve is the mean over its copies.
    """
    ensemble = Ensemble(run)
    beads, draws = ensemble.select(region), ensemble.thinned(structures)
    clustering.check_count(ensemble.count(draws))
    curves = _curves(ensemble, beads, _offsets(ensemble, beads), draws, where)
    rows = curves.to_numpy().mean(axis=3).reshape(len(curves), -1).T
    # The floor keeps rounding error, as in bonds of fixed length, from being scaled up.
    spread = np.maximum(rows.std(axis=0), 1e-3 * rows.mean(axis=0) + np.finfo(float).tiny)
    points = clustering.embed(rows / spread)[:, :_COMPONENTS]
    linkage = hierarchy.ward(points)
    if clusters is None:
        # Each merge adds half its squared height, so these are the inertias of 1, 2, ... clusters.
        within = np.cumsum(linkage[:, 2] ** 2)[::-1][: clustering.MOST_CLUSTERS]
        within = within + 1e-6 * within[0] + np.finfo(float).tiny
        clusters = 2 + int(np.argmin(np.r_[within[1:] / within[:-1], 1]))
    labels = clustering.k_means(points, clustering.cut(linkage, clusters))
    result = clustering.memberships(ensemble, draws, labels).assign(
        curve=(("cluster", "separation"), clustering.means(rows, labels), curves.attrs),
        score=(("structure", "component"), points),
        linkage=(("merge", "field"), linkage),
    )
    return ensemble.labelled(result.assign_coords(curves["separation"].coords))


def compare_regions(run: RunLike, region1: str, region2: str, **where: Unpack[Where]) -> xr.Dataset:
    """The two regions' mean squared distances at each separation that both have.

    Gives their means and excess kurtoses, the probability that the first is `larger`, and the
    Kolmogorov-Smirnov statistic `ks`, with a p-value at the effective sample sizes.
    """
    from scipy import stats

    ensemble = Ensemble(run)
    members, draws = [ensemble.select(r) for r in (region1, region2)], ensemble.thinned(None)
    offsets = min((_offsets(ensemble, beads) for beads in members), key=max)
    curves = [_curves(ensemble, beads, offsets, draws, where) for beads in members]
    shared = np.intersect1d(curves[0]["bins_apart"], curves[1]["bins_apart"])
    one, other = (curve[curve["bins_apart"].isin(shared).to_numpy()] for curve in curves)
    result, flat = xr.Dataset(coords=one["separation"].coords), []
    for side, curve in zip("12", (one, other), strict=True):
        found = {str(k): v.to_numpy() for k, v in intervals.summarise(curve).items()}
        flat.append(curve.to_numpy().reshape(len(curve), -1))
        named = {name + side: found[name] for name in ("mean", "lower", "upper")}
        shape = {f"kurtosis{side}": stats.kurtosis(flat[-1], axis=1), f"ess{side}": found["ess"]}
        result = result.assign(
            intervals.variables("separation", named, "nm^2")
            | intervals.variables("separation", shape, "1")
        )
    sizes = result[["ess1", "ess2"]].to_dataarray().to_numpy()
    ks = stats.ks_2samp(*flat, axis=1, method="asymp").statistic
    heads = np.array([beads[:1] for beads in members])
    copy1, copy2 = ensemble.copies.copy[ensemble.copies.pairs(*heads)[1]]
    larger = np.moveaxis(one.to_numpy()[..., copy1] > other.to_numpy()[..., copy2], 3, 1)
    rows, counts = np.concatenate(larger), np.full(len(larger), copy1.size)
    tests = intervals.proportion("larger", rows, sizes.min(axis=0), counts)
    tests |= {"ks": ks, "p": stats.kstwobign.sf(ks * (1 / sizes).sum(axis=0) ** -0.5)}
    result = result.assign(intervals.variables("separation", tests, "1"))
    return ensemble.labelled(result, region1=region1, region2=region2)
