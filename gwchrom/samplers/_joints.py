"""ChromStruct's moves of a whole sub-chain about the beads that hold it."""

import numpy as np

from gwchrom._jit import kernel
from gwchrom.model._kernels import Terms, potential
from gwchrom.samplers._geometry import (
    centre,
    cross,
    move,
    plus,
    point,
    random_vector,
    reflection,
    rotation,
    scaled,
    unit,
)
from gwchrom.samplers._hmc import copy
from gwchrom.samplers._metropolis import accept

_SMALLEST_TURN = 0.03  # radians; sizes are log-uniform from here to a half turn
_MIRROR_SHARE = 0.25


@kernel
def turn_joint(
    terms: Terms,
    xyz: np.ndarray,
    start: int,
    stop: int,
    hinge: int,
    other_hinge: int,
    rng: np.random.Generator,
) -> bool:
    """Turn or mirror the beads `start:stop`, in place. The hinges are beads outside them.

    With one hinge, given twice, this is a pivot about a random axis; with two, a crankshaft about
    the line through them. Each proposal is as likely as its inverse.
    """
    origin = point(xyz, hinge)
    mirror = rng.random() < _MIRROR_SHARE
    if hinge == other_hinge:
        axis = random_vector(rng)
    else:
        axis = plus(point(xyz, other_hinge), origin, -1.0)
        if mirror:  # in the plane of the hinges and the centre, which the move leaves as it is
            axis = cross(axis, plus(centre(xyz, start, stop), origin, -1.0))
    if mirror:
        matrix = reflection(axis)
    else:
        angle = _SMALLEST_TURN * (np.pi / _SMALLEST_TURN) ** rng.random()
        matrix = rotation(scaled(unit(axis), angle if rng.random() < 0.5 else -angle))
    turned = xyz.copy()
    move(turned, start, stop, matrix, origin, origin)
    accepted = accept(potential(terms, turned) - potential(terms, xyz), rng)
    if accepted:
        copy(turned, xyz)
    return accepted
