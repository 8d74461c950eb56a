"""The paper's move: one bead at a time, at a cost linear in beads."""

import numpy as np

from gwchrom._jit import inlined, kernel
from gwchrom._simd import LANES, load, log, splat, total
from gwchrom.presets.mcmc5c._pairs import TINY, Terms, decay

_PER_LOG = 4 * LANES  # partners whose ratios of variance are multiplied under one logarithm


@inlined
def _walk(
    terms: Terms, alpha: float, xyz: np.ndarray, radius: float, moves: int, rng: np.random.Generator
) -> int:
    observed, gain, floor, slope = terms.observed, terms.gain, terms.floor, splat(terms.slope)
    (beads, width), taken = gain.shape, 0
    for _ in range(moves):
        bead, u, v, w = int(rng.random() * beads), 1.0, 1.0, 1.0
        while u * u + v * v + w * w > 1:
            u, v, w = 2 * rng.random() - 1, 2 * rng.random() - 1, 2 * rng.random() - 1
        x, y, z = xyz[0, bead], xyz[1, bead], xyz[2, bead]
        a, b, c = np.float32(x + radius * u), np.float32(y + radius * v), np.float32(z + radius * w)
        rise = splat(0.0)
        for start in range(0, width, _PER_LOG):
            ratio = splat(1.0)
            for j in range(start, min(start + _PER_LOG, width), LANES):
                p, q, r = load(xyz, j), load(xyz, width + j), load(xyz, 2 * width + j)
                at = bead * width + j
                old = (p - x) * (p - x) + ((q - y) * (q - y) + ((r - z) * (r - z) + TINY))
                new = (p - a) * (p - a) + ((q - b) * (q - b) + ((r - c) * (r - c) + TINY))
                old = decay(1 / old, alpha) * load(gain, at)
                new = decay(1 / new, alpha) * load(gain, at)
                was, now = 1 / (old * slope + load(floor, at)), new * slope + load(floor, at)
                old, new = old - load(observed, at), new - load(observed, at)
                rise += new * new / now - old * old * was
                ratio *= now * was
            rise += log(ratio)
        inside = max(abs(a), abs(b), abs(c)) <= terms.wall
        if rng.standard_exponential() > 0.5 * total(rise) and inside:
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
