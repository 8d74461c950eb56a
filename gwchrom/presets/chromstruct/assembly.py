"""Solve a block whose beads are bins or solved blocks, and put those blocks in their places."""

from typing import NamedTuple

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.chromstruct import _anneal
from gwchrom.presets.chromstruct.blocks import BlockModel

_FITTED_SHARE = 0.3  # of a block's pairs: those with the most contacts
_RADIUS_SHARE = 0.3  # of the strength of a sub-chain's first principal component


class Solution(NamedTuple):
    bins: np.ndarray  # (bin, axis) centres in nm
    points: np.ndarray  # (3, axis): as a bead, its first end, its centroid and its last end
    radius: float  # as a bead
    score: float = 0.0
    inner_score: float = 0.0  # of all the blocks inside it
    cycles: int = 0


def sphere(radius: float) -> Solution:
    return Solution(np.zeros((1, 3)), np.outer([-1, 0, 1], [radius, 0, 0]), radius)


def fitted_counts(counts: np.ndarray) -> np.ndarray:
    """The counts of the pairs that the data term sums over, and zero elsewhere."""
    apart = np.triu(counts, 2)
    values = counts[np.triu_indices(len(counts), 2)]
    return apart * (apart >= np.quantile(values, 1 - _FITTED_SHARE))


def _frame(points: np.ndarray) -> np.ndarray:
    """Right-handed rows: along a bead's axis, towards its centroid, and across both."""
    basis, triangle = np.linalg.qr(np.c_[points[2] - points[0], points[1] - points[0]])
    along, towards = (basis * np.where(triangle.diagonal() < 0, -1, 1)).T
    return np.array([along, towards, np.cross(along, towards)])


def straight_chain(beads: list[Solution], rng: np.random.Generator) -> np.ndarray:
    """The beads end to end along x, each spun at random about it, laid out for `_anneal`."""
    chain = np.zeros((6, len(beads) + 1 + LANES), np.float32)
    for k, bead in enumerate(beads):
        _, centroid, end = (bead.points - bead.points[0]) @ _frame(bead.points).T
        spin, start = rng.uniform(0, 2 * np.pi), chain[3, k]
        chain[:3, k] = start + centroid[0], centroid[1] * np.cos(spin), centroid[1] * np.sin(spin)
        chain[3, k + 1] = start + end[0]
    return chain


def _placed(bead: Solution, points: np.ndarray) -> np.ndarray:
    if len(bead.bins) == 1:
        return points[1:2]
    return (bead.bins - bead.points[0]) @ _frame(bead.points).T @ _frame(points) + points[0]


def solve(
    model: BlockModel, block: int, beads: list[Solution], tolerance: float, rng: np.random.Generator
) -> Solution:
    weight = fitted_counts(model.counts_of(block)) / model.widest
    score = _anneal.score_of(weight, np.array([bead.radius for bead in beads]))
    chain = straight_chain(beads, rng)
    final, cycles = _anneal.anneal(score, chain, tolerance, rng)
    centroids, joints = chain[:3, : len(beads)].T.astype(float), chain[3:].T.astype(float)
    triples = np.stack([joints[: len(beads)], centroids, joints[1 : len(beads) + 1]], axis=1)
    middle = centroids.mean(axis=0)
    return Solution(
        np.concatenate([_placed(*pair) for pair in zip(beads, triples, strict=True)]),
        np.array([joints[0], middle, joints[len(beads)]]),
        _RADIUS_SHARE * float(np.linalg.norm(centroids - middle, 2)),
        final,
        sum(bead.score + bead.inner_score for bead in beads),
        cycles,
    )
