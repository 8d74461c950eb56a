"""Hamiltonian Monte Carlo with a multiscale metric, at a cost linear in beads.

Every node of the pyramid carries a hat function over the beads and a unit-mass momentum. The beads'
velocity is the sum of hat x amplitude x momentum, so one step bends the chain at every scale.
"""

from typing import NamedTuple

import numpy as np

from gwchrom._jit import borrowing, inlined, kernel
from gwchrom._simd import LANES, add_to, evens, load, odds, store, total, zip_high, zip_low
from gwchrom.model._kernels import Terms, gradient, potential
from gwchrom.samplers._metropolis import accept


class Metric(NamedTuple):
    amplitude: np.ndarray  # per node; 0 for padding and for nodes that stay put
    lean: np.ndarray  # per node, the part of its odd child's velocity that the next node gives


@inlined
def _drift(merges: np.ndarray, lean: np.ndarray, velocity: np.ndarray, xyz: np.ndarray) -> None:
    """Spread the hats' velocities down to the beads, and move them."""
    n = xyz.shape[1]
    for merge in range(len(merges) - 1, -1, -1):
        child, parent = merges[merge, 0], merges[merge, 1]
        for axis in range(3):
            row = axis * n
            even = load(velocity, row + parent)
            odd = even + (load(velocity, row + parent + 1) - even) * load(lean, parent)
            add_to(velocity, row + child, zip_low(even, odd))
            add_to(velocity, row + child + LANES, zip_high(even, odd))
    for at in range(0, 3 * n, LANES):
        add_to(xyz, at, load(velocity, at))


@inlined
def _gather_forces(merges: np.ndarray, lean: np.ndarray, grad: np.ndarray) -> None:
    """Turn the gradient at the beads into the gradient along every hat: `_drift` transposed."""
    n = grad.shape[1]
    for merge in range(len(merges)):
        child, parent = merges[merge, 0], merges[merge, 1]
        for axis in range(3):
            row = axis * n
            low, high = load(grad, row + child), load(grad, row + child + LANES)
            before = evens(load(grad, row + child - 1), load(grad, row + child + LANES - 1))
            own = evens(low, high) + odds(low, high) * (1 - load(lean, parent))
            store(grad, row + parent, own + before * load(lean, parent - 1))


@borrowing
def _leap(terms: Terms, metric: Metric, work: np.ndarray, kick: float, drift: float) -> None:
    """Kick the momenta, and then drift. `work` holds positions, momenta, velocities and forces."""
    xyz, momentum, velocity, grad, n = work[:3], work[3:6], work[6:9], work[9:], work.shape[1]
    gradient(terms, xyz, grad)
    _gather_forces(terms.merges, metric.lean, grad)
    for node in range(0, n, LANES):
        amplitude = load(metric.amplitude, node)
        for axis in range(3):
            at = axis * n + node
            push = load(momentum, at) - load(grad, at) * (amplitude * kick)
            store(momentum, at, push)
            store(velocity, at, push * (amplitude * drift))
    _drift(terms.merges, metric.lean, velocity, xyz)


@inlined
def _kinetic(momentum: np.ndarray) -> float:
    energy = 0.0
    for at in range(0, momentum.size, LANES):
        energy += total(load(momentum, at) * load(momentum, at))
    return 0.5 * energy


@inlined
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    for at in range(0, source.size, LANES):
        store(destination, at, load(source, at))


@kernel
def trajectory(
    terms: Terms,
    metric: Metric,
    xyz: np.ndarray,
    step: float,
    steps: int,
    energy: float,
    rng: np.random.Generator,
    force2: np.ndarray,
) -> tuple[float, float]:
    """One Metropolis-corrected trajectory, in place. Returns the energy it leaves, and its error.

    Unless it is empty, `force2` gains each node's squared force, summed over steps and axes.
    """
    n = xyz.shape[1]
    work = np.zeros((15, n), np.float32)
    end, momentum, grad = work[:3], work[3:6], work[9:]
    for axis in range(3):
        for node in range(n):
            if metric.amplitude[node]:
                momentum[axis, node] = rng.standard_normal()
    copy(xyz, end)
    error = -_kinetic(momentum) - energy
    for index in range(steps + 1):
        kick = step / 2 if index == 0 or index == steps else step
        _leap(terms, metric, work, kick, step if index < steps else 0.0)
        for node in range(0, len(force2), LANES):
            x, y, z = load(grad, node), load(grad, n + node), load(grad, 2 * n + node)
            add_to(force2, node, x * x + y * y + z * z)
    after = potential(terms, end)
    error += _kinetic(momentum) + after
    if accept(error, rng):
        copy(end, xyz)
        return after, error
    return energy, error
