"""The Gaussian ensemble of most entropy, relative to a prior, that has given distances.

That is the prior plus one spring per observed pair, whose stiffness is the pair's miss over its
penalised variance. The covariance is solved for, and not the springs: they must cancel to many
digits, so a fit of them that ends early is far off, where one of the covariance is only smoother.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

CENTRE = -1  # as a second node: the centre of the nucleus
# The variances of counts are multiplied by the penalty. The rest are held to their errors.
CIS, TRANS, FIRM = range(3)
OBSERVATION = np.dtype(
    [
        ("first", "i4"),
        ("second", "i4"),
        ("square", "f4"),  # the mean squared distance
        ("error", "f4"),
        ("group", "i1"),
        ("held_out", "?"),
    ]
)
_TOLERANCE = 0.01  # nats per node that a fit may leave ungained
_MOST_STEPS, _MEMORY = 200, 5
_FIRST_STRIDE, _MOST_RETREATS, _PATIENCE = 0.1, 12, 5
_CURVATURE_PAIRS = 4000  # enough to scale the steps


def observations(**columns: np.ndarray | float) -> np.ndarray:
    table = np.zeros(np.size(columns["first"]), OBSERVATION)
    for name, values in columns.items():
        table[name] = values
    return table


class Fit(NamedTuple):
    shapes: np.ndarray  # the sectors' triangles, end to end, with the logarithms of their diagonals
    squares: np.ndarray  # per observation, held out or not, in the ensemble
    covariance: np.ndarray  # summed over axes; of nodes of one copy, or of different chromosomes
    shared: np.ndarray  # the same for the mean of each node's copies


class _Sector(NamedTuple):
    """Modes that are independent of all others: the copies' mean, or one chromosome's differences.

    Their covariance is B B^T, where B = modes @ a lower triangle, which is 1 under the prior.
    """

    nodes: slice
    modes: np.ndarray
    repeats: int
    cells: np.ndarray  # of the triangle, diagonal first

    @classmethod
    def of(cls, start: int, covariance: np.ndarray, repeats: int) -> "_Sector":
        variances, modes = np.linalg.eigh(covariance)
        modes = (modes * np.sqrt(repeats * variances))[:, ::-1].astype(np.float32)
        size = len(modes)
        cells = np.r_[np.arange(size) * (size + 1), np.flatnonzero(np.tri(size, k=-1))]
        return cls(slice(start, start + size), modes, repeats, cells)

    def triangle(self, shape: np.ndarray) -> np.ndarray:
        triangle = np.zeros(self.modes.size, np.float32)
        triangle[self.cells] = shape
        triangle[:: len(self.modes) + 1] = np.exp(shape[: len(self.modes)])
        return triangle.reshape(self.modes.shape)


@dataclass(frozen=True)
class Network:
    """Some nodes of one or more chromosomes. Copies are alike, so each node is listed once."""

    priors: list[np.ndarray]  # per chromosome, the covariance of its nodes
    copies: list[int]
    observed: np.ndarray
    centring: np.ndarray | None = None  # weights of a sum of nodes that has at most unit variance

    @cached_property
    def _sectors(self) -> list[_Sector]:
        means = [prior / copies for prior, copies in zip(self.priors, self.copies, strict=True)]
        shared = block_diag(*means)
        if self.centring is not None:
            pull = shared @ self.centring
            shared -= np.outer(pull, pull) / (1 + pull @ self.centring)
        starts = np.cumsum([0, *map(len, means)])
        return [_Sector.of(0, shared, 1)] + [
            _Sector.of(start, mean, copies - 1)
            for start, mean, copies in zip(starts, means, self.copies, strict=False)
            if copies > 1
        ]

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.cumsum([0, *(len(sector.cells) for sector in self._sectors)])

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Each observation's nodes and its cell, in a matrix with a last row for the centre."""
        size = sum(map(len, self.priors)) + 1
        first, second = (self.observed[end].astype(np.intp) % size for end in ("first", "second"))
        return first, second, first * size + second, size

    @cached_property
    def prior_squares(self) -> np.ndarray:
        return self._squares([sector.modes for sector in self._sectors])

    def _covariance(self, factors: list[np.ndarray]) -> np.ndarray:
        covariance = np.zeros((self._ends[3],) * 2, factors[0].dtype)
        for sector, factor in zip(self._sectors, factors, strict=False):
            covariance[sector.nodes, sector.nodes] += factor @ factor.T
        return covariance

    def _squares(self, factors: list[np.ndarray]) -> np.ndarray:
        (first, second, cell, _), covariance = self._ends, self._covariance(factors)
        variance = covariance.diagonal().copy()
        return variance.take(first) + variance.take(second) - 2 * covariance.take(cell)

    def _laplacian(self, springs: np.ndarray) -> np.ndarray:
        _, _, cell, size = self._ends
        matrix = np.zeros((size, size), np.float32)
        matrix.ravel()[cell] = -springs
        matrix += matrix.T
        np.fill_diagonal(matrix, -matrix.sum(axis=1))
        return matrix

    def _curvature(self, firmness: np.ndarray) -> np.ndarray:
        """Of the cost along each entry of the triangles, at the prior."""
        first, second, _, size = self._ends
        # Pairs are drawn by what they can add to it, since a few firm ones add most.
        heft = firmness * self.prior_squares**2
        chance = np.minimum(_CURVATURE_PAIRS * heft / (heft.sum() or 1), 1)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
        first, second, weight = first[rows], second[rows], firmness[rows] / chance[rows]
        parts = []
        for sector in self._sectors:
            modes = np.zeros((size, len(sector.modes)), np.float32)
            modes[sector.nodes] = sector.modes
            inside = np.count_nonzero(modes, axis=1) > 0
            felt = np.flatnonzero(inside[first] | inside[second])
            stretch = (modes[first[felt]] - modes[second[felt]]) ** 2 * np.sqrt(weight[felt, None])
            part = 2 * sector.repeats + 4 * (stretch.T @ stretch).ravel()[sector.cells]
            part[: len(sector.modes)] += 2 * sector.repeats
            parts.append(part)
        return np.concatenate(parts)

    def fit(self, penalty: float, start: np.ndarray | None, *, hold_out: bool) -> Fit:
        """`start` holds the shapes of an earlier fit."""
        observed, sectors = self.observed, self._sectors
        slack = np.where(observed["group"] == FIRM, 1, penalty) * observed["error"] ** 2
        firmness = (~(observed["held_out"] & hold_out) / slack).astype(np.float32)
        square, unit = observed["square"].copy(), self._curvature(firmness) ** -0.5

        def cost(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            """Half the squared misses over their slack, plus twice the relative entropy."""
            shapes = np.split(scaled * unit, self._bounds[1:-1])
            triangles = [s.triangle(shape) for s, shape in zip(sectors, shapes, strict=True)]
            factors = [s.modes @ t for s, t in zip(sectors, triangles, strict=True)]
            miss = self._squares(factors) - square
            laplacian = self._laplacian(miss * firmness)
            value, slopes = (miss**2 * firmness).sum(dtype=float) / 2, []
            for s, shape, triangle, factor in zip(sectors, shapes, triangles, factors, strict=True):
                size = len(triangle)
                value += s.repeats * (
                    (triangle**2).sum(dtype=float) - 2 * shape[:size].sum(dtype=float)
                )
                slope = s.modes.T @ (laplacian[s.nodes, s.nodes] @ factor) + s.repeats * triangle
                slopes.append(slope.take(s.cells))
                slopes[-1][:size] = slopes[-1][:size] * triangle.diagonal() - s.repeats
            return value, 2 * np.concatenate(slopes) * unit

        scaled = np.zeros_like(unit) if start is None else start / unit
        shapes = _minimise(cost, scaled, _TOLERANCE * self._ends[3]) * unit
        factors = [
            sector.modes.astype(float) @ sector.triangle(shape)
            for sector, shape in zip(sectors, np.split(shapes, self._bounds[1:-1]), strict=True)
        ]
        covariance, shared = (self._covariance(f)[:CENTRE, :CENTRE] for f in (factors, factors[:1]))
        return Fit(shapes, self._squares(factors), covariance, shared)


def _minimise(
    cost: Callable[[np.ndarray], tuple[float, np.ndarray]], x: np.ndarray, tolerance: float
) -> np.ndarray:
    """L-BFGS in float32. SciPy's takes longer over a step than the cost does."""
    value, gradient = cost(x)
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    values = [value]
    for _ in range(_MOST_STEPS):
        step, weights = -gradient, []
        for moved, bent, curvature in reversed(history):
            weights.append(moved @ step / curvature)
            step -= weights[-1] * bent
        step *= history[-1][2] / (history[-1][1] @ history[-1][1]) if history else _FIRST_STRIDE
        for (moved, bent, curvature), weight in zip(history, reversed(weights), strict=True):
            step += (weight - bent @ step / curvature) * moved
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(_MOST_RETREATS):
                value, following = cost(x + step)
                if value < values[-1]:
                    break
                step /= 3
            else:
                break  # only rounding is left
        if (curvature := step @ (following - gradient)) > 0:
            history = [*history[1 - _MEMORY :], (step, following - gradient, curvature)]
        x, gradient = x + step, following
        values.append(value)
        if len(values) > _PATIENCE and values[-1 - _PATIENCE] - value < tolerance:
            break
    return x
