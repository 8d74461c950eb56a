"""A user's own domains: BED intervals, rounded to bins and nested."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gwchrom.contacts import Contacts, Span, find_chromosome, read_bed
from gwchrom.errors import InputError
from gwchrom.hierarchy.tree import Node

logger = logging.getLogger("gwchrom")

MAX_NESTING = 64


class _Interval(NamedTuple):
    start: int  # rows of the bins
    stop: int
    line: int


def read_domains(path: str | Path, contacts: Contacts) -> dict[str, Node]:
    """The tree of each modelled chromosome that the file has intervals in."""
    bed, names = read_bed(path), list(contacts.bins["chrom"].unique())
    found, unknown = {}, []
    for name in bed["chrom"].unique():
        try:
            found[name] = find_chromosome(name, names)
        except InputError as error:
            unknown.append((name, error))
    if not found:
        raise InputError(f"{path}: {unknown[0][1]}")
    by_chromosome = dict(iter(bed.groupby(bed["chrom"].map(found))))
    trees, narrow = {}, 0
    for span in contacts.spans:
        if span.name in by_chromosome:
            intervals = _round_to_bins(by_chromosome[span.name], contacts.bins, span)
            wide = [interval for interval in intervals if interval.stop > interval.start]
            narrow += len(intervals) - len(wide)
            if wide:
                trees[span.name] = _nest(wide, span, path)
    if not trees:
        raise InputError(
            f"No interval of {path} covers a modelled bin. "
            "Check the assembly, the region and the resolution, or leave out --domains."
        )
    if unknown:
        shown = ", ".join(name for name, _ in unknown[:5]) + ", ..." * (len(unknown) > 5)
        logger.warning("%s: skipped chromosomes that the map lacks (%s).", path, shown)
    if narrow:
        logger.warning("%s: skipped intervals narrower than a bin (%d).", path, narrow)
    if missing := len(contacts.spans) - len(trees):
        logger.warning(
            "%s has no domains for %d of %d chromosomes, so theirs are called from the map.",
            path,
            missing,
            len(contacts.spans),
        )
    return trees


def _round_to_bins(bed: pd.DataFrame, bins: pd.DataFrame, span: Span) -> list[_Interval]:
    """The intervals that reach into the span, with each end moved to the nearest edge of a bin."""
    own = bins.iloc[span.start : span.stop]
    starts, ends = own["start"].to_numpy(np.int64), own["end"].to_numpy(np.int64)
    bed = bed[(bed["end"] > starts[0]) & (bed["start"] < ends[-1])]
    rows = span.start + np.searchsorted((starts + ends) / 2, bed[["start", "end"]].to_numpy())
    return [_Interval(*row) for row in np.c_[rows, bed["line"]].tolist()]


def _nest(intervals: list[_Interval], span: Span, path: str | Path) -> Node:
    # The intervals that hold the current one, outermost first, each with its children so far.
    lineage: list[tuple[_Interval, list[Node]]] = [(_Interval(span.start, span.stop, 0), [])]

    def close() -> None:
        node = _tiled(*lineage.pop())
        lineage[-1][1].append(node)

    for interval in sorted(intervals, key=lambda interval: (interval.start, -interval.stop)):
        while interval.start >= lineage[-1][0].stop:
            close()
        parent = lineage[-1][0]
        if interval.stop > parent.stop:
            first, second = sorted((parent.line, interval.line))
            raise InputError(
                f"{path}, lines {first} and {second}: these domains overlap in part. "
                "Make one end where the other starts, or put one inside the other."
            )
        if interval[:2] != parent[:2]:
            lineage.append((interval, []))
        if len(lineage) > MAX_NESTING + 1:
            raise InputError(
                f"{path}, line {interval.line}: domains nest more than {MAX_NESTING} deep. "
                "Keep fewer levels."
            )
    while len(lineage) > 1:
        close()
    return _tiled(*lineage[0])


def _tiled(parent: _Interval, children: list[Node]) -> Node:
    """The stretches between a domain's children become children too."""
    tiles, at = [], parent.start
    for child in children:
        tiles += [Node(at, child.start), child] if child.start > at else [child]
        at = child.stop
    if tiles and at < parent.stop:
        tiles.append(Node(at, parent.stop))
    return Node(parent.start, parent.stop, tuple(tiles))
