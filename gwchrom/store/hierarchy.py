"""The tree of sub-chains as a table, and back."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gwchrom.store.handle import Store

if TYPE_CHECKING:
    import pandas as pd

    from gwchrom.hierarchy.tree import Node


def tree_columns(tree: "Node", bins: "pd.DataFrame") -> dict[str, list[Any]]:
    """The columns of the `hierarchy` table, parents first."""
    chroms, starts, ends = (bins[name].to_numpy() for name in ("chrom", "start", "end"))
    rows, lineage = [], [-1]
    for index, (depth, node) in enumerate(tree.walk()):
        lineage[depth + 1 :] = [index]
        chrom, start, end = str(chroms[node.start]), starts[node.start], ends[node.stop - 1]
        locus = {"chrom": chrom, "start": start, "end": end, "region": f"{chrom}:{start}-{end}"}
        if depth == 0:
            locus = {"chrom": "", "start": 0, "end": 0, "region": "genome"}
        place = {"start_bin": node.start, "stop_bin": node.stop}
        rows.append(locus | place | {"depth": depth, "parent": lineage[depth]})
    return {name: [row[name] for row in rows] for name in rows[0]}


def read_tree(store: Store) -> "Node":
    from gwchrom.hierarchy.tree import Node

    table = store.read_table("hierarchy")
    starts, stops, parents = (table[name].tolist() for name in ("start_bin", "stop_bin", "parent"))
    children: dict[int, list[Node]] = {}
    for index in reversed(range(len(table))):
        node = Node(starts[index], stops[index], tuple(reversed(children.pop(index, []))))
        children.setdefault(parents[index], []).append(node)
    return children[-1][0]


def tree_bed(store: Store) -> Iterator[str]:
    """Lines of BED: chrom, start, end, a name such as `chr2.3.1`, and the depth as the score."""
    names: dict[int, str] = {}
    seen: dict[int, int] = {}
    for node in store.read_table("hierarchy").iloc[1:].itertuples():
        seen[node.parent] = seen.get(node.parent, 0) + 1
        name = node.chrom if node.depth == 1 else f"{names[node.parent]}.{seen[node.parent]}"
        names[node.Index] = name
        yield f"{node.chrom}\t{node.start}\t{node.end}\t{name}\t{node.depth}\n"
