"""Jumps between known minima, which carry a structure's offset from one to the other.

A structure is a rigid motion of (its nearest minimum + an offset). A jump keeps the motion and the
offset's normal coordinates, so between Gaussian modes only their weights decide its fate.
"""

from dataclasses import dataclass

import numpy as np

from gwchrom._simd import LANES
from gwchrom.presets.mcmc5c import _replicas, shapes
from gwchrom.presets.mcmc5c._pairs import Terms

_NUDGE = 3e-3  # of a coordinate, for differences of the float32 force


def hessian(terms: Terms, shape: np.ndarray) -> np.ndarray:
    """Second derivatives of the energy, as (bead x axis, bead x axis)."""
    rows, pull = [], np.empty((*shape.shape, LANES), np.float32)
    for first in range(0, shape.size, LANES // 2):
        nudges = _NUDGE * np.eye(LANES // 2, shape.size, first).reshape(-1, *shape.shape)
        _replicas.force(terms, shapes.to_lanes(shape + np.concatenate([-nudges, nudges])), pull)
        rows.append(np.subtract(*shapes.from_lanes(pull).reshape(2, LANES // 2, -1)))
    matrix = np.concatenate(rows)[: shape.size] * terms.alpha / (2 * _NUDGE)
    return (matrix + matrix.T) / 2


def _internal_basis(shape: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the offsets with no shift or turn in them."""
    turns = [np.cross(shape, axis).ravel() for axis in np.eye(3)]
    rigid = np.c_[np.tile(np.eye(3), (len(shape), 1)), np.transpose(turns)]
    return np.linalg.qr(rigid, mode="complete")[0][:, 6:]


def _log_inertia(centres: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """With `aligned` superposed on `centres`, the log volume that its turns sweep out."""
    overlap = centres.mT @ aligned
    trace = np.trace(overlap, axis1=-2, axis2=-1)[..., None, None]
    return np.linalg.slogdet(trace * np.eye(3) - overlap)[1]


@dataclass(frozen=True)
class Atlas:
    centres: np.ndarray  # (minimum, bead, axis)
    whiten: np.ndarray  # (minimum, normal coordinate, bead x axis)
    colour: np.ndarray  # the inverse of each
    log_volume: np.ndarray
    chances: np.ndarray  # of being proposed

    @classmethod
    def of(cls, terms: Terms, minima: np.ndarray, energies: np.ndarray) -> "Atlas":
        centres = minima @ shapes.superposition(minima, minima[0])[0]
        reference, whiten, colour, volumes = _internal_basis(centres[0]), [], [], []
        for centre in centres:
            basis = _internal_basis(centre)
            curvature, modes = np.linalg.eigh(basis.T @ hessian(terms, centre) @ basis)
            root, modes = np.sqrt(np.abs(curvature) + (4 / terms.wall) ** 2), basis @ modes
            # Named after the first minimum's, so that the parts they share keep their offsets.
            left, _, right = np.linalg.svd(modes.T @ reference)
            whiten.append(((modes * root) @ left @ right).T)
            colour.append((modes / root) @ left @ right)
            volumes.append(-np.log(root).sum())
        inertia = _log_inertia(centres, centres)
        log_weight = np.array(volumes) + inertia / 2 - energies
        chances = np.exp((log_weight - log_weight.max()) / 2) + 0.01
        log_volume = np.array(volumes) - inertia / 2
        return cls(centres, np.array(whiten), np.array(colour), log_volume, chances / chances.sum())

    def _nearest(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turns, gaps = shapes.superposition(centred[:, None], self.centres)
        nearest = gaps.argmin(axis=1)
        return nearest, turns[np.arange(len(centred)), nearest]

    def jump(self, current: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Proposals for (structure, bead, axis), and the log of their Hastings factors."""
        centred = shapes.centred(current)
        here, turn = self._nearest(centred)
        there = rng.choice(len(self.chances), len(current), p=self.chances)
        before = centred @ turn
        after = self.centres[there]
        for index, (a, b) in enumerate(zip(here, there, strict=True)):
            normal = self.whiten[a] @ (before[index] - self.centres[a]).ravel()
            after[index] += (self.colour[b] @ normal).reshape(-1, 3)
        odds = self.log_volume - np.log(self.chances)
        factor = odds[there] + _log_inertia(self.centres[there], after)
        factor -= odds[here] + _log_inertia(self.centres[here], before)
        found, twist = self._nearest(after)
        returns = (found == there) & (np.abs(twist - np.eye(3)).max(axis=(1, 2)) < 1e-3)
        proposals = after @ turn.mT + (current - centred)
        return proposals, np.where(returns & (here != there), factor, -np.inf)
