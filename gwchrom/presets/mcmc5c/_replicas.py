"""Moves of eight replicas at once, one to a lane. Positions are float32 (bead, axis, lane)."""

from typing import Any, NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, add_to, load, log, maximum, splat, store
from gwchrom.presets.mcmc5c._pairs import TINY, Terms, decay
from gwchrom.samplers._metropolis import accept, jitter

_BEAD = 3 * LANES  # floats
_LONGEST_MOVE = 0.5  # of a coordinate in one step of descent


class Metric(NamedTuple):
    """A float32 (bead, bead) mass matrix, the same for each axis."""

    root: np.ndarray  # its Cholesky factor
    inverse: np.ndarray


@inlined
def _point(xyz: np.ndarray, bead: int) -> tuple[Any, Any, Any]:
    at = bead * _BEAD
    return load(xyz, at), load(xyz, at + LANES), load(xyz, at + 2 * LANES)


@inlined
def _add(xyz: np.ndarray, bead: int, x: Any, y: Any, z: Any) -> None:
    add_to(xyz, bead * _BEAD, x)
    add_to(xyz, bead * _BEAD + LANES, y)
    add_to(xyz, bead * _BEAD + 2 * LANES, z)


@inlined
def _energy(terms: Terms, alpha: float, xyz: np.ndarray) -> np.ndarray:
    sums, row, slope = np.zeros(LANES), np.empty(LANES, np.float32), splat(terms.slope)
    observed, gain, floor = terms.observed, terms.gain, terms.floor
    for i in range(len(xyz)):
        x, y, z = _point(xyz, i)
        own = splat(0.0)
        for j in range(i):
            if gain[i, j]:
                a, b, c = _point(xyz, j)
                square = (x - a) * (x - a) + ((y - b) * (y - b) + ((z - c) * (z - c) + TINY))
                mean = decay(1 / square, alpha) * gain[i, j]
                variance, miss = mean * slope + floor[i, j], mean - observed[i, j]
                own += miss * miss / variance + log(variance)
        store(row, 0, own)
        for lane in range(LANES):
            far = max(abs(xyz[i, 0, lane]), abs(xyz[i, 1, lane]), abs(xyz[i, 2, lane]))
            sums[lane] += 0.5 * row[lane] if far <= terms.wall else np.inf
    return sums


@kernel
def energy(terms: Terms, xyz: np.ndarray) -> np.ndarray:
    """Per lane, minus the log likelihood, up to a constant. It is infinite outside the box."""
    return _energy(terms, 2.0, xyz) if terms.alpha == 2 else _energy(terms, terms.alpha, xyz)


@inlined
def _force(terms: Terms, alpha: float, xyz: np.ndarray, result: np.ndarray) -> None:
    observed, gain, floor, slope = terms.observed, terms.gain, terms.floor, splat(terms.slope)
    row = np.empty((len(xyz), LANES), np.float32)
    for i in range(len(xyz)):
        x, y, z = _point(xyz, i)
        # Three short loops: in one, the two divisions would wait on each other.
        for j in range(i):
            a, b, c = _point(xyz, j)
            square = (x - a) * (x - a) + ((y - b) * (y - b) + ((z - c) * (z - c) + TINY))
            store(row, j * LANES, 1 / square)
        for j in range(i):
            inverse = load(row, j * LANES)
            mean = decay(inverse, alpha) * gain[i, j]
            precision = 1 / (mean * slope + floor[i, j])
            miss = (mean - observed[i, j]) * precision
            push = (miss + (precision - miss * miss) * (slope * 0.5)) * (mean * inverse)
            store(row, j * LANES, push)
        fx, fy, fz = splat(0.0), splat(0.0), splat(0.0)
        for j in range(i):
            (a, b, c), push = _point(xyz, j), load(row, j * LANES)
            dx, dy, dz = (a - x) * push, (b - y) * push, (c - z) * push
            fx, fy, fz = fx - dx, fy - dy, fz - dz
            _add(result, j, dx, dy, dz)
        store(result, i * _BEAD, fx)
        store(result, i * _BEAD + LANES, fy)
        store(result, i * _BEAD + 2 * LANES, fz)


@kernel
def force(terms: Terms, xyz: np.ndarray, result: np.ndarray) -> None:
    """Minus the gradient of `energy`, over alpha."""
    if terms.alpha == 2:
        _force(terms, 2.0, xyz, result)
    else:
        _force(terms, terms.alpha, xyz, result)


