"""The potential (minus the log density) and its gradient.

Positions are float32 `(3, nodes)`. Gradients are `(6, nodes)`: a pair pushes its first node in
rows 0-2 and its second in rows 3-5, because overlapping vector stores would stall the processor.
"""

from typing import Any, NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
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
    splat,
    sqrt,
    store,
    total,
    zip_high,
    zip_low,
)

# The rows of `Terms.lanes`.
COUNT, DISPERSION, RATIO, SPRING, REPULSION = range(5)
LANE_ROWS = 5
_RUN = 16  # slots whose energies are summed in float32
WALL = 20.0  # the nucleus costs WALL (r² - 1)² beyond its radius, which is the unit of length


class Terms(NamedTuple):
    """A potential as lists of vector operations. A slot pairs LANES nodes with LANES others."""

    merges: np.ndarray  # (merge, 2): 2 LANES children and their LANES parents, from the beads up
    share: np.ndarray  # per node, its part of its parent's mass
    slots: np.ndarray  # (slot, 2): where its first and its second nodes start
    lanes: np.ndarray  # (slot, LANE_ROWS, LANES)
    lengths: np.ndarray  # (slot, 2): core², and 1 / (range of exclusion)²
    confined: np.ndarray  # the nodes that feel the nucleus
    alpha: float


class Pieces(NamedTuple):
    """Several potentials, each on its own compact nodes, joined end to end."""

    bounds: np.ndarray  # (piece + 1, 4): where its nodes, merges, slots and confined nodes start
    nodes: np.ndarray  # per compact node, its column in the array of positions
    share: np.ndarray
    lean: np.ndarray  # see `samplers._hmc.Metric`
    level: np.ndarray  # per compact node; -1 if its hat may not move
    merges: np.ndarray
    slots: np.ndarray
    lanes: np.ndarray
    lengths: np.ndarray
    confined: np.ndarray
    alpha: float


@kernel
def unpack(pieces: Pieces, piece: int, positions: np.ndarray) -> tuple[Terms, np.ndarray]:
    """One piece's terms, and a compact copy of its positions."""
    low, high = pieces.bounds[piece], pieces.bounds[piece + 1]
    nodes = pieces.nodes[low[0] : high[0]]
    xyz = np.empty((3, len(nodes)), np.float32)
    for axis in range(3):
        for node in range(len(nodes)):
            xyz[axis, node] = positions[axis, nodes[node]]
    terms = Terms(
        pieces.merges[low[1] : high[1]],
        pieces.share[low[0] : high[0]],
        pieces.slots[low[2] : high[2]],
        pieces.lanes[low[2] : high[2]],
        pieces.lengths[low[2] : high[2]],
        pieces.confined[low[3] : high[3]],
        pieces.alpha,
    )
    return terms, xyz


@inlined
def rarity(square: Any, alpha: float) -> Any:
    """square^(alpha / 2): how much rarer contacts are than at unit distance."""
    if alpha == 2:
        return square
    if alpha == 3:
        return square * sqrt(square)
    return exp(log(square) * (0.5 * alpha))


@kernel
def pair_terms(terms: Terms, xyz: np.ndarray, grad: np.ndarray, with_energy: bool) -> float:
    """Add the gradient of the counts, the bonds and exclusion; return their energy if asked."""
    # Constants let the compiler make a loop without branches for the commonest call.
    if not with_energy and terms.alpha == 3:
        return _pair_terms(terms, xyz, grad, False, 3.0, len(terms.slots) + 1)
    return _pair_terms(terms, xyz, grad, with_energy, terms.alpha, _RUN)


