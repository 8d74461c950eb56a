"""The dynamics of one cell's blocks. Arrays are float32 `(3, blocks)`, padded with zeros.

A state is a set of modes, which the learned springs alone would make standard normal numbers. Those
springs turn modes and momenta about each other, which is done exactly. The other forces are kicks.
"""

from typing import NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, add_to, load, maximum, splat, store, total

# A block costs WALL (r - ENVELOPE)² beyond that radius, which leaves room for its beads.
WALL, ENVELOPE = 40.0, 0.925


class Nucleus(NamedTuple):
    factor: np.ndarray  # positions = this lower triangle @ modes
    girth: np.ndarray  # two blocks on the same spot cost the product of theirs
    reach2: float  # the squared range of that repulsion
    # Springs that make up for what it and the envelope do:
    inward: np.ndarray  # from each block to the centre
    cohesion: np.ndarray  # per strand, from each of its blocks to their centroid
    bounds: np.ndarray  # of the strands' blocks


@inlined
def _repel(girth: np.ndarray, reach2: float, xyz: np.ndarray, grad: np.ndarray) -> float:
    n, cost, inverse = len(girth), 0.0, np.float32(1 / reach2)
    for i in range(n):
        if not girth[i]:
            continue
        x, y, z, own = xyz[0, i], xyz[1, i], xyz[2, i], i // LANES * LANES
        gx = gy = gz = energies = splat(0)
        for j in range(0, own + LANES, LANES):
            dx, dy, dz = load(xyz, j) - x, load(xyz, n + j) - y, load(xyz, 2 * n + j) - z
            overlap = maximum(1 - (dx * dx + dy * dy + dz * dz) * inverse, 0)
            # The pairs within a block's own vector come up twice.
            push = load(girth, j) * overlap * (girth[i] * np.float32(1 if j < own else 0.5))
            energies += push * overlap
            pull = push * (np.float32(-4) * inverse)
            add_to(grad, j, pull * dx)
            add_to(grad, n + j, pull * dy)
            add_to(grad, 2 * n + j, pull * dz)
            gx, gy, gz = gx + pull * dx, gy + pull * dy, gz + pull * dz
        cost += total(energies) - girth[i] ** 2 / 2
        grad[0, i] -= total(gx)
        grad[1, i] -= total(gy)
        grad[2, i] -= total(gz)
    return cost


@kernel
def potential(nucleus: Nucleus, xyz: np.ndarray, grad: np.ndarray) -> float:
    """All but the learned springs."""
    cost = 0.0
    for i in range(xyz.shape[1]):
        square = xyz[0, i] ** 2 + xyz[1, i] ** 2 + xyz[2, i] ** 2
        excess = max(np.sqrt(square) - ENVELOPE, 0)
        cost += nucleus.inward[i] * square / 2 + WALL * excess**2
        pull = nucleus.inward[i] + 2 * WALL * excess / (ENVELOPE + excess)
        for axis in range(3):
            grad[axis, i] = pull * xyz[axis, i]
    for strand, spring in enumerate(nucleus.cohesion):
        start, stop = nucleus.bounds[strand], nucleus.bounds[strand + 1]
        for axis in range(3):
            centroid = xyz[axis, start:stop].mean()
            for i in range(start, stop):
                cost += spring * (xyz[axis, i] - centroid) ** 2 / 2
                grad[axis, i] += spring * (xyz[axis, i] - centroid)
    return cost + _repel(nucleus.girth, nucleus.reach2, xyz, grad)


@inlined
def _place(factor: np.ndarray, modes: np.ndarray, xyz: np.ndarray) -> None:
    n = len(factor)
    for i in range(n):
        x = y = z = splat(0)
        for j in range(0, i + 1, LANES):
            row = load(factor, i * n + j)
            x += row * load(modes, j)
            y += row * load(modes, n + j)
            z += row * load(modes, 2 * n + j)
        xyz[0, i], xyz[1, i], xyz[2, i] = total(x), total(y), total(z)


@inlined
def _kick(factor: np.ndarray, grad: np.ndarray, step: float, momentum: np.ndarray) -> None:
    """`_place` transposed, a square of the triangle at a time."""
    n = len(factor)
    for top in range(0, n, LANES):
        for j in range(0, top + 1, LANES):
            x = y = z = splat(0)
            for i in range(top, top + LANES):
                row = load(factor, i * n + j)
                x, y, z = x + row * grad[0, i], y + row * grad[1, i], z + row * grad[2, i]
            add_to(momentum, j, x * -step)
            add_to(momentum, n + j, y * -step)
            add_to(momentum, 2 * n + j, z * -step)


@kernel
def trajectory(
    nucleus: Nucleus, modes: np.ndarray, momentum: np.ndarray, step: float, steps: int
) -> tuple[np.ndarray, float, float]:
    """In place. Returns the positions at the start, and the potential there and at the end."""
    xyz, grad = np.empty_like(modes), np.empty_like(modes)
    _place(nucleus.factor, modes, xyz)
    start, cos, sin = xyz.copy(), np.cos(step), np.sin(step)
    before = cost = potential(nucleus, xyz, grad)
    for index in range(steps + 1):
        _kick(nucleus.factor, grad, step / 2 if index in (0, steps) else step, momentum)
        if index < steps:
            for at in range(0, modes.size, LANES):
                mode, push = load(modes, at), load(momentum, at)
                store(modes, at, mode * cos + push * sin)
                store(momentum, at, push * cos - mode * sin)
            _place(nucleus.factor, modes, xyz)
            cost = potential(nucleus, xyz, grad)
    return start, before, cost
