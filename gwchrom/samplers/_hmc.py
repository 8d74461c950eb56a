"""Hamiltonian Monte Carlo with a multiscale metric, at a cost linear in beads.

Every node of the pyramid carries a hat function over the beads and a unit-mass momentum. The beads'
velocity is the sum of hat x amplitude x momentum, so one step bends the chain at every scale.
"""

from typing import NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, add_to, evens, load, odds, store, total, zip_high, zip_low
from gwchrom.model._kernels import Terms, gradient, potential
from gwchrom.samplers._metropolis import accept


class Metric(NamedTuple):
    amplitude: np.ndarray  # per node; 0 for padding and for nodes that stay put
    lean: np.ndarray  # per node, the part of its odd child's velocity that the next node gives


@inlined
def _drift(
    merges: np.ndarray,
    metric: Metric,
    momentum: np.ndarray,
    step: float,
    velocity: np.ndarray,
    xyz: np.ndarray,
) -> None:
    amplitude, lean, n = metric.amplitude, metric.lean, xyz.shape[1]
    for row in (0, n, 2 * n):
        for node in range(0, n, LANES):
            store(velocity, row + node, load(momentum, row + node) * load(amplitude, node))
    for merge in range(len(merges) - 1, -1, -1):
        child, parent = merges[merge, 0], merges[merge, 1]
        for row in (0, n, 2 * n):
            even = load(velocity, row + parent)
            odd = even + (load(velocity, row + parent + 1) - even) * load(lean, parent)
            add_to(velocity, row + child, zip_low(even, odd))
            add_to(velocity, row + child + LANES, zip_high(even, odd))
    for at in range(0, 3 * n, LANES):
        add_to(xyz, at, load(velocity, at) * step)


@inlined
def _gather_forces(merges: np.ndarray, lean: np.ndarray, grad: np.ndarray) -> None:
    """Turn the gradient at the beads into the gradient along every hat: `_drift` transposed."""
    n = grad.shape[1]
    for merge in range(len(merges)):
        child, parent = merges[merge, 0], merges[merge, 1]
        for row in (0, n, 2 * n):
            low, high = load(grad, row + child), load(grad, row + child + LANES)
            before = evens(load(grad, row + child - 1), load(grad, row + child + LANES - 1))
            own = evens(low, high) + odds(low, high) * (1 - load(lean, parent))
            store(grad, row + parent, own + before * load(lean, parent - 1))


@inlined
def _kick(amplitude: np.ndarray, grad: np.ndarray, step: float, momentum: np.ndarray) -> None:
    n = grad.shape[1]
    for row in (0, n, 2 * n):
        for node in range(0, n, LANES):
            add_to(momentum, row + node, load(grad, row + node) * load(amplitude, node) * -step)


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
    rng: np.random.Generator,
    force2: np.ndarray,
) -> float:
    """One Metropolis-corrected trajectory, in place. Returns its energy error.

    Unless it is empty, `force2` gains each node's squared force, summed over steps and axes.
    """
    n = xyz.shape[1]
    work = np.zeros((15, n), np.float32)
    end, momentum, velocity, grad = work[:3], work[3:6], work[6:9], work[9:]
    for axis in range(3):
        for node in range(n):
            if metric.amplitude[node]:
                momentum[axis, node] = rng.standard_normal()
    copy(xyz, end)
    error = -_kinetic(momentum) - potential(terms, end)
    for index in range(steps + 1):
        outermost = index == 0 or index == steps
        gradient(terms, end, grad)
        _gather_forces(terms.merges, metric.lean, grad)
        _kick(metric.amplitude, grad, step / 2 if outermost else step, momentum)
        for node in range(0, len(force2), LANES):
            x, y, z = load(grad, node), load(grad, n + node), load(grad, 2 * n + node)
            add_to(force2, node, x * x + y * y + z * z)
        if index < steps:
            _drift(terms.merges, metric, momentum, step, velocity, end)
    error += _kinetic(momentum) + potential(terms, end)
    if accept(error, rng):
        copy(end, xyz)
    return error
