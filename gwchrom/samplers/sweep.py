"""One sweep of a chain: sub-chains propose shapes on their own, then the genome settles them."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gwchrom.hierarchy.pyramid import PADDING
from gwchrom.model import pieces
from gwchrom.model._kernels import Pieces, energies
from gwchrom.model.genome import Model
from gwchrom.model.weights import Weights
from gwchrom.samplers import _rigid, _visits
from gwchrom.samplers.moves import MoveList, Moves, beads_of
from gwchrom.samplers.state import State, Territory

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Schedule:
    """Where the work of a sweep goes. None of it changes the target distribution."""

    # Extra visits, by node of the tree. The root's are placements.
    extra: dict[int, int] = field(default_factory=dict)
    # Chromosomes too tightly coupled for exchange. They move under all their terms, one at a time.
    held: tuple[int, ...] = ()
    decompose: bool = True  # False: plain HMC of the whole genome
    flips: dict[int, int] = field(default_factory=dict)  # by chromosome, if more than one


@dataclass(frozen=True)
class Crew:
    """Adjacent chromosomes that propose shapes in one task."""

    territory: Territory
    moves: Moves | None
    bodies: np.ndarray  # those that propose


@dataclass(frozen=True)
class Root:
    """The moves that need the whole genome."""

    held: Moves | None
    couplings: Pieces
    bodies: np.ndarray
    has_proposal: np.ndarray
    placements: int
    homologs: list[np.ndarray]  # (copy, node), for each chromosome that has several copies


def _bodies(model: Model) -> np.ndarray:
    layout = model.layout
    order, sizes = np.argsort(model.copy, kind="stable"), np.array(list(map(len, layout.blocks)))
    ends = PADDING + np.cumsum(sizes[order])[np.argsort(order)]
    beads = np.array([layout.beads(chrom) for chrom in model.chromosomes])
    return np.c_[beads[:, 0], layout.starts[1:], beads, ends - sizes, ends]


def _homologs(model: Model) -> list[np.ndarray]:
    kind_of_node = model.kind[model.layout.owner]
    return [
        np.flatnonzero(kind_of_node == kind).reshape(copies, -1)
        for kind, copies in enumerate(np.bincount(model.kind))
        if copies > 1
    ]


def _proposes(model: Model, schedule: Schedule) -> np.ndarray:
    return ~np.isin(model.chromosomes, schedule.held) & schedule.decompose


def _moves(
    model: Model, weights: Weights, schedule: Schedule, territory: Territory, chroms: np.ndarray
) -> Moves | None:
    moves = MoveList(model, territory)
    for chrom in chroms:
        root = model.roots[chrom]
        stuck = [domain for domain in schedule.extra if model.domains[domain, 0] == chrom]
        for domain in sorted({root, *stuck}):
            beads, extra = beads_of(model, domain), schedule.extra.get(domain, 0)
            piece = pieces.held_piece(model, weights, beads, coupled=chrom in schedule.held)
            flips = schedule.flips.get(chrom, 1) * (domain == root)
            moves.add(piece, domain, extra + (domain == root), flips=flips, joints=extra // 4)
    return moves.packed() if moves.rows else None


def build_crew(model: Model, weights: Weights, schedule: Schedule, chroms: range) -> Crew:
    territory = Territory.of(model, chroms)
    proposers = np.intersect1d(np.flatnonzero(_proposes(model, schedule)), chroms)
    bodies = _bodies(model)[proposers] - territory.nodes.start
    return Crew(territory, _moves(model, weights, schedule, territory, proposers), bodies)


def build_root(model: Model, weights: Weights, schedule: Schedule) -> Root:
    everything = Territory(slice(0, None), slice(0, None), slice(0, None))
    if schedule.decompose:
        held = _moves(model, weights, schedule, everything, np.array(schedule.held))
    else:
        plain = MoveList(model, everything)
        plain.add(pieces.genome_piece(model, weights), 0, 1)
        held = plain.packed()
    alone = len(model.beads) == len(schedule.held) == 1
    couplings = [pieces.coupling_piece(model, weights, c) for c in (*model.chromosomes, None)]
    return Root(
        held,
        pieces.pack(model, couplings),
        _bodies(model),
        _proposes(model, schedule),
        # A lone chromosome that is held moves under all its terms, and needs nothing else.
        placements=(1 + schedule.extra.get(0, 0)) * (schedule.decompose and not alone),
        homologs=_homologs(model),
    )


class Sweep(NamedTuple):
    """What the tasks of one sweep have in common."""

    key: tuple[int, ...]  # of its random streams: the seed, the chain, the round and the sweep
    rate: float = 0.0  # of tuning
    score: bool = False  # whether to tally the energy of the state that it starts from
    relabel: bool = False  # whether to end by giving the copies new labels

    def rng(self, node: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64([*self.key, node]))


class _Reused(threading.local):
    """A thread's one generator, since a kernel takes 0.1 ms to meet a new one."""

    def __init__(self) -> None:
        self._rng = np.random.Generator(np.random.SFC64(0))

    def rng(self, sweep: Sweep, node: int) -> np.random.Generator:
        """`sweep.rng(node)`, until the thread's next call."""
        self._rng.bit_generator.state = sweep.rng(node).bit_generator.state
        return self._rng


