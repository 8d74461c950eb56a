"""Rigid moves of part of a chain: ChromStruct's about the beads that hold it, and the flip."""

import numpy as np

from gwchrom._jit import kernel
from gwchrom.model._kernels import Terms, potential
from gwchrom.samplers._geometry import (
    Matrix,
    Vector,
    centre,
    cross,
    fitted_plane,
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
FEWEST_FLIPPED = 4  # beads; any three lie in their own plane
_FLIP_REACH = 10  # beads; the nearer to the cut, the more firmly the rest holds a bead


@kernel
def turn_joint(
    terms: Terms,
    xyz: np.ndarray,
    start: int,
    stop: int,
    hinge: int,
    other_hinge: int,
    energy: float,
    rng: np.random.Generator,
) -> tuple[float, bool]:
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
    return _offer(terms, xyz, start, stop, matrix, origin, energy, rng)


@kernel
def flip(
    terms: Terms, xyz: np.ndarray, first: int, last: int, energy: float, rng: np.random.Generator
) -> tuple[float, bool]:
    """Mirror either end of the chain `first:last`, from a random cut on, in its flattest plane.

    The two sides of a cut can have like or unlike handedness, and a trajectory seldom passes from
    one to the other. Mirroring leaves the plane as it is, so the move is its own inverse.
    """
    beads = FEWEST_FLIPPED + int((last - first - FEWEST_FLIPPED) * rng.random())
    if rng.random() < 0.5:
        start, stop, focus = first, first + beads, first + beads - 1 + _FLIP_REACH
    else:
        start, stop, focus = last - beads, last, last - beads - _FLIP_REACH
    origin, normal = fitted_plane(xyz, start, stop, focus)
    return _offer(terms, xyz, start, stop, reflection(normal), origin, energy, rng)


@kernel
def _offer(
    terms: Terms,
    xyz: np.ndarray,
    start: int,
    stop: int,
    matrix: Matrix,
    origin: Vector,
    energy: float,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """Metropolis, in place. Returns the energy that it leaves, and whether it accepted."""
    turned = xyz.copy()
    move(turned, start, stop, matrix, origin, origin)
    after = potential(terms, turned)
    if accept(after - energy, rng):
        copy(turned, xyz)
        return after, True
    return energy, False
