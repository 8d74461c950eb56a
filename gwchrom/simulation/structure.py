"""One genome structure: self-avoiding chains that fill a spherical nucleus, in territories."""

import numpy as np
from scipy.spatial import KDTree


def bead_spacing(radius: float, n_beads: int) -> float:
    """Side of the cube that each bead has to itself."""
    return radius * (4 * np.pi / (3 * n_beads)) ** (1 / 3)


def fold_genome(sizes: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    """Positions (bin, 3) of chains of `sizes` beads.

    Each chromosome starts as one bead, and the beads are split in two and relaxed until there
    are enough. Nothing moves far after a split, so every scale keeps a territory of its own and
    distance grows as the cube root of separation.
    """
    counts = np.ones_like(sizes)
    xyz = rng.normal(scale=radius / 3, size=(sizes.size, 3))
    for level in range(int(sizes.max() - 1).bit_length(), -1, -1):
        chains = np.split(xyz, np.cumsum(counts)[:-1])
        counts = -(-sizes // 2**level)
        xyz = np.concatenate([_resample(*pair) for pair in zip(chains, counts, strict=True)])
        spacing = bead_spacing(radius, len(xyz))
        xyz += rng.normal(scale=0.3 * spacing, size=xyz.shape)
        _relax(xyz, np.repeat(np.arange(sizes.size), counts), spacing, radius - 0.3 * spacing)
    return xyz


def _resample(chain: np.ndarray, count: int) -> np.ndarray:
    at = (np.arange(count) + 0.5) * len(chain) / count - 0.5
    return np.column_stack([np.interp(at, np.arange(len(chain)), axis) for axis in chain.T])


def _relax(xyz: np.ndarray, chrom: np.ndarray, spacing: float, radius: float) -> None:
    """Move bonded beads towards `spacing` apart, push others that far apart, and confine all."""
    bonded = np.flatnonzero(chrom[:-1] == chrom[1:])
    for step in range(24):
        if step % 4 == 0:
            close = KDTree(xyz).query_pairs(1.1 * spacing, output_type="ndarray")
            i, j = np.r_[bonded, close[:, 0]], np.r_[bonded + 1, close[:, 1]]
        delta = xyz[j] - xyz[i]
        strain = 1 - spacing / np.maximum(np.linalg.norm(delta, axis=1), 1e-6 * spacing)
        strain[bonded.size :] = np.minimum(strain[bonded.size :], 0)
        for axis in range(3):
            pull = 0.25 * strain * delta[:, axis]
            xyz[:, axis] += np.bincount(i, pull, len(xyz)) - np.bincount(j, pull, len(xyz))
        xyz /= np.maximum(np.linalg.norm(xyz, axis=1, keepdims=True) / radius, 1)
