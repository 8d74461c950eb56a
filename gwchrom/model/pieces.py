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
from gwchrom.model.genome import TRANS, Model
from gwchrom.model.weights import Weights

_REPULSION = 0.1  # the cost of two beads or blocks on the same spot
_EXCLUSION2 = 0.5  # its squared range, in squared distances between neighbouring blocks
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
    felt: int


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
    pairs = model.trans_pairs
    felt = moves[model.first[pairs]] | moves[model.second[pairs]]
    summed_with = np.isin(model.observation[pairs], model.observation[pairs[felt]])
    return pairs[felt | (summed_with & (model.exposure[pairs] > 0))]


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
    fans, lengths, slots, lanes, sums = _fans(model, weights, pairs, place, len(nodes), confined)
    bonds, springs = _bonds(model, pairs[model.spring[pairs] > 0], place)
    return Piece(
        nodes=nodes.astype(np.int32),
        share=model.share[nodes],
        lean=lean.astype(np.float32),
        level=np.where(movable & (high[nodes] > 0), level[nodes], -1),
        merges=place[merges],
        fans=fans,
        lengths=lengths,
        slots=slots,
        lanes=lanes,
        bonds=bonds,
        springs=springs,
        confined=place[confined].astype(np.uint32),
        sums=sums,
        felt=int(np.flatnonzero(seen[parents]).max(initial=-1) // LANES + 1),
    )


def _groups(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows of integers into groups of equals: one row of each group, and each row's group."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        low = int(column.min(initial=0))
        key = key * (int(column.max(initial=0)) - low + 1) + (column - low)
    return np.unique(key, return_index=True, return_inverse=True)[1:]


def _bonds(model: Model, pairs: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    one, other = place[model.first[pairs]], place[model.second[pairs]]
    lane = one % LANES
    member, bond = _groups(one - lane, other - one)
    springs = np.zeros((len(member), LANES), np.float32)
    springs[bond, lane] = model.spring[pairs]
    return np.c_[one - lane, other - lane][member], springs


def _ends(
    model: Model, pairs: np.ndarray, place: np.ndarray, flipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    first, second = place[model.first[pairs]], place[model.second[pairs]]
    return np.where(flipped, second, first), np.where(flipped, first, second)


def _fans(
    model: Model,
    weights: Weights,
    pairs: np.ndarray,
    place: np.ndarray,
    size: int,
    confined: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Lay pairs along diagonals, so that a slot's lanes are adjacent nodes at both ends."""
    summed = (model.stratum[pairs] == TRANS) & (model.exposure[pairs] > 0) & model.copy.any()
    flipped = place[model.first[pairs]] > place[model.second[pairs]]
    cell, role = np.zeros((2, len(pairs)), np.int64)
    if summed.any():
        # The pairs of one count all run the way of the one that starts lowest, whose diagonal and
        # node name their sum.
        one, other = _ends(model, pairs[summed], place, flipped[summed])
        count = _groups(model.observation[pairs[summed]])[1]
        order = np.lexsort((other, one, count))
        lowest = order[np.searchsorted(count[order], count)]
        flipped[summed] = flipped[summed][lowest]
        diagonal, node = (_groups(column[lowest])[1] for column in (other - one, one))
        cell[summed] = LANES + diagonal * (node.max() + 1) + node
        moves = np.isin(one, place[confined]) | np.isin(other, place[confined])
        role[summed] = np.select(
            [lowest == np.arange(len(one)), moves], [_kernels.PAYS, _kernels.JOINS], _kernels.STILL
        )
    one, other = _ends(model, pairs, place, flipped)
    lane, offset, level = one % LANES, other - one, model.level[pairs]
    cell -= lane * summed
    # Diagonals a whole vector apart come one after another, since their stores do not overlap.
    fan = (one // LANES, level, role)
    member, slot = _groups(*fan, offset % LANES, offset // LANES, cell)
    starts = _groups(*(column[member] for column in fan))[0]
    first, offset, level, heads = (
        (one - lane)[member],
        offset[member],
        level[member],
        member[starts],
    )
    fans = np.c_[first[starts], starts, np.r_[starts, len(member)][1:], role[heads]]
    slots = np.c_[first + offset, first + offset + 3 * size * (offset % 2), cell[member]]
    reach2 = model.core2 + _EXCLUSION2 * model.typical2
    lanes = np.zeros((len(member), _kernels.LANE_ROWS, LANES), np.float32)
    lanes[:, _kernels.RATIO] = _kernels.NO_RATIO
    lanes[slot, :, lane] = _lanes(model, weights, pairs)
    return (
        fans.astype(np.uint32),
        np.c_[model.core2, reach2][level[starts]].astype(np.float32),
        slots.astype(np.uint32),
        lanes,
        int(cell.max() // LANES + 2) * LANES if summed.any() else 0,
    )


def _lanes(model: Model, weights: Weights, pairs: np.ndarray) -> np.ndarray:
    """(pair, LANE_ROWS).

    Between chromosomes, each pair of copies gives a part of the mean. Within one, each copy gives
    the whole mean, and answers for a part of the log-likelihood.
    """
    exposure, stratum = weights.exposure(model, pairs), model.stratum[pairs]
    bound = exposure > 0
    if weights.hold_out:
        bound &= ~model.is_held_out[pairs]
    dispersion, ways = np.array(weights.dispersion, np.float32)[stratum], model.ways[pairs]
    exposure = exposure / np.where(stratum == TRANS, ways, 1)
    power = bound * model.alpha / np.where(stratum == TRANS, 1, ways)
    repulsion = 4 * _REPULSION / (_EXCLUSION2 * model.typical2) ** 2
    rows = np.empty((_kernels.LANE_ROWS, len(pairs)), np.float32)
    rows[_kernels.COUNT], rows[_kernels.EXPOSURE] = model.count[pairs] * power, exposure * power
    rows[_kernels.RATIO] = np.where(bound, exposure / dispersion, _kernels.NO_RATIO)
    rows[_kernels.REPULSION] = repulsion[model.level[pairs]] * (model.separation[pairs] != 1)
    return rows.T
