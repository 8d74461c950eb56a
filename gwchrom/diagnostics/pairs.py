"""Which distances are checked. The choice depends only on the bins and the tree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwchrom.store import Store

STRATA = ("near", "far", "trans")
DOMAIN = "domain"  # the pairs that are added so that no node of the tree goes unchecked
NEAR = 16  # cis pairs fewer than this many modelled bins apart are near
PAIRS_PER_STRATUM = 1000  # up to five times as many for large ensembles
DOMAIN_PAIRS = 8192  # shared by all nodes, which get two to four each


@dataclass(frozen=True)
class Genome:
    """The tree, in terms of modelled bins ("beads")."""

    chroms: np.ndarray  # names, in order
    chrom_of: np.ndarray  # per bead, an index into `chroms`
    nodes: pd.DataFrame  # the hierarchy table, plus `low` and `high`: half-open ranges of beads

    @classmethod
    def read(cls, store: Store) -> "Genome":
        beads, nodes = store.read_table("posterior"), store.read_table("hierarchy")
        chrom_of, chroms = pd.factorize(beads["chrom"])
        low, high = (np.searchsorted(beads["bin_id"], nodes[c]) for c in ("start_bin", "stop_bin"))
        return cls(np.asarray(chroms), chrom_of, nodes.assign(low=low, high=high))

    def smallest_common_node(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of beads, first <= second, the deepest node that holds both."""
        low, high, depth = (self.nodes[name].to_numpy() for name in ("low", "high", "depth"))
        node = np.zeros(first.size, np.int64)
        for level in range(1, depth.max() + 1):
            members = np.flatnonzero((depth == level) & (high > low))
            if members.size:
                near = members[np.maximum(np.searchsorted(low[members], first, "right") - 1, 0)]
                node = np.where((low[near] <= first) & (second < high[near]), near, node)
        return node


def _table(genome: Genome, parts: list[tuple[str, np.ndarray, np.ndarray]]) -> pd.DataFrame:
    ends = np.hstack([np.empty((2, 0), np.int64), *([a, b] for _, a, b in parts)])
    first, second = np.sort(ends, axis=0)
    kinds = np.array([name for name, _, _ in parts], object)
    return pd.DataFrame(
        {
            "stratum": np.repeat(kinds, [a.size for _, a, _ in parts]),
            "first": first,
            "second": second,
            "node": genome.smallest_common_node(first, second),
        }
    )


def stratum_pairs(genome: Genome) -> pd.DataFrame:
    """Equal shares for every chromosome, and within one, for every scale of separation."""
    rng, total = np.random.default_rng(0x67776368), genome.chrom_of.size
    sizes = np.bincount(genome.chrom_of)
    share = max(10, -(-int(PAIRS_PER_STRATUM * np.clip(total / 10_000, 1, 5)) // sizes.size))
    parts = []
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        for name, low, high in (("near", 1, min(NEAR, size)), ("far", NEAR, size)):
            if high > low:
                offset = (low * (high / low) ** rng.random(share)).astype(np.int64)
                first = start + rng.integers(0, size - offset)
                parts.append((name, first, first + offset))
        if size < total:
            other = rng.integers(0, total - size, share)
            own = start + rng.integers(0, size, share)
            parts.append(("trans", own, other + size * (other >= start)))
    return _table(genome, parts)


def domain_pairs(genome: Genome) -> pd.DataFrame:
    """Pairs that reach from the first half of each chromosome and domain into its second half."""
    nodes = genome.nodes[
        (genome.nodes["depth"] > 0) & (genome.nodes["high"] > genome.nodes["low"] + 1)
    ]
    each = int(np.clip(DOMAIN_PAIRS // max(1, len(nodes)), 2, 4))
    low, high = (np.repeat(nodes[name].to_numpy(), each) for name in ("low", "high"))
    rng, middle = np.random.default_rng(0x726F6D), (low + high) // 2
    return _table(genome, [(DOMAIN, rng.integers(low, middle), rng.integers(middle, high))])