@kernel
def _multiply(matrix: np.ndarray, vectors: np.ndarray, result: np.ndarray) -> None:
    """result = matrix @ vectors. Three rows at a time keep the multipliers busy."""
    n = len(vectors)
    for at in range(0, result.size, LANES):
        store(result, at, splat(0.0))
    for one in range(0, n, 3):
        two, three = min(one + 1, n - 1), min(one + 2, n - 1)
        x1 = y1 = z1 = x2 = y2 = z2 = x3 = y3 = z3 = splat(0.0)
        for j in range(n):
            x, y, z = _point(vectors, j)
            a, b, c = matrix[one, j], matrix[two, j], matrix[three, j]
            x1, y1, z1 = x1 + x * a, y1 + y * a, z1 + z * a
            x2, y2, z2 = x2 + x * b, y2 + y * b, z2 + z * b
            x3, y3, z3 = x3 + x * c, y3 + y * c, z3 + z * c
        _add(result, one, x1, y1, z1)
        if two > one:
            _add(result, two, x2, y2, z2)
        if three > two:
            _add(result, three, x3, y3, z3)


@inlined
def _advance(values: np.ndarray, change: np.ndarray, by: Any) -> None:
    for at in range(0, values.size, LANES):
        add_to(values, at, load(change, at) * by)


@inlined
def _dot(one: np.ndarray, other: np.ndarray) -> Any:
    total = splat(0.0)
    for at in range(0, one.size, LANES):
        total += load(one, at) * load(other, at)
    return total


@kernel
def trajectory(
    terms: Terms,
    metric: Metric,
    xyz: np.ndarray,
    energies: np.ndarray,
    power: np.ndarray,
    step: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """One HMC trajectory under the likelihood to each lane's `power`, in place.

    Returns each lane's energy error.
    """
    end, momentum, work = xyz.copy(), np.empty_like(xyz), np.empty_like(xyz)
    noise, lanes = work.reshape(-1), np.empty((3, LANES), np.float32)
    for at in range(noise.size):
        noise[at] = rng.standard_normal()
    _multiply(metric.root, work, momentum)
    before = _dot(work, work)
    factor, steps = jitter(1.0, steps, rng)
    for lane in range(LANES):
        lanes[0, lane] = factor * step[lane] / np.sqrt(power[lane])
        lanes[1, lane] = lanes[0, lane] * power[lane] * terms.alpha
    drift, kick = load(lanes, 0), load(lanes, LANES)
    for index in range(steps + 1):
        force(terms, end, work)
        _advance(momentum, work, kick * (0.5 if index == 0 or index == steps else 1.0))
        _multiply(metric.inverse, momentum, work)
        if index < steps:
            _advance(end, work, drift)
    store(lanes, 2 * LANES, _dot(momentum, work) - before)
    error = energy(terms, end)
    for lane in range(LANES):
        reached = error[lane]
        error[lane] = power[lane] * (reached - energies[lane]) + 0.5 * lanes[2, lane]
        if accept(error[lane], rng):
            energies[lane] = reached
            for bead in range(len(xyz)):
                for axis in range(3):
                    xyz[bead, axis, lane] = end[bead, axis, lane]
    return error


@kernel
def descend(terms: Terms, metric: Metric, xyz: np.ndarray, steps: int) -> None:
    """Go down towards a minimum of `energy`, in place, with Barzilai and Borwein's short step."""
    pull, way = np.zeros_like(xyz), np.zeros_like(xyz)
    old_pull, old_way = np.zeros_like(xyz), np.zeros_like(xyz)
    lanes = np.ones((4, LANES), np.float32)
    for index in range(steps):
        force(terms, xyz, pull)
        _multiply(metric.inverse, pull, way)
        _advance(old_pull, pull, -1.0)
        store(lanes, LANES, _dot(old_way, old_pull))
        _advance(old_way, way, -1.0)
        store(lanes, 2 * LANES, _dot(old_way, old_pull))
        longest = splat(TINY)
        for at in range(0, xyz.size, LANES):
            longest = maximum(longest, load(way, at) * load(way, at))
        store(lanes, 3 * LANES, longest)
        for lane in range(LANES):
            bend, change = lanes[1, lane], lanes[2, lane]
            step = lanes[0, lane] * (bend / change if index and bend > 0 and change > 0 else 2.0)
            lanes[0, lane] = min(step, _LONGEST_MOVE / np.sqrt(lanes[3, lane]))
        _advance(xyz, way, load(lanes, 0))
        pull, way, old_pull, old_way = old_pull, old_way, pull, way
