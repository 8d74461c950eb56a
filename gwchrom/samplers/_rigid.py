"""Whole chromosomes under the terms that couple them: exchange, mirror and placement.

`couplings` has a piece per chromosome, with the terms that it feels, and a last one with them all.
"""

import numpy as np

from gwchrom._jit import kernel
from gwchrom.model._kernels import Pieces, energy, gradient, potential, unpack
from gwchrom.samplers._geometry import centre, move, principal_axes, product, reflection, rotation
from gwchrom.samplers._metropolis import accept, chance, jitter, tuned_step, tuned_stiffness
from gwchrom.samplers._visits import (
    EXCHANGED,
    EXCHANGES,
    LOOSEST,
    MIRRORED,
    MIRRORS,
    PLACED,
    PLACEMENTS,
)

# The columns of a table of bodies: half-open ranges of all its nodes, its beads, and its blocks
# among the compact nodes of the last coupling piece.
NODES, BEADS, BLOCKS = 0, 2, 4
_PLACEMENT_STEPS = 12
_FLATTEST_SHARE = 0.7  # of mirrors; the rest use the other two principal planes


@kernel
def superpose(current: np.ndarray, proposed: np.ndarray, bodies: np.ndarray) -> None:
    """Lay each proposed shape on the current one, mirrored if that fits better.

    The fit of one shape on another is the inverse of the other's fit on it, so a reversible
    proposal stays reversible.
    """
    for body in bodies:
        start, stop = body[BEADS], body[BEADS + 1]
        left, right = principal_axes(current, proposed, start, stop)
        origin, target = centre(proposed, start, stop), centre(current, start, stop)
        move(proposed, proposed, body[NODES], body[NODES + 1], product(left, right), origin, target)


@kernel
def _swap(one: np.ndarray, other: np.ndarray, body: np.ndarray) -> None:
    for axis in range(3):
        for node in range(body[NODES], body[NODES + 1]):
            one[axis, node], other[axis, node] = other[axis, node], one[axis, node]


