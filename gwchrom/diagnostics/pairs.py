"""Which distances are checked. The choice depends only on the bins and the tree.

Where chromosomes have copies, a pair of bins has several distances in each draw. They are sorted,
which removes the copies' labels, and the one of a chosen `rank` is checked.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwchrom.store import CopyIndex, Store
from gwchrom.store.copies import spread_out

HOMOLOG = "homolog"  # two copies of one chromosome
STRATA = ("near", "far", "trans", HOMOLOG)
DOMAIN = "domain"  # the pairs that are added so that no node of the tree goes unchecked
NEAR = 16  # cis pairs fewer than this many modelled bins apart are near
PAIRS_PER_STRATUM = 1000  # up to five times as many for large ensembles
DOMAIN_PAIRS = 8192  # shared by all nodes, which get two to four each


@dataclass(frozen=True)
class Genome:
    """The tree, in terms of modelled bins. Each counts once, however many copies it has."""

    chroms: np.ndarray  # names, in order
    chrom_of: np.ndarray  # per bin, an index into `chroms`
    nodes: pd.DataFrame  # the hierarchy table, plus `low` and `high`: half-open ranges of bins
    copies: CopyIndex
    bead_of: np.ndarray  # per bin, in the first copy

    @classmethod
    def read(cls, store: Store) -> "Genome":
        beads, nodes = store.read_table("posterior"), store.read_table("hierarchy")
        copies = CopyIndex.of(beads)
        bead_of = np.flatnonzero(copies.copy == 0)
        bins = beads.iloc[bead_of]
        chrom_of, chroms = pd.factorize(bins["chrom"])
        low, high = (np.searchsorted(bins["bin_id"], nodes[c]) for c in ("start_bin", "stop_bin"))
        return cls(np.asarray(chroms), chrom_of, nodes.assign(low=low, high=high), copies, bead_of)

    def copies_at(self, bins: np.ndarray) -> np.ndarray:
        return self.copies.number[self.bead_of[bins]]

    def bead_pairs(
        self, first: np.ndarray, second: np.ndarray, homologs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.copies.pairs(self.bead_of[first], self.bead_of[second], homologs)

    def smallest_common_node(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of bins, first <= second, the deepest node that holds both."""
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
    kinds = np.repeat(kinds, [a.size for _, a, _ in parts])
    homologs = kinds == HOMOLOG
    return pd.DataFrame(
        {
            "stratum": kinds,
            "first": first,
            "second": second,
            # Adjacent rows take the ranks in turn.
            "rank": np.arange(first.size) % genome.bead_pairs(first, second, homologs)[0],
            # Like two chromosomes, two copies meet only at the root.
            "node": genome.smallest_common_node(first, second) * ~homologs,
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
        if genome.copies_at(start) > 1:
            first, second = start + rng.integers(0, size, (2, share))
            parts.append((HOMOLOG, first, second))
    return _table(genome, parts)


def domain_pairs(genome: Genome) -> pd.DataFrame:
    """Pairs that reach from the first half of each chromosome and domain into its second half."""
    nodes = genome.nodes[
        (genome.nodes["depth"] > 0) & (genome.nodes["high"] > genome.nodes["low"] + 1)
    ]
    each = int(np.clip(DOMAIN_PAIRS // max(1, len(nodes)), 2, 4))
    copies = genome.copies_at(nodes["low"].to_numpy())
    node, place = spread_out(-(-each // copies) * copies)
    low, high = (nodes[name].to_numpy()[node] for name in ("low", "high"))
    rng, middle = np.random.default_rng(0x726F6D), (low + high) // 2
    # A pair is repeated for every rank, since one stuck copy may show in only one.
    same = np.arange(node.size) - place % copies[node]
    first, second = rng.integers(low, middle)[same], rng.integers(middle, high)[same]
    return _table(genome, [(DOMAIN, first, second)])
