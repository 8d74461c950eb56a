"""Distances, contact rates and counts of pairs of bins.

`position` has dims (layer, bin, axis), with a layer for each copy of the first state, then of the
next. A bin with fewer `copies` than the most repeats its last. `traits` has one row per bin and the
columns below, which describe how cells vary about those positions; they are zero for a structure.
`law` is (alpha, core², squared distance that stands for a bin with itself).
"""

import numpy as np

from gwchrom._jit import kernel

CHROM, CONTOUR, RADIAL, SPREAD, SHRINK, TO_CENTRE = range(6)
FLAVOUR, N_FLAVOURS = 6, 2
DOMAIN, DOMAIN_SPREAD, N_LEVELS = 8, 11, 3
N_TRAITS = 14


@kernel
def squared_distance(
    position: np.ndarray, traits: np.ndarray, a: int, b: int, i: int, j: int
) -> float:
    """From bin i in layer a to j in b, as a mean over cells of one state. Its root is a metric."""
    d2 = 0.0
    for axis in range(position.shape[2]):
        d2 += (position[a, i, axis] - position[b, j, axis]) ** 2
    if a == b and traits[i, CHROM] == traits[j, CHROM]:
        d2 += abs(traits[i, CONTOUR] - traits[j, CONTOUR]) ** (2 / 3)
        d2 += (traits[i, RADIAL] - traits[j, RADIAL]) ** 2
    else:
        d2 += traits[i, SPREAD] + traits[j, SPREAD]
    for level in range(N_LEVELS):
        if a != b or traits[i, DOMAIN + level] != traits[j, DOMAIN + level]:
            d2 += traits[i, DOMAIN_SPREAD + level] + traits[j, DOMAIN_SPREAD + level]
    # |k_i y_i - k_j y_j|², with y measured from the centroid of the compacted region.
    ki, kj = 1 - traits[i, SHRINK], 1 - traits[j, SHRINK]
    d2 = ki * kj * d2 + (ki - kj) * (ki * traits[i, TO_CENTRE] - kj * traits[j, TO_CENTRE])
    return max(d2, 0.0)


@kernel
def squared_distances(
    position: np.ndarray, traits: np.ndarray, a: int, b: int, bin1: np.ndarray, bin2: np.ndarray
) -> np.ndarray:
    d2 = np.empty(bin1.size)
    for k in range(bin1.size):
        d2[k] = squared_distance(position, traits, a, b, bin1[k], bin2[k])
    return d2


@kernel
def decay(d2: float, alpha: float) -> float:
    return 1 / (d2 * np.sqrt(d2)) if alpha == 3 else d2 ** (-alpha / 2)


@kernel
def rate(
    position: np.ndarray,
    traits: np.ndarray,
    fractions: np.ndarray,
    copies: np.ndarray,
    law: tuple,
    i: int,
    j: int,
) -> float:
    """Contact rate of a pair, summed over pairs of copies, before biases and depth."""
    alpha, core2, self2 = law
    total = unlike = 0.0
    if i == j:
        total = copies[i] * decay(self2 * (1 - traits[i, SHRINK]) ** 2 + core2, alpha)
    most = len(position) // fractions.size
    for state in range(fractions.size):
        low = state * most
        for a in range(low, low + copies[i]):
            for b in range(a + 1 if i == j else low, low + copies[j]):
                d2 = squared_distance(position, traits, a, b, i, j)
                total += fractions[state] * decay(d2 + core2, alpha)
    for column in range(FLAVOUR, FLAVOUR + N_FLAVOURS):
        unlike += (traits[i, column] - traits[j, column]) ** 2
    return total * np.exp(-unlike)


@kernel
def rates(
    position: np.ndarray,
    traits: np.ndarray,
    fractions: np.ndarray,
    copies: np.ndarray,
    law: tuple,
    bin1: np.ndarray,
    bin2: np.ndarray,
) -> np.ndarray:
    result = np.empty(bin1.size)
    for k in range(bin1.size):
        result[k] = rate(position, traits, fractions, copies, law, bin1[k], bin2[k])
    return result


@kernel
def rare_count(mean: float, dispersion: float, u: float) -> int:
    """The least k with P(count > k) <= u. It takes k steps, so it suits small means."""
    if dispersion == np.inf:
        log_zero, a, b = -mean, mean, 0.0
    else:
        b = mean / (mean + dispersion)
        log_zero, a = dispersion * np.log1p(-b), dispersion * b
    mass, tail, k = np.exp(log_zero), -np.expm1(log_zero), 0
    while tail > u and mass > 0:
        mass *= (a + b * k) / (k + 1)
        tail -= mass
        k += 1
    return k


@kernel
def draw_rows(
    position: np.ndarray,
    traits: np.ndarray,
    fractions: np.ndarray,
    copies: np.ndarray,
    law: tuple,
    weight: np.ndarray,
    dispersion: float,
    radius: np.ndarray,
    heaviest: np.ndarray,
    row: int,
    rng: np.random.Generator,
    out: np.ndarray,
) -> tuple[int, int]:
    """Fill `out` (3, room) with sorted pixels from `row` on. Return the next row and their number.

    Each row walks a binary tree of blocks of columns (node k has children 2k and 2k + 1). The
    triangle inequality bounds the mean count in a block. Since P(count > 0) <= mean, only that
    share of its pixels is looked at, and the result is still exact.
    """
    n, n_leaves, used = weight.size, heaviest.size // 2, 0
    most = len(position) // fractions.size
    while row < n and used + n - row <= out.shape[1]:
        node, size = 1, n_leaves
        while weight[row] > 0:
            first = node * size - n_leaves
            start, stop = max(first, row), min(first + size, n)
            if start < stop and heaviest[node] > 0:
                bound, tight = 1.0, False
                if first > row:
                    bound, tight, middle = 0.0, True, min(first + size // 2, n - 1)
                    for state in range(fractions.size):
                        low = state * most
                        for a in range(low, low + copies[row]):
                            for b in range(low, low + most):
                                d = np.sqrt(squared_distance(position, traits, a, b, row, middle))
                                gap = max(d - radius[b, node], 1e-9)
                                bound += fractions[state] * decay(gap * gap + law[1], law[0])
                                tight = tight and gap > 0.7 * d
                    bound *= weight[row] * heaviest[node]
                if size > 16 and not tight and bound * size > 8:
                    node, size = 2 * node, size // 2
                    continue
                sparse = bound < 0.5
                stride = -1 / np.log1p(-bound) if sparse else 0.0
                column = start - 1
                while True:
                    skip = stride * rng.standard_exponential() if sparse else 0.0
                    if not skip < stop - column - 1:
                        break
                    column += 1 + int(skip)
                    mean = rate(position, traits, fractions, copies, law, row, column)
                    mean *= weight[row] * weight[column]
                    if sparse:
                        u = bound * rng.random()
                        count = rare_count(mean, dispersion, u) if u < mean else 0
                    else:
                        if dispersion != np.inf:
                            mean *= rng.standard_gamma(dispersion) / dispersion
                        count = rng.poisson(mean)
                    if count > 0:
                        out[0, used], out[1, used], out[2, used] = row, column, count
                        used += 1
            while node % 2 == 1:
                node, size = node // 2, 2 * size
            if node == 0:
                break
            node += 1
        row += 1
    return row, used
