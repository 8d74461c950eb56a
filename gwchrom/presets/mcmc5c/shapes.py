"""Geometry of (structure, bead, axis) arrays, and their passage to and from the lanes."""

import numpy as np


def to_lanes(shapes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(shapes.transpose(1, 2, 0), np.float32)


def from_lanes(xyz: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(xyz.transpose(2, 0, 1), float)


def centred(shapes: np.ndarray) -> np.ndarray:
    return shapes - shapes.mean(axis=-2, keepdims=True)


def superposition(shapes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For centred arrays: the turn or mirror with `shapes @ turn` nearest, and the squared gap."""
    left, overlap, right = np.linalg.svd(shapes.mT @ targets)
    sizes = (shapes**2).sum(axis=(-2, -1)) + (targets**2).sum(axis=(-2, -1))
    return left @ right, sizes - 2 * overlap.sum(axis=-1)


def random_stretch(beads: int, rng: np.random.Generator) -> slice:
    """At most half of the beads, with lengths even on a log scale. Ends have their share."""
    length = int((beads // 2 + 1) ** rng.random())
    start = int(np.clip(rng.integers(-length // 2, beads - length // 2), 0, beads - length))
    return slice(start, start + length)


def mirrored(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Copies with one stretch reflected, in a plane through its flanks and a third point.

    The reflection moves none of the three, so it is its own inverse and keeps volumes.
    """
    beads = shapes.shape[1]
    stretch = random_stretch(beads, rng)
    others = np.r_[: stretch.start, stretch.stop : beads]
    flanks = [stretch.start - 1, stretch.stop]
    first, second = (shapes[:, b if 0 <= b < beads else rng.choice(others)] for b in flanks)
    is_own = stretch.stop - stretch.start > 1 and rng.random() < 0.5
    third = shapes[:, stretch].mean(axis=1) if is_own else shapes[:, rng.choice(others)]
    normal = np.cross(second - first, third - first)[:, None]
    normal /= np.maximum(np.linalg.norm(normal, axis=2, keepdims=True), 1e-30)
    result = shapes.copy()
    result[:, stretch] -= 2 * ((shapes[:, stretch] - first[:, None]) @ normal.mT) * normal
    return result
