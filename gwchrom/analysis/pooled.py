"""Several runs' structures in one tree, on a scale that they share."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from gwchrom.analysis import clustering
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.executor import Executor

_MEAN_STRUCTURES = 800  # per run


def pooled_trees(
    ensembles: list[Ensemble],
    beads: list[np.ndarray],
    sides: np.ndarray,
    structures: int,
    executor: Executor,
) -> tuple[xr.Dataset, xr.Dataset]:
    """Ward's trees of single structures, and of each chain's mean distances.

    Distances are divided by their run's mean at that separation, which removes scale and swelling.
    They are averaged over copies, so that runs of any copy numbers have the same features.
    """
    copies = max(one.copies.number[own].mean() for one, own in zip(ensembles, beads, strict=True))
    marks = clustering.landmarks(len(beads[0]), copies)
    first, own = ensembles[0], beads[0][marks]
    trans = pdist(first.owner[own, None]) > 0
    octaves = np.log2(np.maximum(pdist(first.beads.iloc[own][["bin_id"]]), 1))
    # Where one run's placement is arbitrary, it would set that run apart whatever its map says.
    kept = ~trans | all(one.placement_informed for one in ensembles)
    kind = np.unique(np.where(trans, -1, 2 * octaves).astype(int)[kept], return_inverse=True)[1]
    singles, means, rows = [], [], []
    for run, (one, own) in enumerate(zip(ensembles, beads, strict=True)):
        pairs = clustering.BinDistances(one, own[marks])
        xyz = clustering.positions(one, executor, one.thinned(_MEAN_STRUCTURES), pairs.beads)
        mean = np.array([sum(map(pairs.mean, chain)) / len(chain) for chain in xyz])[:, kept]
        usual = (np.bincount(kind, mean.mean(axis=0)) / np.bincount(kind))[kind]
        means += list(mean / usual)
        draws = one.thinned(max(structures // len(ensembles), 1))
        xyz = clustering.positions(one, executor, draws, pairs.beads)
        singles += [np.float32(pairs.mean(x)[kept] / usual) for chain in xyz for x in chain]
        places = {k: v[1] for k, v in clustering.structure_coordinates(one, draws).items()}
        rows.append(pd.DataFrame({"run": run, "side": sides[run], **places}))
    listed, between = pd.concat(rows), bool((trans & kept).any())
    chains = listed.drop(columns="draw").drop_duplicates()
    return _tree(np.array(singles), listed, between), _tree(np.array(means), chains, between)


def _tree(features: np.ndarray, listed: pd.DataFrame, between: bool) -> xr.Dataset:
    distances = pdist(clustering.embed(features)) / np.sqrt(features.shape[1])
    linkage = hierarchy.ward(distances)
    labels = clustering.cut(linkage, 2)
    agree = float(((listed["side"] == "B") == (labels == 1)).mean())
    return xr.Dataset(
        {"label": ("structure", labels)} | clustering.tree_variables(linkage, distances, "1"),
        {name: ("structure", column.to_numpy()) for name, column in listed.items()},
        {"purity": max(agree, 1 - agree), "between_chromosomes": between},
    )


def run_distances(chains: xr.Dataset) -> np.ndarray:
    """Between runs' mean structures, less the Monte Carlo error that their chains show."""
    run = chains["run"].to_numpy()
    squares = clustering.means(clustering.means(chains["distance"].to_numpy() ** 2, run).T, run)
    count = np.bincount(run)
    noise = np.diag(squares) * count / np.maximum(count - 1, 1) / 2
    excess = squareform(squares - noise - noise[:, None], checks=False)
    return squareform(np.sqrt(np.maximum(excess, 0)))