@inlined
def _pair_terms(
    terms: Terms, xyz: np.ndarray, grad: np.ndarray, with_energy: bool, alpha: float, length: int
) -> float:
    """Work through the slots in runs of this length.

    With q = k / mean, a negative binomial count c of dispersion k costs
    (c + k) log(1 + q) - k log q. Lanes without a count have c = k = 0.
    """
    slots, lanes, lengths = terms.slots, terms.lanes, terms.lengths
    n = xyz.shape[1]
    cost = 0.0
    # The logarithms run in a loop of their own: behind the forces, they stall the processor.
    pending = np.empty(length * LANES, np.float32) if with_energy else terms.share
    for run in range(0, len(slots), length):
        end, energies = min(run + length, len(slots)), splat(0)
        for slot in range(run, end):
            i, j, at = slots[slot, 0], slots[slot, 1], slot * LANE_ROWS * LANES
            count, k = load(lanes, at + COUNT * LANES), load(lanes, at + DISPERSION * LANES)
            spring, repulsion = (
                load(lanes, at + SPRING * LANES),
                load(lanes, at + REPULSION * LANES),
            )
            dx = load(xyz, i) - load(xyz, j)
            dy = load(xyz, n + i) - load(xyz, n + j)
            dz = load(xyz, 2 * n + i) - load(xyz, 2 * n + j)
            d2 = dx * dx + dy * dy + dz * dz
            square = d2 + lengths[slot, 0]
            q = load(lanes, at + RATIO * LANES) * rarity(square, alpha)
            overlap = maximum(1 - d2 * lengths[slot, 1], 0)
            if with_energy:
                store(pending, (slot - run) * LANES, q)
                energies += 0.5 * spring * d2 + repulsion * overlap * overlap
            pull = alpha * (count * q - k) / (square * q + square)
            pull += spring - repulsion * overlap * lengths[slot, 1] * 4
            add_to(grad, i, pull * dx)
            add_to(grad, n + i, pull * dy)
            add_to(grad, 2 * n + i, pull * dz)
            add_to(grad, 3 * n + j, pull * dx)
            add_to(grad, 4 * n + j, pull * dy)
            add_to(grad, 5 * n + j, pull * dz)
        if with_energy:
            for slot in range(run, end):
                q, at = load(pending, (slot - run) * LANES), slot * LANE_ROWS * LANES
                count, k = load(lanes, at + COUNT * LANES), load(lanes, at + DISPERSION * LANES)
                energies += (count + k) * log1p(q) - k * log(q)
            cost += total(energies)
    return cost


@inlined
def _nucleus(confined: np.ndarray, xyz: np.ndarray, grad: np.ndarray) -> float:
    cost = 0.0
    for node in confined:
        excess = xyz[0, node] ** 2 + xyz[1, node] ** 2 + xyz[2, node] ** 2 - 1
        if excess > 0:
            cost += WALL * excess * excess
            for axis in range(3):
                grad[axis, node] += 4 * WALL * excess * xyz[axis, node]
    return cost


@kernel
def update_centroids(merges: np.ndarray, share: np.ndarray, xyz: np.ndarray) -> None:
    n = xyz.shape[1]
    for merge in range(len(merges)):
        child, parent = merges[merge, 0], merges[merge, 1]
        for row in (0, n, 2 * n):
            low = load(xyz, row + child) * load(share, child)
            high = load(xyz, row + child + LANES) * load(share, child + LANES)
            store(xyz, row + parent, evens(low, high) + odds(low, high))


@kernel
def potential(terms: Terms, xyz: np.ndarray, grad: np.ndarray, with_energy: bool) -> float:
    """Refresh the centroids, and leave the gradient at the beads in the first rows of `grad`."""
    merges, share, n = terms.merges, terms.share, xyz.shape[1]
    update_centroids(merges, share, xyz)
    for at in range(0, 6 * n, LANES):
        store(grad, at, splat(0))
    cost = pair_terms(terms, xyz, grad, with_energy) + _nucleus(terms.confined, xyz, grad)
    for at in range(0, 3 * n, LANES):
        store(grad, at, load(grad, at) - load(grad, 3 * n + at))
    for merge in range(len(merges) - 1, -1, -1):
        child, parent = merges[merge, 0], merges[merge, 1]
        for row in (0, n, 2 * n):
            above = load(grad, row + parent)
            add_to(grad, row + child, zip_low(above, above) * load(share, child))
            add_to(grad, row + child + LANES, zip_high(above, above) * load(share, child + LANES))
    return cost


@kernel
def energy(pieces: Pieces, piece: int, positions: np.ndarray) -> float:
    terms, xyz = unpack(pieces, piece, positions)
    return potential(terms, xyz, np.empty((6, xyz.shape[1]), np.float32), True)
