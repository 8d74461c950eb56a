"""Giving beads a size: those that overlap are pushed apart, at a linear cost."""

import numpy as np

from gwchrom._jit import inlined, kernel

_PASSES = 2


@inlined
def _bucket(x: int, y: int, z: int, buckets: int) -> int:
    return (x + 1291 * y + 1_666_681 * z) & (buckets - 1)


@inlined
def _part(xyz: np.ndarray, one: int, other: int, diameter: float) -> None:
    x, y, z = xyz[one, 0] - xyz[other, 0], xyz[one, 1] - xyz[other, 1], xyz[one, 2] - xyz[other, 2]
    square = x * x + y * y + z * z
    if 0 < square < diameter * diameter:
        push = (diameter / np.sqrt(square) - 1) / 2
        for axis, apart in enumerate((x, y, z)):
            xyz[one, axis] += push * apart
            xyz[other, axis] -= push * apart


@kernel
def push_apart(cells: np.ndarray, diameter: float) -> None:
    """In place, for (cell, bead, axis). Each bead in turn parts from all but the one before it."""
    buckets = 1 << int(np.log2(cells.shape[1]) + 4)
    last, earlier = np.empty(buckets, np.int32), np.empty(cells.shape[1], np.int32)
    for index in range(len(cells) * _PASSES):
        xyz, last[:] = cells[index // _PASSES], -1
        for bead in range(len(xyz)):
            # The boxes are two diameters wide, so eight of them hold all that a bead can touch.
            x = int(np.floor(xyz[bead, 0] / diameter))
            y = int(np.floor(xyz[bead, 1] / diameter))
            z = int(np.floor(xyz[bead, 2] / diameter))
            for box in range(8):
                near = (
                    (x - 1 >> 1) + (box & 1),
                    (y - 1 >> 1) + (box >> 1 & 1),
                    (z - 1 >> 1) + (box >> 2),
                )
                other = last[_bucket(*near, buckets)]
                while other >= 0:
                    if other != bead - 1:
                        _part(xyz, bead, other, diameter)
                    other = earlier[other]
            own = _bucket(x >> 1, y >> 1, z >> 1, buckets)
            earlier[bead], last[own] = last[own], bead
