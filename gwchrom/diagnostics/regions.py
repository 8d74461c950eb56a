"""From the pairs that fail to the smallest nodes of the tree that explain them."""

import numpy as np
import pandas as pd

from gwchrom.diagnostics.pairs import Genome

_EVIDENCE = 3  # pairs that must point at one child before it takes its parent's blame


def unmixed_nodes(genome: Genome, failing: pd.DataFrame) -> list[int]:
    """Rows of the hierarchy, in order, such that every failing pair has an end in one of them."""
    low, high, parent = (genome.nodes[name].to_numpy() for name in ("low", "high", "parent"))
    children: list[list[int]] = [[] for _ in parent]
    for node in np.flatnonzero((parent >= 0) & (high > low)):
        children[parent[node]].append(int(node))
    ends = failing[["first", "second"]].to_numpy()
    own = failing.groupby("node").indices
    covered = np.zeros(genome.chrom_of.size, bool)

    def touching(node: int, pairs: np.ndarray) -> np.ndarray:
        return ((low[node] <= pairs) & (pairs < high[node])).any(axis=1)

    def narrowest(node: int, pairs: np.ndarray) -> int:
        # A domain that is stuck as a rigid body fails only in pairs that leave it.
        suspects = [child for child in children[node] if touching(child, pairs).all()]
        if len(pairs) >= _EVIDENCE and len(suspects) == 1:
            return narrowest(suspects[0], pairs)
        return node

    def explain(node: int) -> None:
        for child in children[node]:
            explain(child)
        pairs = ends[own.get(node, [])]
        pairs = pairs[~covered[pairs].any(axis=1)]
        if node and len(pairs):
            cover(narrowest(node, pairs))
        # Between chromosomes: blame the one in most failing pairs, then the next, and so on.
        while not node and len(pairs) and children[0]:
            worst = max(children[0], key=lambda child: touching(child, pairs).sum())
            hit = touching(worst, pairs)
            if not hit.any():
                break
            cover(narrowest(worst, pairs[hit]))
            pairs = pairs[~hit]

    def cover(node: int) -> None:
        blamed.add(node)
        covered[low[node] : high[node]] = True

    def named(node: int) -> list[int]:
        if node in blamed:
            return [node]
        below = [found for child in children[node] for found in named(child)]
        # A list of most of a node's parts says less than the node's own name.
        mostly = node and len(below) > 1 and covered[low[node] : high[node]].mean() > 0.5
        return [node] if mostly else below

    blamed: set[int] = set()
    explain(0)
    return named(0) or ([0] if len(failing) else [])
