"""The part of the density that one move needs, packed for the kernels.

A piece has a compact copy of the nodes that it moves or looks at. Genome, chromosome and domain
pieces differ only in which beads move and which pairs they are given.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.hierarchy.pyramid import PADDING
from gwchrom.model import _kernels
from gwchrom.model._kernels import Pieces
from gwchrom.model.genome import Model
from gwchrom.model.weights import Weights

_REPULSION = 0.1  # the cost of two beads or blocks on the same spot
_EXCLUSION2 = 0.5  # its squared range, in squared distances between neighbouring blocks
_TILE = 64  # vectors of nodes whose slots run together, and stay in the first-level cache
_NONE = np.empty(0, np.int64)

Beads = tuple[int, int, int]  # chromosome, first bead, stop bead


class Piece(NamedTuple):
    nodes: np.ndarray  # per compact node, the genome's node; 0, which is padding, for none
    share: np.ndarray
    lean: np.ndarray
    level: np.ndarray
    merges: np.ndarray
    slots: np.ndarray
    lanes: np.ndarray
    lengths: np.ndarray
    confined: np.ndarray


def pack(model: Model, pieces: Sequence[Piece], origin: int = 0) -> Pieces:
    """Join pieces, for an array of positions that starts at the genome's node `origin`."""
    sizes = [[len(p.nodes), len(p.merges), len(p.slots), len(p.confined)] for p in pieces]
    joined = Piece(*map(np.concatenate, zip(*pieces, strict=True)))
    nodes = np.maximum(joined.nodes - origin, 0).astype(np.int32)
    return Pieces(np.cumsum([[0, 0, 0, 0], *sizes], axis=0), nodes, *joined[1:], model.alpha)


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
    pairs = np.r_[model.own_pairs(chrom), model.trans_pairs if coupled else _NONE]
    pairs = pairs[moves[model.first[pairs]] | moves[model.second[pairs]]]
    blocks = model.layout.blocks[chrom] if coupled else _NONE
    piece = _piece(model, weights, pairs, [beads], blocks[moves[blocks]])
    # A hat moves the beads less than one reach from its own, as far as the chromosome goes.
    first, last = model.layout.beads(chrom)
    centre, reach = low[piece.nodes], _reach(piece)
    inside = (np.maximum(centre - reach + 1, first) >= start) & (
        np.minimum(centre + reach, last) <= stop
    )
    return _allow(piece, inside & (reach < last - first))  # the top hat would only shift it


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
    pairs, layout = model.trans_pairs, model.layout
    if chrom is None:
        return _piece(model, weights, pairs, [], np.concatenate(layout.blocks))
    blocks = layout.blocks[chrom]
    pairs = pairs[np.isin(model.first[pairs], blocks) | np.isin(model.second[pairs], blocks)]
    return _piece(model, weights, pairs, [], blocks)


def _piece(
    model: Model, weights: Weights, pairs: np.ndarray, moving: list[Beads], confined: np.ndarray
) -> Piece:
    layout = model.layout
    level, _, high = layout.extent
    merges = np.concatenate([np.empty((0, 2), int), *(layout.merges(*beads) for beads in moving)])
    lane = np.arange(LANES)
    parents = (merges[:, 1, None] + lane).ravel()

    # The compact order: whole vectors of the moving pyramids, or else the confined blocks; then,
    # one by one, the nodes of other chromosomes.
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
    lead = np.flatnonzero(near)
    order = np.r_[np.zeros(PADDING, int), lead, np.flatnonzero(seen & ~near)]
    nodes = np.r_[order, np.zeros(-len(order) % LANES + PADDING, int)]
    place = np.zeros(layout.size, np.int32)
    place[order[PADDING:]] = np.arange(PADDING, len(order))

    # The last node of a level, and one whose neighbour is not merged here, lean on nothing.
    merged = np.zeros(layout.size + 1, bool)
    merged[parents] = True
    lean = 0.5 * (merged[nodes] & merged[nodes + 1] & (high[nodes + 1] > high[nodes]))
    movable = merged[nodes]
    for _, start, stop in moving:
        movable |= (nodes >= start) & (nodes < stop)
    slots, lanes, lengths = _slots(model, weights, pairs, place[first], place[second])
    return Piece(
        nodes=nodes.astype(np.int32),
        share=model.share[nodes],
        lean=lean.astype(np.float32),
        level=np.where(movable & (high[nodes] > 0), level[nodes], -1),
        merges=place[merges],
        slots=slots,
        lanes=lanes,
        lengths=lengths,
        confined=place[confined],
    )


def _slots(
    model: Model, weights: Weights, pairs: np.ndarray, one: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay pairs along diagonals, so that a slot's lanes are adjacent nodes at both ends."""
    vector, lane = np.divmod(np.minimum(one, other).astype(np.int64), LANES)
    offset, level = np.abs(one - other).astype(np.int64), model.level[pairs].astype(np.int64)
    key = np.ravel_multi_index(
        (vector // _TILE, offset, vector % _TILE, level), (1 << 20, 1 << 26, _TILE, 32)
    )
    _, member, slot = np.unique(key, return_index=True, return_inverse=True)

    exposure = weights.exposure(model, pairs)
    bound = exposure > 0
    if weights.hold_out:
        bound &= ~np.isin(pairs, model.held_out, kind="table" if len(pairs) else None)
    dispersion = np.array(weights.dispersion, np.float32)[model.stratum[pairs]]
    lanes = np.zeros((len(member), _kernels.LANE_ROWS, LANES), np.float32)
    lanes[:, _kernels.RATIO] = 1
    lanes[slot, _kernels.COUNT, lane] = model.count[pairs] * bound
    lanes[slot, _kernels.DISPERSION, lane] = dispersion * bound
    lanes[slot, _kernels.RATIO, lane] = dispersion / np.where(bound, exposure, dispersion)
    lanes[slot, _kernels.SPRING, lane] = model.spring[pairs]
    lanes[slot, _kernels.REPULSION, lane] = _REPULSION * (model.separation[pairs] != 1)
    start = vector[member] * LANES
    lengths = np.c_[model.core2, 1 / (_EXCLUSION2 * model.typical2)][level[member]]
    return np.c_[start, start + offset[member]].astype(np.int32), lanes, lengths.astype(np.float32)
