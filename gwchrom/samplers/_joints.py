"""ChromStruct's moves of a whole sub-chain about the beads that hold it."""

import numpy as np

from gwchrom._jit import kernel
from gwchrom.model._kernels import Terms, potential
from gwchrom.samplers._geometry import centre, move, reflection, rotation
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
    origin = centre(xyz, hinge, hinge + 1)
    mirror = rng.random() < _MIRROR_SHARE
    if hinge == other_hinge:
        x, y, z = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
    else:
        tip = centre(xyz, other_hinge, other_hinge + 1)
        x, y, z = tip[0] - origin[0], tip[1] - origin[1], tip[2] - origin[2]
        if mirror:  # in the plane of the hinges and the centre, which the move leaves as it is
            middle = centre(xyz, start, stop)
            u, v, w = middle[0] - origin[0], middle[1] - origin[1], middle[2] - origin[2]
            x, y, z = y * w - z * v, z * u - x * w, x * v - y * u
    if mirror:
        matrix = reflection(x, y, z)
    else:
        angle = _SMALLEST_TURN * (np.pi / _SMALLEST_TURN) ** rng.random()
        scale = (angle if rng.random() < 0.5 else -angle) / np.sqrt(x * x + y * y + z * z)
        matrix = rotation(x * scale, y * scale, z * scale)
    turned = xyz.copy()
    move(xyz, turned, start, stop, matrix, origin, origin)
    accepted = accept(potential(terms, turned) - potential(terms, xyz), rng)
    if accepted:
        copy(turned, xyz)
    return accepted
