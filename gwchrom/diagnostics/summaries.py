"""Measured pairs and sampler statistics, gathered by stratum, chromosome and node."""

from itertools import combinations

import numpy as np
import pandas as pd

from gwchrom.diagnostics.pairs import HOMOLOG, STRATA, Genome

_WORST = {"rhat": np.fmax, "ess_bulk": np.fmin, "ess_tail": np.fmin}
_AVERAGED = ("acceptance", "exchange_acceptance", "placement_acceptance", "diverging")


def chain_gap(snapshots: np.ndarray) -> float:
    """MCMC5C's test, |between / within - 1|, for the worst two chains; it passes at 0.1.

    Within and between are mean distances among the structures of (pair, chain, snapshot), where
    two structures are as far apart as their vectors of pair distances.
    """
    pairs, chains, each = snapshots.shape
    if chains < 2 or each < 2 or not np.isfinite(snapshots).all():
        return np.nan
    vectors = snapshots.reshape(pairs, -1).astype(float)
    vectors -= vectors.mean(axis=1, keepdims=True)
    gram = vectors.T @ vectors
    apart = np.sqrt(np.maximum(np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram, 0))
    means = apart.reshape(chains, each, chains, each).mean(axis=(1, 3))
    within = means.diagonal() * each / (each - 1)  # no structure is compared with itself
    a, b = np.array(list(combinations(range(chains), 2))).T
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.abs(2 * means[a, b] / (within[a] + within[b]) - 1).max())


def by_stratum(pairs: pd.DataFrame, snapshots: np.ndarray) -> pd.DataFrame:
    """`snapshots` has a row for each of the first pairs: those of the strata."""
    rows = []
    for stratum in STRATA:
        where = np.flatnonzero(pairs["stratum"] == stratum)
        if where.size:
            part = pairs.iloc[where]
            rows.append(
                {
                    "stratum": stratum,
                    "pairs": where.size,
                    "mixed": not part["failing"].any(),
                    "rhat_q99": np.quantile(part["rhat"], 0.99, method="higher"),
                    "rhat_max": part["rhat"].max(),
                    "ess_bulk_q01": np.quantile(part["ess_bulk"], 0.01),
                    "ess_bulk_median": np.median(part["ess_bulk"]),
                    "ess_tail_q01": np.quantile(part["ess_tail"], 0.01),
                    "spread": np.median(part["spread"]),
                    "chain_gap": chain_gap(snapshots[where]),
                }
            )
    return pd.DataFrame(rows)


def _worst(pairs: pd.DataFrame, group: np.ndarray, size: int) -> dict[str, np.ndarray]:
    """The worst value of each measure in each group; NaN for a group with no pairs."""
    result = {name: np.full(size, np.nan) for name in _WORST}
    for name, worse in _WORST.items():
        worse.at(result[name], group, pairs[name].to_numpy())
    return result


def by_chromosome(
    genome: Genome, pairs: pd.DataFrame, stats: dict[str, np.ndarray]
) -> pd.DataFrame:
    """A trans pair counts for both of its chromosomes. Pairs of homologs count as trans."""
    size, is_trans = len(genome.chroms), pairs["stratum"].isin(["trans", HOMOLOG]).to_numpy()
    cis, trans = pairs[~is_trans], pairs[is_trans]
    sides = {
        "cis": (cis, cis["first"].to_numpy()),
        "trans": (pd.concat([trans, trans]), np.r_[trans["first"], trans["second"]]),
    }
    columns = {"chrom": genome.chroms}
    for side, (part, beads) in sides.items():
        chrom = genome.chrom_of[beads]
        columns[f"{side}_mixed"] = np.bincount(chrom, part["failing"], size) == 0
        columns |= {f"{side}_{name}": v for name, v in _worst(part, chrom, size).items()}
    spread = cis["spread"].groupby(genome.chrom_of[cis["first"]]).median()
    columns["spread"] = spread.reindex(range(size)).to_numpy()
    for name in _AVERAGED:
        if name in stats:
            columns[name] = (
                pd.DataFrame(stats[name].reshape(-1, size), dtype=float).mean().to_numpy()
            )
    return pd.DataFrame(columns)


def sampler_rates(chromosomes: pd.DataFrame) -> dict[str, float]:
    return {name: float(chromosomes[name].mean()) for name in _AVERAGED if name in chromosomes}


def by_node(genome: Genome, pairs: pd.DataFrame, unmixed: list[int]) -> pd.DataFrame:
    """The worst values among all the checked pairs that lie inside each node."""
    nodes, node = genome.nodes, pairs["node"].to_numpy()
    parent, depth = nodes["parent"].to_numpy(), nodes["depth"].to_numpy()
    columns = {"pairs": np.bincount(node, minlength=len(nodes)), **_worst(pairs, node, len(nodes))}
    for level in range(depth.max(), 0, -1):
        members = np.flatnonzero(depth == level)
        for name, combine in {"pairs": np.add, **_WORST}.items():
            combine.at(columns[name], parent[members], columns[name][members])
    labels = nodes[["region", "chrom", "start", "end", "depth", "parent"]]
    return labels.assign(**columns, unmixed=np.isin(np.arange(len(nodes)), unmixed))