@kernel
def _offer(
    couplings: Pieces,
    chrom: int,
    body: np.ndarray,
    positions: np.ndarray,
    offered: np.ndarray,
    before: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Metropolis on the coupling terms alone. Returns their energy now, and the offer's chance."""
    _swap(positions, offered, body)
    after = energy(couplings, chrom, positions)
    if accept(after - before, rng):
        return after, chance(after - before)
    _swap(positions, offered, body)
    return before, chance(after - before)


@kernel
def exchange_and_mirror(
    couplings: Pieces,
    bodies: np.ndarray,
    positions: np.ndarray,
    proposed: np.ndarray,
    has_proposal: np.ndarray,
    tally: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Offer each chromosome its proposed shape, if any, and then its mirror image.

    A proposal comes from a kernel that is reversible under the chromosome's own terms, so those
    cancel from the ratio. `proposed` is overwritten.
    """
    for chrom in range(len(bodies)):
        body, now = bodies[chrom], energy(couplings, chrom, positions)
        if has_proposal[chrom]:
            now, odds = _offer(couplings, chrom, body, positions, proposed, now, rng)
            tally[chrom, EXCHANGES] += 1
            tally[chrom, EXCHANGED] += odds
        start, stop = body[BEADS], body[BEADS + 1]
        axes, _ = principal_axes(positions, positions, start, stop)
        plane = 2 if rng.random() < _FLATTEST_SHARE else int(2 * rng.random())
        mirror = reflection(axes[0, plane], axes[1, plane], axes[2, plane])
        middle = centre(positions, start, stop)
        move(positions, proposed, body[NODES], body[NODES + 1], mirror, middle, middle)
        tally[chrom, MIRRORS] += 1
        tally[chrom, MIRRORED] += _offer(couplings, chrom, body, positions, proposed, now, rng)[1]


@kernel
def _wrench(
    xyz: np.ndarray, grad: np.ndarray, bodies: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """The gradient for each body's shift and turn: (body, 2, axis)."""
    wrench = np.zeros((len(bodies), 2, 3))
    for chrom in range(len(bodies)):
        for node in range(bodies[chrom, BLOCKS], bodies[chrom, BLOCKS + 1]):
            for axis in range(3):
                j, k = (axis + 1) % 3, (axis + 2) % 3
                arm_j, arm_k = xyz[j, node] - centres[chrom, j], xyz[k, node] - centres[chrom, k]
                wrench[chrom, 0, axis] += grad[axis, node]
                wrench[chrom, 1, axis] += arm_j * grad[k, node] - arm_k * grad[j, node]
    return wrench


@kernel
def place(
    couplings: Pieces,
    bodies: np.ndarray,
    positions: np.ndarray,
    stiffness: np.ndarray,
    step: np.ndarray,
    rate: float,
    tally: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """One HMC trajectory of all chromosomes as rigid bodies. `stiffness` is (body, shift | turn).

    Each body's inertia is the same about every axis, so it turns freely about its momentum.
    """
    terms, start = unpack(couplings, len(bodies), positions)
    xyz, grad = start.copy(), np.empty((6, start.shape[1]), np.float32)
    count = len(bodies)
    origins, centres, turns = np.empty((count, 3)), np.empty((count, 3)), np.zeros((count, 3, 3))
    momentum, force2 = np.empty((count, 2, 3)), np.zeros((count, 2))
    error = -potential(terms, xyz)
    for chrom in range(count):
        middle = centre(start, bodies[chrom, BLOCKS], bodies[chrom, BLOCKS + 1])
        for axis in range(3):
            origins[chrom, axis] = centres[chrom, axis] = middle[axis]
            turns[chrom, axis, axis] = 1
            for kind in range(2):
                momentum[chrom, kind, axis] = rng.standard_normal()
                error -= momentum[chrom, kind, axis] ** 2 / 2
    size, steps = jitter(step[0], _PLACEMENT_STEPS, rng)
    for index in range(steps + 1):
        outermost = index == 0 or index == steps
        gradient(terms, xyz, grad)
        wrench = _wrench(xyz, grad, bodies, centres)
        for chrom in range(count):
            for kind in range(2):
                stride = size / np.sqrt(stiffness[chrom, kind] + LOOSEST)
                push = momentum[chrom, kind]
                for axis in range(3):
                    push[axis] -= wrench[chrom, kind, axis] * (stride / 2 if outermost else stride)
                    force2[chrom, kind] += wrench[chrom, kind, axis] ** 2 / (3 * (steps + 1))
                    if index == steps:
                        error += push[axis] ** 2 / 2
                    elif kind == 0:
                        centres[chrom, axis] += stride * push[axis]
                if index < steps and kind == 1:
                    turn = rotation(stride * push[0], stride * push[1], stride * push[2])
                    turn = product(turn, turns[chrom])
                    for cell in range(9):
                        turns[chrom, cell // 3, cell % 3] = turn[cell // 3, cell % 3]
                    low, high = bodies[chrom, BLOCKS], bodies[chrom, BLOCKS + 1]
                    move(start, xyz, low, high, turn, origins[chrom], centres[chrom])

    error += potential(terms, xyz)
    accepted = accept(error, rng)
    if rate:
        step[0] = tuned_step(step[0], error, rate)
    for chrom in range(count):
        if accepted:
            low, high = bodies[chrom, NODES], bodies[chrom, NODES + 1]
            move(positions, positions, low, high, turns[chrom], origins[chrom], centres[chrom])
        for kind in range(2 if rate else 0):
            stiffness[chrom, kind] = tuned_stiffness(
                stiffness[chrom, kind], force2[chrom, kind], error, rate
            )
        tally[chrom, PLACEMENTS] += 1
        tally[chrom, PLACED] += chance(error)
