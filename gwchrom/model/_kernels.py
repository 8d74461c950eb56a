"""The potential (minus the log density) and its gradient.

Positions are float32 `(3, nodes)`. Gradients are worked out in `(6, nodes)`: slots take turns at
rows 0-2 and 3-5, because a load that overlaps a recent store would stall the processor.

The gradient only steers proposals, so it may round coarsely. The energy, which decides, may not.
"""

from typing import Any, NamedTuple

import numpy as np

from gwchrom._jit import borrowing, inlined, kernel
from gwchrom._simd import (
    LANES,
    add_to,
    evens,
    exp,
    load,
    log,
    log1p,
    maximum,
    odds,
    rough_reciprocal,
    rough_rsqrt,
    splat,
    sqrt,
    store,
    total,
    zip_high,
    zip_low,
)

# The rows of `Terms.lanes`: alpha c, alpha E, E / k and the strength of exclusion, for a negative
# binomial count c of dispersion k and mean E (d² + core²)^(-alpha / 2). With q = k / mean, it costs
# (c + k) log(1 + q) - k log q. Overlap costs REPULSION (range² - d²)² / 4.
COUNT, EXPOSURE, RATIO, REPULSION = range(4)
LANE_ROWS = 4
NO_RATIO = 1e-18  # of a lane without a count, whose first two rows are 0
# The columns of `Terms.fans`: its first nodes, its range of slots, and the role of its pairs.
FIRST, START, STOP, ROLE = range(4)
# A pair explains its count ALONE, or adds to a sum of mean counts. One pair of each sum PAYS the
# count's cost. Of the others, some JOIN in feeling its force, and the rest are STILL in this piece.
ALONE, PAYS, JOINS, STILL = range(4)
# The columns of `Terms.slots`: its second nodes, their place in the gradient, and that of its sums.
SECOND, PUSHED, SUM = range(3)
WALL = 20.0  # the nucleus costs WALL (r² - 1)² beyond its radius, which is the unit of length
_RUN = 16  # slots whose energies are summed in float32
_SPARE = 2 * _RUN * LANES  # the start of `Terms.scratch`, where a run waits for its logarithms


class Terms(NamedTuple):
    """A potential as lists of vector operations.

    A slot pairs LANES nodes with LANES others. A fan is the slots that have the same first nodes.
    """

    merges: np.ndarray  # (merge, 2): 2 LANES children and their LANES parents, from the beads up
    share: np.ndarray  # per node, its part of its parent's mass
    fans: np.ndarray
    lengths: np.ndarray  # (slot, 2): core², and core² + (range of exclusion)²
    slots: np.ndarray
    lanes: np.ndarray  # (slot, LANE_ROWS, LANES)
    bonds: np.ndarray  # (bond, 2): where its LANES first and second nodes start
    springs: np.ndarray  # (bond, LANES)
    confined: np.ndarray  # the nodes that feel the nucleus
    scratch: np.ndarray  # ends with the sums of mean / k
    felt: int  # the merges after this many make centroids that no term uses
    alpha: float


class Pieces(NamedTuple):
    """Several potentials, each on its own compact nodes, joined end to end."""

    bounds: np.ndarray  # (piece + 1, 8): running totals of the sizes that `pieces.pack` lists
    nodes: np.ndarray  # per compact node, its column in the array of positions
    share: np.ndarray
    lean: np.ndarray  # see `samplers._hmc.Metric`
    level: np.ndarray  # per compact node; -1 if its hat may not move
    merges: np.ndarray
    fans: np.ndarray
    lengths: np.ndarray
    slots: np.ndarray
    lanes: np.ndarray
    bonds: np.ndarray
    springs: np.ndarray
    confined: np.ndarray
    alpha: float


@kernel
def unpack(pieces: Pieces, piece: int, positions: np.ndarray) -> tuple[Terms, np.ndarray]:
    """One piece's terms, and a compact copy of its positions."""
    low, high = pieces.bounds[piece], pieces.bounds[piece + 1]
    nodes = pieces.nodes[low[0] : high[0]]
    xyz = np.empty((3, len(nodes)), np.float32)
    for node in range(len(nodes)):
        for axis in range(3):
            xyz[axis, node] = positions[axis, nodes[node]]
    terms = Terms(
        pieces.merges[low[1] : high[1]],
        pieces.share[low[0] : high[0]],
        pieces.fans[low[2] : high[2]],
        pieces.lengths[low[3] : high[3]],
        pieces.slots[low[3] : high[3]],
        pieces.lanes[low[3] : high[3]],
        pieces.bonds[low[4] : high[4]],
        pieces.springs[low[4] : high[4]],
        pieces.confined[low[5] : high[5]],
        np.empty(_SPARE + high[6] - low[6], np.float32),
        high[7] - low[7],
        pieces.alpha,
    )
    return terms, xyz


@inlined
def _points(xyz: np.ndarray, node: int) -> tuple[Any, Any, Any]:
    n = xyz.shape[1]
    return load(xyz, node), load(xyz, n + node), load(xyz, 2 * n + node)


