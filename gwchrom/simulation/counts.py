"""Draw a map's counts, in time proportional to its nonzero pixels."""

from collections.abc import Iterator

import numpy as np

from gwchrom.errors import InputError
from gwchrom.simulation import _kernels
from gwchrom.simulation.truth import Truth

_CHUNK_PIXELS = 2_000_000


def expected_total(truth: Truth) -> float:
    """Sum of the mean counts: exact near the diagonal, from a stratified sample beyond it."""
    n = len(truth.bins)
    rng = np.random.default_rng(0)
    total, first = 0.0, 0
    while first < n:
        width = 1 + first // max(8, 200_000 // n)
        i = np.arange(n - first)
        j = i + first + rng.integers(width, size=i.size)
        total += width * truth.expected_counts(i[j < n], j[j < n]).sum()
        first += width
    return float(total)


def draw_pixels(truth: Truth, rng: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
    """Chunks of the upper triangle's nonzero pixels, sorted by row and then column."""
    weight = truth.bins["bias"].to_numpy() * np.sqrt(truth.parameters["scale"])
    dispersion = float(truth.parameters["dispersion"] or np.inf)
    model = (*truth.geometry, weight, dispersion)
    blocks = _block_bounds(truth, weight)
    row = 0
    while row < weight.size:
        out = np.empty((3, _CHUNK_PIXELS + weight.size), np.int64)
        row, used = _kernels.draw_rows(*model, *blocks, row, rng, out)
        if out[2, :used].max(initial=0) >= 2**31:
            raise InputError("A pixel's count overflows 32 bits. Ask for fewer contacts.")
        yield dict(zip(("bin1_id", "bin2_id", "count"), out[:, :used], strict=True))


def _block_bounds(truth: Truth, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each node of a binary tree over the bins: radius about its middle bin, largest weight."""
    n = weight.size
    n_leaves = 1 << (n - 1).bit_length()
    radius, heaviest = np.zeros((len(truth.states), 2 * n_leaves)), np.zeros(2 * n_leaves)
    every = np.arange(n)
    for depth in range(n_leaves.bit_length()):
        size = n_leaves >> depth
        starts = every[::size]
        nodes = 2**depth + np.arange(starts.size)
        middle = np.minimum(every // size * size + size // 2, n - 1)
        heaviest[nodes] = np.maximum.reduceat(weight, starts)
        for layer in range(len(truth.states)):
            d2 = _kernels.squared_distances(truth.states, truth.traits, layer, layer, every, middle)
            radius[layer, nodes] = np.sqrt(np.maximum.reduceat(d2, starts))
    return radius, heaviest
