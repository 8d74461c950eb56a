"""ChromStruct's model: blocks on the diagonal, summed and split again until one is left."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.hierarchy.tree import Node

MOST_BEADS = 5000
_WINDOW, _SMOOTHING, _FEWEST_BLOCKS = 7, 3, 7  # the window is also the shortest block
_LONGEST_BLOCK = 300  # a cycle of annealing is cubic in this
_FIBRE_NM, _FIBRE_BP = 30.0, 3000  # a fibre is a string of units of this width and content


@dataclass(frozen=True)
class BlockModel:
    """Blocks are numbered level by level, so the last is the whole chain."""

    blocks: np.ndarray  # (block, 3): its level, and its half-open range of that level's beads
    counts: np.ndarray  # each block's square matrix in turn, flattened
    radius: np.ndarray  # nm, per bin of the span
    widest: float  # the diameter of a bin with no contacts of its own
    modelled: np.ndarray  # the bins that are not masked

    def counts_of(self, block: int) -> np.ndarray:
        sizes = np.diff(self.blocks[:, 1:]).ravel()
        start, size = (sizes[:block] ** 2).sum(), sizes[block]
        return self.counts[start : start + size**2].reshape(size, size)

    def children(self, block: int) -> range:
        """The blocks that are its beads; none at the first level."""
        level, start, stop = self.blocks[block]
        first = np.searchsorted(self.blocks[:, 0], level - 1)
        return range(first + start, first + stop) if level else range(0)

    def node(self, block: int, shift: int) -> Node:
        parts = tuple(self.node(child, shift) for child in self.children(block))
        if parts:
            return Node(parts[0].start, parts[-1].stop, parts)
        return Node(*(self.blocks[block, 1:] + shift).tolist())


def boundaries(counts: np.ndarray) -> list[int]:
    """Edges of blocks: minima of the contacts in a triangle that slides down the diagonal."""
    size = len(counts)
    windows = (counts[i : i + _WINDOW, i : i + _WINDOW] for i in range(size - _WINDOW))
    inside = np.array([np.triu(window, 1).sum(dtype=float) for window in windows])
    smooth = [inside[i : i + _SMOOTHING].sum() for i in range(len(inside) - _SMOOTHING)]
    edges = [0]
    for i in range(_WINDOW, len(smooth) - 1):
        if smooth[i] <= min(smooth[i - 1], smooth[i + 1]):
            if i - edges[-1] >= _WINDOW:
                edges.append(i)
            elif smooth[i] < smooth[edges[-1]]:
                edges[-1] = i
    return [*edges, size] if len(edges) >= _FEWEST_BLOCKS else [0, size]


def diameters(width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bin's least and greatest diameter in nm: its fibre packed in a cube, and bent into a ring.

    Below 38 kb the ring would be the smaller, so there every bin has the size of the cube.
    """
    units = width / _FIBRE_BP
    least = _FIBRE_NM * np.sqrt(3) * np.cbrt(units)
    return least, np.maximum(_FIBRE_NM * units / np.pi, least)


def build_model(contacts: Contacts) -> BlockModel:
    span, *others = contacts.spans
    if others or span.stop - span.start > MOST_BEADS:
        raise InputError(
            f"--preset chromstruct models one chromosome of at most {MOST_BEADS:,} bins, and "
            f"{contacts.uri} gives {sum(s.stop - s.start for s in contacts.spans):,} bins on "
            f"{len(contacts.spans)}. Choose a --region, or a coarser --resolution."
        )
    rows = np.arange(span.start, span.stop)
    bins, counts = contacts.bins.iloc[rows], contacts.matrix(rows)
    blocks, squares, level = [], [], 0
    while True:
        edges = boundaries(counts)
        if np.diff(edges).max() > _LONGEST_BLOCK:
            raise InputError(
                f"{contacts.uri} has a block of {np.diff(edges).max():,} beads with no boundary, "
                f"and the limit is {_LONGEST_BLOCK}. Choose a coarser --resolution."
            )
        blocks += [(level, *ends) for ends in pairwise(edges)]
        squares += [counts[start:stop, start:stop].ravel() for start, stop in pairwise(edges)]
        if len(edges) == 2:
            break
        counts = np.add.reduceat(np.add.reduceat(counts, edges[:-1]), edges[:-1], axis=1)
        level += 1
    own = bins["diagonal"].to_numpy(float)
    packing = own / own.max() if own.any() else 0.5
    least, greatest = diameters((bins["end"] - bins["start"]).to_numpy())
    radius, modelled = (greatest - (greatest - least) * packing) / 2, np.flatnonzero(bins["bias"])
    return BlockModel(
        np.array(blocks), np.concatenate(squares), radius, float(greatest.max()), modelled
    )
