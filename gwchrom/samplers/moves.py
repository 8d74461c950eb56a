"""Which moves a sub-chain gets, as the table that the sampler loop reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gwchrom.model._kernels import Pieces, energies
from gwchrom.model.genome import Model
from gwchrom.model.pieces import Beads, Piece, pack
from gwchrom.samplers import _visits
from gwchrom.samplers._joints import FEWEST_FLIPPED
from gwchrom.samplers.state import State, Territory

# Per level. Wide hats are few and slow to mix, so they get more of the step than the narrow ones.
# Those narrower than the band all move beads in much the same way, so they share theirs.
_BOOST = 2.0 ** (0.1 * np.minimum(np.arange(32), 8)) * np.r_[1, 0.7, 0.7, 0.85, np.ones(28)]


def trajectory_steps(beads: int) -> int:
    """Longer chains need longer trajectories to change their fold."""
    return int(np.clip(4 * beads ** (1 / 3), 8, 64))


def beads_of(model: Model, domain: int) -> Beads:
    chrom, start, stop, _ = model.domains[domain].tolist()
    return chrom, start, stop


@dataclass(frozen=True)
class Moves:
    """Moves of some sub-chains, for the view of a state that `territory` selects."""

    territory: Territory
    pieces: Pieces
    table: np.ndarray

    def make(self, state: State, rate: float, rng: np.random.Generator) -> None:
        arrays = (state.xyz, state.stiffness, state.step)
        _visits.visit(self.pieces, self.table, _BOOST, *arrays, rate, state.tally, rng)

    @cached_property
    def _wholes(self) -> np.ndarray:
        """Each owner's first move, whose piece is the whole of it."""
        return np.unique(self.table[:, _visits.OWNER], return_index=True)[1]

    @property
    def owners(self) -> np.ndarray:
        return self.table[self._wholes, _visits.OWNER]

    def energies(self, xyz: np.ndarray) -> np.ndarray:
        """Per owner, that of all the terms that its moves feel."""
        return energies(self.pieces, self.table[self._wholes, _visits.PIECE], xyz)


@dataclass
class MoveList:
    """Collects pieces with their moves. Those of one chromosome must be added together."""

    model: Model
    territory: Territory
    pieces: list[Piece] = field(default_factory=list)
    rows: list[tuple[int, ...]] = field(default_factory=list)

    def add(
        self,
        piece: Piece,
        domain: int,
        visits: int,
        *,
        flips: int = 0,
        joints: int = 0,
        free: bool = False,
    ) -> None:
        """Trajectories of a domain, each between `flips` flips and as many again.

        It and each of its children also get `joints` turns.
        """
        chrom, start, stop = beads_of(self.model, domain)
        owner = max(chrom - self.territory.chroms.start, 0)
        tuner = self.model.roots[chrom] if domain else 0  # a domain takes its chromosome's step
        head = (owner, len(self.pieces), tuner - self.territory.domains.start)
        beads = stop - start if domain else self.model.beads.max()
        self.pieces.append(piece)
        shift = int(np.argmax(piece.nodes == start)) - start
        flipping = (flips * (beads > FEWEST_FLIPPED), start + shift, stop + shift)
        self.rows.append((*head, visits, trajectory_steps(beads), *flipping, 0, 0))
        if joints:
            for joint in _joints(self.model, domain, free=free):
                self.rows.append((*head, joints, 0, 0, *(bead + shift for bead in joint)))

    def packed(self) -> Moves:
        pieces = pack(self.model, self.pieces, self.territory.nodes.start)
        return Moves(self.territory, pieces, np.array(self.rows, np.int64))


def _joints(model: Model, domain: int, *, free: bool) -> list[tuple[int, int, int, int]]:
    """Each as (start, stop, hinge, other hinge): a crankshaft if both ends are held, or a pivot."""
    chrom, start, stop = beads_of(model, domain)
    first, last = (start, stop) if free else model.layout.beads(chrom)
    children = [beads_of(model, child)[1:] for child in model.children(domain)]
    tails = [(low, stop) for low, _ in children] if stop == last else []
    joints = []
    for low, high in sorted({(start, stop), *children, *tails}):
        hinges = [bead for bead in (low - 1, high) if first <= bead < last]
        if hinges:
            joints.append((low, high, hinges[0], hinges[-1]))
    return joints
