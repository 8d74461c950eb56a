"""Whole chromosomes under the terms that couple them: exchange, mirror and placement.

`couplings` has a piece per chromosome, with the terms that it feels, and a last one with them all.
"""

import numpy as np

from gwchrom._jit import borrowing, kernel
from gwchrom._simd import LANES, load, store
from gwchrom.model._kernels import Pieces, energy, gradient, potential, unpack
from gwchrom.samplers._geometry import (
    IDENTITY,
    Vector,
    best_fit,
    centre,
    cross,
    dot,
    move,
    plus,
    point,
    principal_axis,
    product,
    random_vector,
    reflection,
    rotation,
    scaled,
)
from gwchrom.samplers._hmc import copy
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
_PLACEMENT_STEPS = 24  # long chromosomes turn slowly, since the rest must turn with them
_FLATTEST_SHARE = 0.7  # of mirrors; the rest use the other two principal planes


@kernel
def superpose(current: np.ndarray, proposed: np.ndarray, bodies: np.ndarray) -> None:
    """Lay each proposed shape on the current one, mirrored if that fits better.

    The fit of one shape on another is the inverse of the other's fit on it, so a reversible
    proposal stays reversible.
    """
    for body in bodies:
        start, stop = body[BEADS], body[BEADS + 1]
        fit = best_fit(current, proposed, start, stop)
        origin, target = centre(proposed, start, stop), centre(current, start, stop)
        move(proposed, body[NODES], body[NODES + 1], fit, origin, target)


@borrowing
def _copy_body(source: np.ndarray, destination: np.ndarray, body: np.ndarray) -> None:
    n = source.shape[1]
    for row in range(0, 3 * n, n):
        for node in range(body[NODES], body[NODES + 1], LANES):
            store(destination, row + node, load(source, row + node))


@kernel
def _offer(
    couplings: Pieces,
    chrom: int,
    body: np.ndarray,
    positions: np.ndarray,
    trial: np.ndarray,
    before: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Metropolis on the coupling terms alone. Returns their energy now, and the offer's chance.

    `trial` differs from `positions` in this body before, and not at all after.
    """
    after = energy(couplings, chrom, trial)
    if accept(after - before, rng):
        _copy_body(trial, positions, body)
        return after, chance(after - before)
    _copy_body(positions, trial, body)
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
    cancel from the ratio.
    """
    trial = positions.copy()
    for chrom in range(len(bodies)):
        body, now = bodies[chrom], energy(couplings, chrom, positions)
        if has_proposal[chrom]:
            _copy_body(proposed, trial, body)
            now, odds = _offer(couplings, chrom, body, positions, trial, now, rng)
            tally[chrom, EXCHANGES] += 1
            tally[chrom, EXCHANGED] += odds
        start, stop = body[BEADS], body[BEADS + 1]
        rank = 2 if rng.random() < _FLATTEST_SHARE else int(2 * rng.random())
        mirror = reflection(principal_axis(positions, start, stop, rank))
        middle = centre(positions, start, stop)
        move(trial, body[NODES], body[NODES + 1], mirror, middle, middle)
        tally[chrom, MIRRORS] += 1
        tally[chrom, MIRRORED] += _offer(couplings, chrom, body, positions, trial, now, rng)[1]


@borrowing
def _wrench(
    xyz: np.ndarray, grad: np.ndarray, start: int, stop: int, middle: Vector
) -> tuple[Vector, Vector]:
    """The gradient for a body's shift and for its turn."""
    shift = turn = (0.0, 0.0, 0.0)
    for node in range(start, stop):
        shift = plus(shift, point(grad, node), 1.0)
        turn = plus(turn, cross(plus(point(xyz, node), middle, -1.0), point(grad, node)), 1.0)
    return shift, turn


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
    count, force2 = len(bodies), np.zeros((len(bodies), 2))
    origins = [centre(start, body[BLOCKS], body[BLOCKS + 1]) for body in bodies]
    centres, turns = origins.copy(), [IDENTITY] * count
    momenta = [random_vector(rng) for _ in range(2 * count)]  # of each body's shift, then its turn
    error = -potential(terms, xyz) - sum([dot(push, push) for push in momenta]) / 2
    size, steps = jitter(step[0], _PLACEMENT_STEPS, rng)
    for index in range(steps + 1):
        gradient(terms, xyz, grad)
        kick = 0.5 if index == 0 or index == steps else 1.0
        for chrom in range(count):
            low, high = bodies[chrom, BLOCKS], bodies[chrom, BLOCKS + 1]
            wrench = _wrench(xyz, grad, low, high, centres[chrom])
            for kind in range(2):
                stride = size / np.sqrt(stiffness[chrom, kind] + LOOSEST)
                push = plus(momenta[2 * chrom + kind], wrench[kind], -kick * stride)
                momenta[2 * chrom + kind] = push
                force2[chrom, kind] += dot(wrench[kind], wrench[kind]) / (3 * (steps + 1))
                if index < steps and kind == 0:
                    centres[chrom] = plus(centres[chrom], push, stride)
                elif index < steps:
                    turns[chrom] = product(rotation(scaled(push, stride)), turns[chrom])
        copy(start, xyz)
        for chrom in range(count):
            low, high = bodies[chrom, BLOCKS], bodies[chrom, BLOCKS + 1]
            move(xyz, low, high, turns[chrom], origins[chrom], centres[chrom])

    error += potential(terms, xyz) + sum([dot(push, push) for push in momenta]) / 2
    accepted = accept(error, rng)
    if rate:
        step[0] = tuned_step(step[0], error, rate)
    for chrom in range(count):
        if accepted:
            low, high = bodies[chrom, NODES], bodies[chrom, NODES + 1]
            move(positions, low, high, turns[chrom], origins[chrom], centres[chrom])
        for kind in range(2 if rate else 0):
            stiffness[chrom, kind] = tuned_stiffness(
                stiffness[chrom, kind], force2[chrom, kind], error, rate
            )
        tally[chrom, PLACEMENTS] += 1
        tally[chrom, PLACED] += chance(error)
