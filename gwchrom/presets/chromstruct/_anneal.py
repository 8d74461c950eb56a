"""Annealing of one block. A chain is float32 (6, width): the beads' centroids, then their joints.

Joint k begins bead k and ends bead k - 1. Rows have a vector of padding past the last joint.
"""

from typing import Any, NamedTuple

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, load, maximum, splat, sqrt, store, total

_TURN = 0.05  # radians, at most
_STEEPNESS = 4.0  # of the constraint's shoulder, per sum of radii
_BALANCE = 0.005  # the constraint's mean over the fit's, among random chains
_PERIOD, _MOST_CYCLES = 500, 50_000
_FIRST_TEMPERATURE, _HOT_ENOUGH, _COOLING = 4000.0, 0.9, 0.998


class Score(NamedTuple):
    """Float32 (bead, width) arrays that are zero in the padding."""

    weight: np.ndarray  # of a pair's squared miss
    touch: np.ndarray  # the sum of its radii
    steepness: np.ndarray


def score_of(weight: np.ndarray, radius: np.ndarray) -> Score:
    touch = radius[:, None] + radius
    arrays = (weight, touch, _STEEPNESS / touch)
    return Score(*(np.pad(array, ((0, 0), (0, LANES + 1))).astype("f4") for array in arrays))


@inlined
def _fill_row(
    score: Score, fit: float, balance: float, chain: Any, i: int, first: int, tail: Any, terms: Any
) -> Any:
    """Store and sum the terms of bead i of `chain` with the beads of `tail` from `first` on."""
    beads, width = score.touch.shape
    summed = splat(0.0)
    for j in range(first, beads, LANES):
        x, y = load(tail, j) - chain[0, i], load(tail, width + j) - chain[1, i]
        z, at = load(tail, 2 * width + j) - chain[2, i], i * width + j
        distance, touch = sqrt(x * x + (y * y + (z * z + 1e-6))), load(score.touch, at)
        miss = distance - touch
        u = miss * load(score.steepness, at)
        power = (u * u) * (u * u) * u
        size = maximum(power, 0 - power)
        repulsion = touch * (1 + (size - power)) / (distance * (1 + size))
        term = load(score.weight, at) * miss * miss * fit + repulsion * (balance / 2)
        store(terms, at, term)
        summed += term
    return summed


@kernel
def evaluate(score: Score, fit: float, balance: float, chain: Any, terms: np.ndarray) -> float:
    """fit x the data term + balance x the constraint. `terms` gets each pair's part."""
    summed = 0.0
    for i in range(len(terms)):
        summed += total(_fill_row(score, fit, balance, chain, i, i + 1, chain, terms))
    return summed


@inlined
def _half_turn(x: float, y: float, z: float, rng: np.random.Generator) -> tuple[float, ...]:
    """The quaternion of a small random turn about a vector."""
    half = _TURN * (rng.random() - 0.5)
    scale = half * (1 - half * half / 6) / np.sqrt(x * x + y * y + z * z + 1e-300)
    return 1 - half * half * (0.5 - half * half / 24), x * scale, y * scale, z * scale


@inlined
def _turn_tail(chain: np.ndarray, k: int, beads: int, trial: np.ndarray, rng: Any) -> None:
    """About joint k: first about the normal of its two beads' axes, then about the first axis."""
    width, px, py, pz = chain.shape[1], float(chain[3, k]), float(chain[4, k]), float(chain[5, k])
    ax, ay, az = px - chain[3, k - 1], py - chain[4, k - 1], pz - chain[5, k - 1]
    bx, by, bz = chain[3, k + 1] - px, chain[4, k + 1] - py, chain[5, k + 1] - pz
    nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    if nx == 0 and ny == 0 and nz == 0:  # straight, so any normal serves
        nx, ny, nz = (-ay, ax, 0.0) if abs(ax) > abs(az) else (0.0, -az, ay)
    e, f, g, h = _half_turn(nx, ny, nz, rng)
    a, b, c, d = _half_turn(ax, ay, az, rng)
    w, x = a * e - b * f - c * g - d * h, a * f + b * e + c * h - d * g
    y, z = a * g - b * h + c * e + d * f, a * h + b * g - c * f + d * e
    for row in (0, 3 * width):
        for at in range(row + k, row + beads + 1, LANES):
            u, v = load(chain, at), load(chain, at + width)
            t = load(chain, at + 2 * width)
            # Added as a small change, so that rounding does not stretch the chain.
            du, dv, dt = u - px, v - py, t - pz
            cu, cv, ct = (dt * y - dv * z) * 2, (du * z - dt * x) * 2, (dv * x - du * y) * 2
            store(trial, at, u + (cu * w + (ct * y - cv * z)))
            store(trial, at + width, v + (cv * w + (cu * z - ct * x)))
            store(trial, at + 2 * width, t + (ct * w + (cv * x - cu * y)))


@kernel
def cycles(
    score: Score,
    balance: float,
    chain: np.ndarray,
    temperature: float,
    cooling: float,
    history: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Visit every joint once for each entry of `history`, which gets the scores.

    Returns the share of uphill moves that were accepted.
    """
    beads, width = score.touch.shape
    terms, fresh, trial = np.zeros_like(score.touch), np.zeros_like(score.touch), chain.copy()
    current, uphill, climbed = evaluate(score, 1.0, balance, chain, terms), 0, 0
    for cycle in range(len(history)):
        for k in range(1, beads):
            _turn_tail(chain, k, beads, trial, rng)
            change = splat(0.0)
            for i in range(k):
                change += _fill_row(score, 1.0, balance, chain, i, k, trial, fresh)
                for at in range(i * width + k, i * width + beads, LANES):
                    change -= load(terms, at)
            rise = total(change)
            uphill += rise > 0
            if rise <= 0 or rise < temperature * rng.standard_exponential():
                climbed, current = climbed + (rise > 0), current + rise
                for i in range(k):
                    for at in range(i * width + k, i * width + beads, LANES):
                        store(terms, at, load(fresh, at))
                for row in range(6):
                    for at in range(row * width + k, row * width + beads + 1, LANES):
                        store(chain, at, load(trial, at))
        history[cycle], temperature = current, temperature * cooling
    return climbed / uphill if uphill else 1.0


@kernel
def anneal(score: Score, chain: np.ndarray, tolerance: float, rng: Any) -> tuple[float, int]:
    """Balance the score, warm up and cool, in place. Returns the score and the cycles cooled."""
    history, terms = np.empty(_MOST_CYCLES), np.zeros_like(score.touch)
    fit = constraint = 0.0
    for _ in range(_PERIOD):
        cycles(score, 0.0, chain, np.inf, 1.0, history[:1], rng)
        fit += evaluate(score, 1.0, 0.0, chain, terms)
        constraint += evaluate(score, 0.0, 1.0, chain, terms)
    balance = _BALANCE * fit / constraint if fit else 1.0
    temperature = _FIRST_TEMPERATURE
    while True:
        share = cycles(score, balance, chain, temperature, 1.0, history[:_PERIOD], rng)
        if share > _HOT_ENOUGH:
            break
        temperature *= 1.2 / max(share, 0.01) ** 1.5
    done, stride = 0, _PERIOD // 20
    while done < _MOST_CYCLES:
        cycles(score, balance, chain, temperature, _COOLING, history[done : done + stride], rng)
        done, temperature = done + stride, temperature * _COOLING**stride
        recent = history[max(done - _PERIOD, 0) : done]
        if done >= _PERIOD and recent.max() - recent.min() <= tolerance * recent.max():
            break
    return evaluate(score, 1.0, balance, chain, terms), done