@inlined
def _apart(one: tuple[Any, ...], other: tuple[Any, ...], core2: Any) -> tuple[Any, Any, Any, Any]:
    dx, dy, dz = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    return dx, dy, dz, core2 + dx * dx + dy * dy + dz * dz


@inlined
def _of_slot(terms: Terms, slot: int, first: tuple[Any, ...], xyz: np.ndarray) -> tuple[Any, ...]:
    return _apart(first, _points(xyz, terms.slots[slot, SECOND]), splat(terms.lengths[slot, 0]))


@inlined
def _overlap(terms: Terms, slot: int, square: Any) -> Any:
    return maximum(terms.lengths[slot, 1] - square, 0)


@inlined
def _push(grad: np.ndarray, at: int, pull: Any, dx: Any, dy: Any, dz: Any) -> None:
    n = grad.shape[1]
    store(grad, at, load(grad, at) - pull * dx)
    store(grad, n + at, load(grad, n + at) - pull * dy)
    store(grad, 2 * n + at, load(grad, 2 * n + at) - pull * dz)


@inlined
def _row(lanes: np.ndarray, slot: int, row: int) -> Any:
    return load(lanes, (slot * LANE_ROWS + row) * LANES)


@inlined
def _rarity(square: Any, alpha: float) -> Any:
    """square^(alpha / 2): how much rarer contacts are than at unit distance."""
    if alpha == 2:
        return square
    if alpha == 3:
        return square * sqrt(square)
    if alpha == 4:
        return square * square
    return exp(log(square) * (0.5 * alpha))


@inlined
def _factors(square: Any, alpha: float) -> tuple[Any, Any]:
    """Roughly square / rarity and 1 / square, whose product is the contact."""
    if alpha == 3:
        root = rough_rsqrt(square)
        return root, root * root
    if alpha == 4:
        inverse = rough_reciprocal(square)
        return inverse, inverse
    return square * rough_reciprocal(_rarity(square, alpha)), rough_reciprocal(square)


@inlined
def _sum_means(terms: Terms, xyz: np.ndarray, alpha: float, rough: bool) -> None:
    """Add up mean / k over the pairs that explain one count together."""
    fans, slots, lanes, sums = terms.fans, terms.slots, terms.lanes, terms.scratch
    if len(sums) == _SPARE:
        return
    for at in range(_SPARE, len(sums), LANES):
        store(sums, at, splat(NO_RATIO))
    for fan in range(len(fans)):
        if fans[fan, ROLE] != ALONE:
            first = _points(xyz, fans[fan, FIRST])
            for slot in range(fans[fan, START], fans[fan, STOP]):
                square = _of_slot(terms, slot, first, xyz)[3]
                if rough:
                    fall, inverse = _factors(square, alpha)
                    part = _row(lanes, slot, RATIO) * fall * inverse
                else:
                    part = _row(lanes, slot, RATIO) / _rarity(square, alpha)
                add_to(sums, _SPARE + slots[slot, SUM], part)


@inlined
def _sum_of(terms: Terms, slot: int) -> Any:
    return load(terms.scratch, _SPARE + terms.slots[slot, SUM])


@inlined
def _fan_forces(
    terms: Terms, fan: int, xyz: np.ndarray, grad: np.ndarray, alpha: float, summed: bool
) -> None:
    fans, slots, lanes = terms.fans, terms.slots, terms.lanes
    first, fx, fy, fz = _points(xyz, fans[fan, FIRST]), splat(0), splat(0), splat(0)
    for slot in range(fans[fan, START], fans[fan, STOP]):
        dx, dy, dz, square = _of_slot(terms, slot, first, xyz)
        (fall, inverse), ratio, share = _factors(square, alpha), _row(lanes, slot, RATIO), splat(1)
        if summed:  # its share of the force that it would feel if the whole mean were its own
            whole = _sum_of(terms, slot) * square * rough_reciprocal(ratio)
            fall, share = whole, fall * rough_reciprocal(whole)
        misfit = _row(lanes, slot, COUNT) - _row(lanes, slot, EXPOSURE) * fall * inverse
        repulsion = _row(lanes, slot, REPULSION) * _overlap(terms, slot, square)
        pull = misfit * share * rough_reciprocal(ratio * fall + square) - repulsion
        fx, fy, fz = fx + pull * dx, fy + pull * dy, fz + pull * dz
        _push(grad, slots[slot, PUSHED], pull, dx, dy, dz)
    _push(grad, fans[fan, FIRST], splat(-1), fx, fy, fz)


