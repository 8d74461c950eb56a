"""The paper's move: one bead at a time, at a cost linear in beads."""

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, load, log, splat, store, total
from gwchrom.presets.mcmc5c._pairs import TINY, Terms, decay

_PER_LOG = 4 * LANES  # partners whose ratios of variance are multiplied under one logarithm
_BATCH = 256  # steps drawn at once


@kernel
def _fill_ball(steps: np.ndarray, radius: float, rng: np.random.Generator) -> None:
    """By rejection from the cube, with no branch to mispredict."""
    filled = 0
    while filled < len(steps):
        u, v, w = 2 * rng.random() - 1, 2 * rng.random() - 1, 2 * rng.random() - 1
        steps[filled, 0], steps[filled, 1], steps[filled, 2] = radius * u, radius * v, radius * w
        filled += u * u + v * v + w * w <= 1


@inlined
def _walk(
    terms: Terms, alpha: float, xyz: np.ndarray, radius: float, moves: int, rng: np.random.Generator
) -> int:
    observed, gain, floor, slope = terms.observed, terms.gain, terms.floor, splat(terms.slope)
    (beads, width), taken = gain.shape, 0
    means, steps = np.empty((2, width), np.float32), np.empty((min(moves, _BATCH), 3), np.float32)
    for move in range(moves):
        k = move % _BATCH
        if k == 0:
            _fill_ball(steps, radius, rng)
        bead, allowed = int(rng.random() * beads), rng.standard_exponential()
        x, y, z = xyz[0, bead], xyz[1, bead], xyz[2, bead]
        a, b, c = x + steps[k, 0], y + steps[k, 1], z + steps[k, 2]
        for j in range(0, width, LANES):
            p, q, r = load(xyz, j), load(xyz, width + j), load(xyz, 2 * width + j)
            old = (p - x) * (p - x) + ((q - y) * (q - y) + ((r - z) * (r - z) + TINY))
            new = (p - a) * (p - a) + ((q - b) * (q - b) + ((r - c) * (r - c) + TINY))
            store(means, j, decay(1 / old, alpha) * load(gain, bead * width + j))
            store(means, width + j, decay(1 / new, alpha) * load(gain, bead * width + j))
        rise = splat(0.0)
        for start in range(0, width, _PER_LOG):
            ratio = splat(1.0)
            for j in range(start, min(start + _PER_LOG, width), LANES):
                at, old, new = bead * width + j, load(means, j), load(means, width + j)
                was, now = 1 / (old * slope + load(floor, at)), new * slope + load(floor, at)
                old, new = old - load(observed, at), new - load(observed, at)
                rise += new * new / now - old * old * was
                ratio *= now * was
            rise += log(ratio)
        if allowed > 0.5 * total(rise) and max(abs(a), abs(b), abs(c)) <= terms.wall:
            xyz[0, bead], xyz[1, bead], xyz[2, bead] = a, b, c
            taken += 1
    return taken


@kernel
def walk(terms: Terms, xyz: np.ndarray, radius: float, moves: int, rng: np.random.Generator) -> int:
    """Metropolis moves of random beads within a ball, in place. Returns how many were accepted.

    `xyz` is float32 (axis, partner).
    """
    if terms.alpha == 2:
        return _walk(terms, 2.0, xyz, radius, moves, rng)
    return _walk(terms, terms.alpha, xyz, radius, moves, rng)
