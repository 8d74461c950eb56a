"""The one sampler loop: visit a sub-chain's moves at random, whatever its level in the tree."""

import numpy as np

from gwchrom._jit import kernel
from gwchrom.model._kernels import Pieces, Terms, potential, unpack
from gwchrom.samplers._hmc import Metric, trajectory
from gwchrom.samplers._joints import flip, turn_joint
from gwchrom.samplers._metropolis import DIVERGENT, chance, jitter, tuned_step, tuned_stiffness

# The columns of a table of moves. A move with no STEPS is a joint, and uses the last four.
# A trajectory has FLIPS flips of the chain START:STOP on each side.
OWNER, PIECE, DOMAIN, VISITS, STEPS, FLIPS, START, STOP, HINGE, OTHER_HINGE = range(10)
# The columns of a tally, which has a row per chromosome.
TALLIES = (
    "trajectories",
    "accepted",
    "diverged",
    "steps",
    "step_sizes",
    "joints",
    "joints_accepted",
    "exchanges",
    "exchanged",
    "placements",
    "placed",
    "mirrors",
    "mirrored",
    "energy",
)
(
    TRAJECTORIES,
    ACCEPTED,
    DIVERGED,
    STEPS_TAKEN,
    STEP_SIZES,
    JOINTS,
    JOINTS_ACCEPTED,
    EXCHANGES,
    EXCHANGED,
    PLACEMENTS,
    PLACED,
    MIRRORS,
    MIRRORED,
    ENERGY,
) = range(len(TALLIES))

LOOSEST = 4.0  # added to every stiffness: nothing roams much beyond the nucleus


@kernel
def visit(
    pieces: Pieces,
    moves: np.ndarray,
    boost: np.ndarray,
    positions: np.ndarray,
    stiffness: np.ndarray,
    step: np.ndarray,
    rate: float,
    tally: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Make as many moves as each owner has visits, in place. Tune them if `rate` is not 0.

    Moves are drawn at random, because an exchange needs the whole of them to be reversible.
    """
    last = 0
    while last < len(moves):
        first, visits = last, 0
        while last < len(moves) and moves[last, OWNER] == moves[first, OWNER]:
            visits += moves[last, VISITS]
            last += 1
        repeats = visits if last == first + 1 else 1  # a lone move is unpacked only once
        for _ in range(visits // repeats):
            row, ticket = first, rng.random() * visits
            while ticket >= moves[row, VISITS]:
                ticket -= moves[row, VISITS]
                row += 1
            move, counts = moves[row], tally[moves[row, OWNER]]
            _make(pieces, move, repeats, boost, positions, stiffness, step, rate, counts, rng)


@kernel
def _counted(outcome: tuple[float, bool], tally: np.ndarray) -> float:
    tally[JOINTS] += 1
    tally[JOINTS_ACCEPTED] += outcome[1]
    return outcome[0]


@kernel
def _flips(
    terms: Terms,
    xyz: np.ndarray,
    move: np.ndarray,
    energy: float,
    tally: np.ndarray,
    rng: np.random.Generator,
) -> float:
    for _ in range(move[FLIPS]):
        energy = _counted(flip(terms, xyz, move[START], move[STOP], energy, rng), tally)
    return energy


@kernel
def _make(
    pieces: Pieces,
    move: np.ndarray,
    repeats: int,
    boost: np.ndarray,
    positions: np.ndarray,
    stiffness: np.ndarray,
    step: np.ndarray,
    rate: float,
    tally: np.ndarray,
    rng: np.random.Generator,
) -> None:
    terms, xyz = unpack(pieces, move[PIECE], positions)
    own = slice(pieces.bounds[move[PIECE], 0], pieces.bounds[move[PIECE] + 1, 0])
    nodes, level = pieces.nodes[own], pieces.level[own]
    energy, start, stop = potential(terms, xyz), move[START], move[STOP]
    for _ in range(repeats):
        if not move[STEPS]:
            outcome = turn_joint(
                terms, xyz, start, stop, move[HINGE], move[OTHER_HINGE], energy, rng
            )
            energy = _counted(outcome, tally)
            continue
        energy = _flips(terms, xyz, move, energy, tally, rng)
        amplitude = np.zeros(len(nodes), np.float32)
        for node in range(len(nodes)):
            if level[node] >= 0:
                amplitude[node] = boost[level[node]] / np.sqrt(stiffness[nodes[node]] + LOOSEST)
        size, steps = jitter(step[move[DOMAIN]], move[STEPS], rng)
        force2 = np.zeros(len(nodes) if rate else 0, np.float32)
        metric = Metric(amplitude, pieces.lean[own])
        energy, error = trajectory(terms, metric, xyz, size, steps, energy, rng, force2)
        if rate:
            step[move[DOMAIN]] = tuned_step(step[move[DOMAIN]], error, rate)
            for node in range(len(nodes)):
                if level[node] >= 0:
                    mean = force2[node] / (3 * (steps + 1))
                    stiffness[nodes[node]] = tuned_stiffness(
                        stiffness[nodes[node]], mean, error, rate
                    )
        tally[TRAJECTORIES] += 1
        tally[ACCEPTED] += chance(error)
        tally[DIVERGED] += not error < DIVERGENT
        tally[STEPS_TAKEN] += steps
        tally[STEP_SIZES] += size
        energy = _flips(terms, xyz, move, energy, tally, rng)  # so that the whole is reversible
    for axis in range(3):
        for node in range(len(nodes)):
            positions[axis, nodes[node]] = xyz[axis, node]
