"""Loops over the beads of one structure, or over pairs of them."""

import numpy as np

from gwchrom._jit import kernel


@kernel
def _cell(value: float, low: float, width: float, cells: int) -> int:
    return int(min(max((value - low) / width, 0), cells - 1))


@kernel
def _grid(xyz: np.ndarray, reach: float) -> tuple:
    """Beads sorted into cubic cells, of which there are at most about eight per bead."""
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for bead in range(len(xyz)):
        for a in range(3):
            low[a], high[a] = min(low[a], xyz[bead, a]), max(high[a], xyz[bead, a])
    extent = max(high[0] - low[0], high[1] - low[1], high[2] - low[2])
    width = max(reach / 2, extent / (8 * len(xyz)) ** (1 / 3))
    side = int(extent / width) + 1
    cell, starts = np.zeros(len(xyz), np.int64), np.zeros(side**3 + 2, np.int64)
    for bead in range(len(xyz)):
        for a in range(3):
            cell[bead] = cell[bead] * side + _cell(xyz[bead, a], low[a], width, side)
        starts[cell[bead] + 2] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    order = np.empty(len(xyz), np.int64)
    for bead in range(len(xyz)):
        order[starts[cell[bead] + 1]] = bead
        starts[cell[bead] + 1] += 1
    return low, width, side, starts, order


@kernel
def _near(grid: tuple, one: np.ndarray, other: np.ndarray, reach: float, found: np.ndarray) -> int:
    """Put in `found` a superset of the beads within reach of a segment; return how many."""
    low, width, side, starts, order = grid
    x0 = _cell(min(one[0], other[0]) - reach, low[0], width, side)
    x1 = _cell(max(one[0], other[0]) + reach, low[0], width, side)
    y0 = _cell(min(one[1], other[1]) - reach, low[1], width, side)
    y1 = _cell(max(one[1], other[1]) + reach, low[1], width, side)
    z0 = _cell(min(one[2], other[2]) - reach, low[2], width, side)
    z1 = _cell(max(one[2], other[2]) + reach, low[2], width, side)
    count = 0
    for x in range(x0, x1 + 1):
        for y in range(y0, y1 + 1):
            row = (x * side + y) * side
            for place in range(starts[row + z0], starts[row + z1 + 1]):
                found[count] = order[place]
                count += 1
    return count


@kernel
def _squared(xyz: np.ndarray, i: int, j: int) -> float:
    x, y, z = xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1], xyz[i, 2] - xyz[j, 2]
    return x * x + y * y + z * z


@kernel
def close_pairs(xyz: np.ndarray, rows: int, reach: float) -> np.ndarray:
    """i * beads + j for each i < rows and j >= i at most `reach` apart. Linear in beads."""
    grid, found = _grid(xyz, reach), np.empty(len(xyz), np.int64)
    keys, count = np.empty(32 * rows + len(xyz), np.int64), 0
    for i in range(rows):
        if count + len(xyz) > len(keys):
            keys = np.concatenate((keys, keys))
        for place in range(_near(grid, xyz[i], xyz[i], reach, found)):
            j = found[place]
            keys[count] = i * len(xyz) + j
            count += (j >= i) & (_squared(xyz, i, j) <= reach * reach)
    return keys[:count]


@kernel
def _share_inside(xyz: np.ndarray, centre: int, one: int, other: int, radius: float) -> float:
    """The part of the segment between two beads that lies within `radius` of a third."""
    length2, along, gap2 = 0.0, 0.0, 0.0
    for a in range(3):
        step, gap = float(xyz[other, a] - xyz[one, a]), float(xyz[centre, a] - xyz[one, a])
        length2, along, gap2 = length2 + step * step, along + step * gap, gap2 + gap * gap
    if length2 == 0:
        return 1.0 if gap2 <= radius * radius else 0.0
    half = np.sqrt(max(along * along - length2 * (gap2 - radius * radius), 0.0))
    return max(min(along + half, length2) - max(along - half, 0.0), 0.0) / length2


@kernel
def bases_in_spheres(
    xyz: np.ndarray, after: np.ndarray, before: np.ndarray, bases: np.ndarray, radius: float
) -> np.ndarray:
    """(2, bead): the bases within `radius` of each bead, and those joined to it inside the sphere.

    The curve runs straight from bead i to `after[i]` (-1 at an end), and holds `bases[i]` there.
    """
    grid, found = _grid(xyz, radius), np.empty(len(xyz), np.int64)
    result = np.zeros((2, len(xyz)))
    for i in range(len(xyz)):
        if after[i] >= 0:
            for place in range(_near(grid, xyz[i], xyz[after[i]], radius, found)):
                j = found[place]
                result[0, j] += bases[i] * _share_inside(xyz, j, i, after[i], radius)
        for forward in (True, False):
            here, following = i, after if forward else before
            while following[here] >= 0:
                there = following[here]
                held = bases[here if forward else there]
                result[1, i] += held * _share_inside(xyz, i, here, there, radius)
                here = there
                if here == i or _squared(xyz, i, here) > radius * radius:
                    break
            if here == i and following[i] >= 0:  # a whole ring is inside
                break
    return result


@kernel
def mean_squares(xyz: np.ndarray, pairs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(draw, group) mean squared distances of (bin, draw, axis); `edges` cuts pairs into groups."""
    flat = xyz.reshape(len(xyz), -1)
    result = np.zeros((xyz.shape[1], len(edges) - 1))
    for group in range(len(edges) - 1):
        sums = np.zeros(flat.shape[1])
        for pair in range(edges[group], edges[group + 1]):
            one, other = flat[pairs[pair, 0]], flat[pairs[pair, 1]]
            for k in range(len(sums)):
                sums[k] += (one[k] - other[k]) ** 2
        for k in range(len(sums)):
            result[k // 3, group] += sums[k] / (edges[group + 1] - edges[group])
    return result


@kernel
def distance_moments(points: np.ndarray, first: int, rows: int) -> np.ndarray:
    """(2, row, locus) sums of distances and of their squares over (structure, axis, locus).

    Only the loci after each row's own are filled.
    """
    sums = np.zeros((2, rows, points.shape[2]))
    for row in range(rows):
        i = first + row
        total, squares = sums[0, row, i + 1 :], sums[1, row, i + 1 :]
        for s in range(len(points)):
            x, y, z = points[s, 0, i + 1 :], points[s, 1, i + 1 :], points[s, 2, i + 1 :]
            x0, y0, z0 = points[s, 0, i], points[s, 1, i], points[s, 2, i]
            for j in range(len(total)):
                dx, dy, dz = x[j] - x0, y[j] - y0, z[j] - z0
                distance = np.float64(np.sqrt(dx * dx + dy * dy + dz * dz))
                total[j] += distance
                squares[j] += distance * distance
    return sums
