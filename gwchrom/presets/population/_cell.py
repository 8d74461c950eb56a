"""Hamiltonian Monte Carlo of one cell's blocks. Positions are float32 `(3, blocks)`, padded."""

from typing import NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, add_to, load, maximum, splat, total

# A block costs WALL (r² - ENVELOPE2)² beyond that radius, which leaves room for its beads.
WALL, ENVELOPE2 = 10.0, 0.85


class Nucleus(NamedTuple):
    """The matrices are lower triangles over the blocks of every copy."""

    springs: np.ndarray  # the diagonal ties each block to the centre
    repulsion: np.ndarray  # the cost of two blocks on the same spot
    reach2: float  # its squared range
    metric: np.ndarray  # the Cholesky factor of the covariance that the springs aim at


@kernel
def potential(nucleus: Nucleus, xyz: np.ndarray, grad: np.ndarray) -> float:
    springs, repulsion, n = nucleus.springs, nucleus.repulsion, xyz.shape[1]
    cost, inverse = 0.0, np.float32(1 / nucleus.reach2)
    for i in range(n):
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        gx = gy = gz = energies = splat(0)
        for j in range(0, i, LANES):
            dx, dy, dz = load(xyz, j) - x, load(xyz, n + j) - y, load(xyz, 2 * n + j) - z
            d2, spring = dx * dx + dy * dy + dz * dz, load(springs, i * n + j)
            overlap = maximum(1 - d2 * inverse, 0)
            push = load(repulsion, i * n + j) * overlap
            energies += spring * d2 * 0.5 + push * overlap
            pull = spring - push * (4 * inverse)
            add_to(grad, j, pull * dx)
            add_to(grad, n + j, pull * dy)
            add_to(grad, 2 * n + j, pull * dz)
            gx, gy, gz = gx + pull * dx, gy + pull * dy, gz + pull * dz
        r2 = x * x + y * y + z * z
        excess = max(r2 - ENVELOPE2, 0)
        cost += total(energies) + springs[i, i] * r2 / 2 + WALL * excess * excess
        inward = springs[i, i] + 4 * WALL * excess
        grad[0, i], grad[1, i] = inward * x - total(gx), inward * y - total(gy)
        grad[2, i] = inward * z - total(gz)
    return cost


@inlined
def _kick(metric: np.ndarray, grad: np.ndarray, step: float, momentum: np.ndarray) -> None:
    n = len(metric)
    for i in range(n):
        x, y, z = (
            splat(0) - step * grad[0, i],
            splat(0) - step * grad[1, i],
            splat(0) - step * grad[2, i],
        )
        for j in range(0, i + 1, LANES):
            row = load(metric, i * n + j)
            add_to(momentum, j, row * x)
            add_to(momentum, n + j, row * y)
            add_to(momentum, 2 * n + j, row * z)


@inlined
def _drift(metric: np.ndarray, momentum: np.ndarray, step: float, xyz: np.ndarray) -> None:
    n = len(metric)
    for i in range(n):
        x = y = z = splat(0)
        for j in range(0, i + 1, LANES):
            row = load(metric, i * n + j)
            x += row * load(momentum, j)
            y += row * load(momentum, n + j)
            z += row * load(momentum, 2 * n + j)
        xyz[0, i] += step * total(x)
        xyz[1, i] += step * total(y)
        xyz[2, i] += step * total(z)


@inlined
def _kinetic(momentum: np.ndarray) -> float:
    energy = 0.0
    for at in range(0, momentum.size, LANES):
        energy += total(load(momentum, at) * load(momentum, at))
    return energy / 2


@kernel
def trajectory(
    nucleus: Nucleus, xyz: np.ndarray, momentum: np.ndarray, step: float, steps: int
) -> tuple[float, float]:
    """Leapfrog, in place. Returns the potential at the start, and the error in energy."""
    grad = np.zeros_like(xyz)
    before = cost = potential(nucleus, xyz, grad)
    error = -before - _kinetic(momentum)
    for index in range(steps + 1):
        _kick(nucleus.metric, grad, step / 2 if index in (0, steps) else step, momentum)
        if index < steps:
            _drift(nucleus.metric, momentum, step, xyz)
            cost = potential(nucleus, xyz, grad)
    return before, error + cost + _kinetic(momentum)
