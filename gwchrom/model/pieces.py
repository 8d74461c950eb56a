"""The part of the density that one move needs, packed for the kernels.

A piece has a compact copy of the nodes that it moves or looks at. Genome, chromosome and domain
pieces differ only in which beads move and which pairs they are given.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.hierarchy.pyramid import PADDING
from gwchrom.model._kernels import Pieces
from gwchrom.model.genome import Model
from gwchrom.model.slots import lay_bonds, lay_fans
from gwchrom.model.weights import Weights

_NONE = np.empty(0, np.int64)

Beads = tuple[int, int, int]  # chromosome, first bead, stop bead


class Piece(NamedTuple):
    nodes: np.ndarray  # per compact node, the genome's node; 0, which is padding, for none
    share: np.ndarray
    lean: np.ndarray
    level: np.ndarray
    merges: np.ndarray
    fans: np.ndarray
    lengths: np.ndarray
    slots: np.ndarray
    lanes: np.ndarray
    bonds: np.ndarray
    springs: np.ndarray
    confined: np.ndarray
    sums: int  # how much room the summed mean counts need
    felt: int  # see `Terms`


def pack(model: Model, pieces: Sequence[Piece], origin: int = 0) -> Pieces:
    """Join pieces, for an array of positions that starts at the genome's node `origin`."""
    sizes = [
        [*map(len, (p.nodes, p.merges, p.fans, p.slots, p.bonds, p.confined)), p.sums, p.felt]
        for p in pieces
    ]
    nodes, *others = map(np.concatenate, zip(*(piece[:-2] for piece in pieces), strict=True))
    nodes = np.maximum(nodes - origin, 0).astype(np.uint32)
    packed = Pieces._make([np.cumsum([[0] * 8, *sizes], axis=0), nodes, *others, model.alpha])
    return packed._replace(lanes=_aligned(packed.lanes))


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy in which no vector straddles two cache lines."""
    room = np.empty(array.size + LANES, array.dtype)
    start = -room.ctypes.data // array.itemsize % LANES
    room[start : start + array.size] = array.ravel()
    return room[start : start + array.size].reshape(array.shape)


def whole(model: Model, chrom: int) -> Beads:
    return chrom, *model.layout.beads(chrom)


def free_piece(model: Model, weights: Weights, beads: Beads) -> Piece:
    """A sub-chain under its own terms alone, which rigid motions leave unchanged."""
    chrom, start, stop = beads
    _, low, high = model.layout.extent
    pairs = model.own_pairs(chrom)
    for ends in (model.first, model.second):
        pairs = pairs[(low[ends[pairs]] >= start) & (high[ends[pairs]] <= stop)]
    piece = _piece(model, weights, pairs, [beads], _NONE)
    centre, reach = low[piece.nodes], _reach(piece)
    return _allow(piece, (centre >= start) & (centre < stop) & (reach < stop - start))


def held_piece(model: Model, weights: Weights, beads: Beads, *, coupled: bool) -> Piece:
    """A sub-chain under every term that it feels while the rest stays put.

    Without `coupled`, the rest is only its own chromosome.
    """
    chrom, start, stop = beads
    _, low, high = model.layout.extent
    moves = (high > start) & (low < stop)
    pairs = model.own_pairs(chrom)
    pairs = pairs[moves[model.first[pairs]] | moves[model.second[pairs]]]
    pairs = np.r_[pairs, _couplings(model, moves) if coupled else _NONE]
    blocks = model.layout.blocks[chrom] if coupled else _NONE
    piece = _piece(model, weights, pairs, [beads], blocks[moves[blocks]])
    # A hat moves the beads less than one reach from its own, as far as the chromosome goes.
    first, last = model.layout.beads(chrom)
    centre, reach = low[piece.nodes], _reach(piece)
    inside = (np.maximum(centre - reach + 1, first) >= start) & (
        np.minimum(centre + reach, last) <= stop
    )
    return _allow(piece, inside & (reach < last - first))  # the top hat would only shift it


def _couplings(model: Model, moves: np.ndarray) -> np.ndarray:
    """The pairs between chromosomes that have a moving node, or are summed with one that has."""
    pairs = slice(*model.pair_starts[-2:])
    felt, observation = (
        moves[model.first[pairs]] | moves[model.second[pairs]],
        model.observation[pairs],
    )
    if model.repeats.size:
        felt |= np.isin(observation, observation[felt]) & (model.exposure[pairs] > 0)
    return pairs.start + np.flatnonzero(felt)


def _reach(piece: Piece) -> np.ndarray:
    return 1 << np.maximum(piece.level, 0)


def _allow(piece: Piece, hats: np.ndarray) -> Piece:
    return piece._replace(level=np.where(hats, piece.level, -1))


def genome_piece(model: Model, weights: Weights) -> Piece:
    """The whole density, undecomposed."""
    moving = [whole(model, chrom) for chrom in model.chromosomes]
    blocks = np.concatenate(model.layout.blocks)
    return _piece(model, weights, np.arange(len(model.first)), moving, blocks)


def coupling_piece(model: Model, weights: Weights, chrom: int | None = None) -> Piece:
    """The terms between chromosomes and the nucleus: all, or those that one chromosome feels."""
    layout = model.layout
    if chrom is None:
        return _piece(model, weights, model.trans_pairs, [], np.concatenate(layout.blocks))
    blocks = layout.blocks[chrom]
    return _piece(model, weights, _couplings(model, layout.owner == chrom), [], blocks)


def _piece(
    model: Model, weights: Weights, pairs: np.ndarray, moving: list[Beads], confined: np.ndarray
) -> Piece:
    layout = model.layout
    level, _, high = layout.extent
    merges = np.concatenate([np.empty((0, 2), int), *(layout.merges(*beads) for beads in moving)])
    lane = np.arange(LANES)
    parents = (merges[:, 1, None] + lane).ravel()

    # The compact order: whole vectors of the moving pyramids, or else the confined blocks; then,
    # one by one, the nodes of other chromosomes. First copies go before second copies, so that
    # neighbouring lanes add to neighbouring sums.
    first, second = model.first[pairs], model.second[pairs]
    seen = np.zeros(layout.size, bool)
    seen[first] = seen[second] = seen[confined] = True
    near = np.zeros(layout.size, bool)
    for chrom, start, stop in moving:
        own = slice(*layout.starts[chrom : chrom + 2])
        near[own] = seen[own]
        near[start - 1 : stop + 1] = True
    near[parents] = near[merges[:, 0]] = near[merges[:, 0] + LANES] = True
    near = near.reshape(-1, LANES).any(axis=1).repeat(LANES)
    near[confined] = True
    groups = [np.flatnonzero(chosen) for chosen in (near, seen & ~near)]
    groups = [g[np.argsort(model.copy[layout.owner[g]], kind="stable")] for g in groups]
    order = np.concatenate([np.zeros(PADDING, int), *groups])
    nodes = np.r_[order, np.zeros(-len(order) % LANES + PADDING, int)]
    place = np.zeros(layout.size, np.int64)
    place[order[PADDING:]] = np.arange(PADDING, len(order))

    # The last node of a level, and one whose neighbour is not merged here, lean on nothing.
    merged = np.zeros(layout.size + 1, bool)
    merged[parents] = True
    lean = 0.5 * (merged[nodes] & merged[nodes + 1] & (high[nodes + 1] > high[nodes]))
    movable = merged[nodes]
    for _, start, stop in moving:
        movable |= (nodes >= start) & (nodes < stop)
    moves = np.zeros(len(nodes), bool)
    moves[place[confined]] = True  # a piece confines just those blocks that it moves
    bonds, springs = lay_bonds(model, pairs, place)
    return Piece(
        nodes=nodes.astype(np.int32),
        share=model.share[nodes],
        lean=lean.astype(np.float32),
        level=np.where(movable & (high[nodes] > 0), level[nodes], -1),
        merges=place[merges],
        **lay_fans(model, weights, pairs, place, moves)._asdict(),
        bonds=bonds,
        springs=springs,
        confined=place[confined].astype(np.uint32),
        felt=int(np.flatnonzero(seen[parents]).max(initial=-1) // LANES + 1),
    )
