"""One Markov chain between sweeps."""

from typing import NamedTuple

import numpy as np

from gwchrom.model.genome import Model
from gwchrom.samplers._visits import TALLIES


class Territory(NamedTuple):
    """Adjacent chromosomes, as ranges of the arrays of a `State`."""

    chroms: slice
    nodes: slice
    domains: slice

    @classmethod
    def of(cls, model: Model, chroms: range) -> "Territory":
        domains = [*model.roots, len(model.domains)]
        return cls(
            slice(chroms.start, chroms.stop),
            slice(model.layout.starts[chroms.start], model.layout.starts[chroms.stop]),
            slice(domains[chroms.start], domains[chroms.stop]),
        )


class State(NamedTuple):
    """Kernels change these arrays in place, so a task works on a copy."""

    xyz: np.ndarray  # (3, node)
    stiffness: np.ndarray  # per node, the curvature along its hat
    step: np.ndarray  # per node of the tree; the root's is that of placement
    rigid_stiffness: np.ndarray  # (chromosome, shift | turn)
    tally: np.ndarray  # (chromosome, TALLIES), since the round began

    @classmethod
    def untuned(cls, model: Model, xyz: np.ndarray) -> "State":
        chroms = len(model.beads)
        return cls(
            xyz,
            (10 / model.typical2[model.layout.extent[0]]).astype(np.float32),
            np.full(len(model.domains), 0.1),
            np.full((chroms, 2), 100.0),
            np.zeros((chroms, len(TALLIES))),
        )

    def view(self, territory: Territory) -> "State":
        chroms, nodes, domains = territory
        return State(
            self.xyz[:, nodes],
            self.stiffness[nodes],
            self.step[domains],
            self.rigid_stiffness[chroms],
            self.tally[chroms],
        )

    def copy(self) -> "State":
        return State(*(array.copy() for array in self))