@inlined
def _fan_energy(terms: Terms, fan: int, xyz: np.ndarray) -> float:
    fans, lanes, waiting = terms.fans, terms.lanes, terms.scratch
    first, role, cost = _points(xyz, fans[fan, FIRST]), fans[fan, ROLE], 0.0
    for start in range(fans[fan, START], fans[fan, STOP], _RUN):
        stop, overlaps, misfits = min(start + _RUN, fans[fan, STOP]), splat(0), splat(0)
        for slot in range(start, stop):
            square = _of_slot(terms, slot, first, xyz)[3]
            overlap = _overlap(terms, slot, square)
            overlaps += _row(lanes, slot, REPULSION) * overlap * overlap
            if role != JOINS:
                scale, at = 1 / _row(lanes, slot, RATIO), 2 * (slot - start) * LANES
                if role == ALONE:
                    store(waiting, at, _rarity(square, terms.alpha) * scale)
                else:
                    store(waiting, at, 1 / _sum_of(terms, slot))
                store(waiting, at + LANES, _row(lanes, slot, EXPOSURE) * scale)
        # In a loop of their own, since the processor cannot look past so long a chain of steps.
        for slot in range(start, start if role == JOINS else stop):
            at = 2 * (slot - start) * LANES
            q, k = load(waiting, at), load(waiting, at + LANES)
            misfits += (_row(lanes, slot, COUNT) + k) * log1p(q) - k * log(q)
        cost += total(misfits * (1 / terms.alpha) + overlaps * 0.25)
    return cost


@inlined
def _beyond(xyz: np.ndarray, node: int) -> float:
    return max(xyz[0, node] ** 2 + xyz[1, node] ** 2 + xyz[2, node] ** 2 - 1, 0)


@borrowing
def update_centroids(merges: np.ndarray, share: np.ndarray, xyz: np.ndarray) -> None:
    n = xyz.shape[1]
    for merge in range(len(merges)):
        child, parent = merges[merge, 0], merges[merge, 1]
        lower, upper = load(share, child), load(share, child + LANES)
        for axis in range(3):
            row = axis * n
            low, high = load(xyz, row + child) * lower, load(xyz, row + child + LANES) * upper
            store(xyz, row + parent, evens(low, high) + odds(low, high))


@borrowing
def potential(terms: Terms, xyz: np.ndarray) -> float:
    """Refresh the centroids, and return the energy."""
    update_centroids(terms.merges, terms.share, xyz)
    _sum_means(terms, xyz, terms.alpha, False)
    bonds, cost = terms.bonds, 0.0
    for fan in range(len(terms.fans)):
        if terms.fans[fan, ROLE] != STILL:
            cost += _fan_energy(terms, fan, xyz)
    for bond in range(len(bonds)):
        d2 = _apart(_points(xyz, bonds[bond, 0]), _points(xyz, bonds[bond, 1]), splat(0))[3]
        cost += total(load(terms.springs, bond * LANES) * d2) / 2
    for node in terms.confined:
        cost += WALL * _beyond(xyz, node) ** 2
    return cost


@borrowing
def gradient(terms: Terms, xyz: np.ndarray, grad: np.ndarray) -> None:
    """Refresh the centroids, and leave the gradient at the beads in the first rows of `grad`."""
    merges, share, bonds, n = terms.merges[: terms.felt], terms.share, terms.bonds, xyz.shape[1]
    update_centroids(merges, share, xyz)
    _sum_means(terms, xyz, terms.alpha, True)
    for at in range(0, 6 * n, LANES):
        store(grad, at, splat(0))
    for bond in range(len(bonds)):
        one, other, spring = bonds[bond, 0], bonds[bond, 1], load(terms.springs, bond * LANES)
        dx, dy, dz, _ = _apart(_points(xyz, one), _points(xyz, other), splat(0))
        _push(grad, one, 0 - spring, dx, dy, dz)
        _push(grad, 3 * n + other, spring, dx, dy, dz)
    for fan in range(len(terms.fans)):
        role = terms.fans[fan, ROLE]
        if role == STILL:
            continue
        # Constants let the compiler make loops without branches for the usual exponent.
        if terms.alpha != 3:
            _fan_forces(terms, fan, xyz, grad, terms.alpha, role != ALONE)
        elif role != ALONE:
            _fan_forces(terms, fan, xyz, grad, 3.0, True)
        else:
            _fan_forces(terms, fan, xyz, grad, 3.0, False)
    for node in terms.confined:
        excess = _beyond(xyz, node)
        if excess > 0:
            for axis in range(3):
                grad[axis, node] += 4 * WALL * excess * xyz[axis, node]
    for at in range(0, 3 * n, LANES):
        add_to(grad, at, load(grad, 3 * n + at))
    for merge in range(len(merges) - 1, -1, -1):
        child, parent = merges[merge, 0], merges[merge, 1]
        lower, upper = load(share, child), load(share, child + LANES)
        for axis in range(3):
            row = axis * n
            above = load(grad, row + parent)
            add_to(grad, row + child, zip_low(above, above) * lower)
            add_to(grad, row + child + LANES, zip_high(above, above) * upper)


@kernel
def energy(pieces: Pieces, piece: int, positions: np.ndarray) -> float:
    terms, xyz = unpack(pieces, piece, positions)
    return potential(terms, xyz)


@kernel
def energies(pieces: Pieces, chosen: np.ndarray, positions: np.ndarray) -> np.ndarray:
    found = np.empty(len(chosen))
    for index in range(len(chosen)):
        found[index] = energy(pieces, chosen[index], positions)
    return found