_reused = _Reused()


def propose(crew: Crew, current: State, sweep: Sweep) -> State:
    """New shapes, from the view of a state that the crew's territory selects."""
    proposed = current.copy()
    if crew.moves:
        before = proposed.xyz.copy()
        if sweep.score:
            proposed.tally[crew.moves.owners, _visits.ENERGY] += crew.moves.energies(before)
        crew.moves.make(proposed, sweep.rate, _reused.rng(sweep, crew.territory.domains.start))
        _rigid.superpose(before, proposed.xyz, crew.bodies)
    return proposed


def settle(root: Root, current: State, proposals: list[State], sweep: Sweep) -> State:
    """The state after the sweep. The proposals cover the genome, in order."""
    offered, stiffness, steps, _, tally = zip(*proposals, strict=True)
    state = State(
        current.xyz.copy(),
        np.concatenate(stiffness),
        np.concatenate([current.step[:1], *steps]),
        current.rigid_stiffness.copy(),
        np.concatenate(tally),
    )
    if sweep.score:
        state.tally[:, _visits.ENERGY] += _root_energy(root, state.xyz)
    scene, rng = (root.couplings, root.bodies, state.xyz), _reused.rng(sweep, 0)
    if root.placements:
        _rigid.exchange_and_mirror(*scene, np.hstack(offered), root.has_proposal, state.tally, rng)
    for _ in range(root.placements):
        _rigid.place(*scene, state.rigid_stiffness, state.step, sweep.rate, state.tally, rng)
    if root.held:
        root.held.make(state, sweep.rate, rng)
    if sweep.relabel:
        relabel(root, state.xyz, rng)
    return state


def relabel(root: Root, xyz: np.ndarray, rng: np.random.Generator) -> None:
    """Permute each chromosome's copies at random. The density does not know them apart."""
    for nodes in root.homologs:
        xyz[:, nodes[0, 0] : nodes[-1, -1] + 1] = xyz.take(rng.permutation(nodes).ravel(), axis=1)


def _root_energy(root: Root, xyz: np.ndarray) -> np.ndarray:
    """Per chromosome: its own terms if no crew has them, and an even share of the couplings."""
    chroms = len(root.bodies)
    held, felt = (root.held.owners, root.held.energies(xyz)) if root.held else (_NONE, _NONE)
    if not root.placements:
        return np.full(chroms, felt[0] / chroms)
    coupled = energies(root.couplings, np.append(held, chroms), xyz)
    shares = np.full(chroms, coupled[-1] / chroms)
    shares[held] += felt - coupled[:-1]
    return shares
