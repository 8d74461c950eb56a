"""Pairs of nodes laid along diagonals, so that a slot's lanes are adjacent nodes at both ends.

`place` gives each node of the genome its column among a piece's compact nodes.
"""

from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.model import _kernels
from gwchrom.model.genome import TRANS, Model
from gwchrom.model.weights import Law, Weights

REPULSION = 0.1  # the cost of two beads or blocks on the same spot
EXCLUSION2 = 0.5  # its squared range, in squared distances between neighbouring blocks


class Fans(NamedTuple):
    """See `_kernels.Terms`."""

    fans: np.ndarray
    lengths: np.ndarray
    slots: np.ndarray
    lanes: np.ndarray
    sums: int


def lay_bonds(model: Model, pairs: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bonds among these pairs, and their springs."""
    pairs = pairs[model.spring[pairs] > 0]
    one, other = place[model.first[pairs]], place[model.second[pairs]]
    lane = one % LANES
    member, bond = _groups(one - lane, other - one)
    springs = np.zeros((len(member), LANES), np.float32)
    springs[bond, lane] = model.spring[pairs]
    return np.c_[one - lane, other - lane][member], springs


def lay_fans(
    model: Model, weights: Weights, pairs: np.ndarray, place: np.ndarray, moves: np.ndarray
) -> Fans:
    """The counts and the exclusion of these pairs. `moves` marks the compact blocks that move."""
    one, other = place[model.first[pairs]], place[model.second[pairs]]
    flipped, (role, cell) = one > other, np.zeros((2, len(pairs)), np.int64)
    summed = (model.stratum[pairs] == TRANS) & (model.exposure[pairs] > 0) & model.copy.any()
    if summed.any():
        ends = (one[summed], other[summed], model.observation[pairs[summed]])
        flipped[summed], role[summed], cell[summed] = _sums(*ends, moves)
    one, offset = np.where(flipped, other, one), np.where(flipped, one - other, other - one)
    lane, level, apart = one % LANES, model.level[pairs], model.separation[pairs]
    first, cell = one - lane, cell - lane * summed
    # Diagonals a whole vector apart come one after another, since their stores do not overlap.
    member, slot = _groups(first, level, role, offset % LANES, offset // LANES, cell, apart)
    first, offset, level, role, cell = (a[member] for a in (first, offset, level, role, cell))
    starts = _groups(first, level, role)[0]
    fans = np.c_[first[starts], starts, np.r_[starts, len(member)][1:], role[starts]]
    slots = np.c_[first + offset, first + offset + 3 * len(moves) * (offset % 2), cell]
    law = weights.law(model, pairs)
    lengths = np.c_[law.core2[member], law.core2[member] + EXCLUSION2 * model.typical2[level]]
    lanes = np.zeros((len(member), _kernels.LANE_ROWS, LANES), np.float32)
    lanes[:, _kernels.RATIO] = _kernels.NO_RATIO
    lanes[slot, :, lane] = _lanes(model, weights, pairs, law)
    sums = int(cell.max() // LANES + 2) * LANES if summed.any() else 0
    return Fans(
        fans.astype(np.uint32), lengths.astype(np.float32), slots.astype(np.uint32), lanes, sums
    )


def _sums(
    one: np.ndarray, other: np.ndarray, observation: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs that share counts: whether to swap their ends, their roles, and their sums' places.

    The lowest pair of a count pays for it. The others run the same way, and add to the sum that its
    diagonal and first node name, so that adjacent lanes have adjacent sums.
    """
    low, offset = np.minimum(one, other), np.abs(one - other)
    order = np.lexsort((offset, low, observation))
    lowest = order[np.searchsorted(observation[order], observation)]
    role = np.where(moves[one] | moves[other], _kernels.JOINS, _kernels.STILL)
    role[lowest] = _kernels.PAYS
    diagonal, node = _groups(offset[lowest])[1], _groups(low[lowest])[1]
    return (one > other)[lowest], role, LANES + diagonal * (node.max() + 1) + node


def _groups(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows of integers into groups of equals: one row of each group, and each row's group."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        low = int(column.min(initial=0))
        span = int(column.max(initial=0)) - low + 1
        if size * span >= 2**63:
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key, size = key * span + (column - low), size * span
    return np.unique(key, return_index=True, return_inverse=True)[1:]


def _lanes(model: Model, weights: Weights, pairs: np.ndarray, law: Law) -> np.ndarray:
    """(pair, LANE_ROWS).

    Between chromosomes, each pair of copies gives a part of the mean. Within one, each copy gives
    the whole mean, and answers for a part of the log-likelihood.
    """
    stratum, bound, ways = model.stratum[pairs], law.exposure > 0, model.ways[pairs]
    if weights.hold_out:
        bound &= ~model.is_held_out[pairs]
    exposure = law.exposure / np.where(stratum == TRANS, ways, 1)
    power = bound * model.alpha / np.where(stratum == TRANS, 1, ways)
    repulsion = 4 * REPULSION / (EXCLUSION2 * model.typical2) ** 2
    rows = np.empty((_kernels.LANE_ROWS, len(pairs)), np.float32)
    rows[_kernels.COUNT], rows[_kernels.EXPOSURE] = model.count[pairs] * power, exposure * power
    rows[_kernels.RATIO] = np.where(bound, exposure / law.dispersion, _kernels.NO_RATIO)
    rows[_kernels.REPULSION] = repulsion[model.level[pairs]] * (model.separation[pairs] != 1)
    return rows.T
