"""Rigid motions of a range of nodes. Vectors and matrices are tuples, which need no allocation."""

import numpy as np

from gwchrom._jit import borrowing, kernel

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]  # its rows

IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_ZERO = ((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
_ORTHOGONAL, _MOST_ROUNDS = 1e-10, 20  # a cosine; rounds of Jacobi's method, of which 4 are usual


@borrowing
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@borrowing
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@borrowing
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@borrowing
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor x b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@borrowing
def unit(a: Vector) -> Vector:
    """A vector of no length stays so."""
    length = np.sqrt(dot(a, a))
    return scaled(a, 1 / length if length else 0.0)


@kernel
def random_vector(rng: np.random.Generator) -> Vector:
    return rng.standard_normal(), rng.standard_normal(), rng.standard_normal()


@borrowing
def point(xyz: np.ndarray, node: int) -> Vector:
    return np.float64(xyz[0, node]), np.float64(xyz[1, node]), np.float64(xyz[2, node])


@borrowing
def centre(xyz: np.ndarray, start: int, stop: int) -> Vector:
    summed = (0.0, 0.0, 0.0)
    for node in range(max(start, 0), stop):  # without negative indices, LLVM can vectorise it
        summed = plus(summed, point(xyz, node), 1.0)
    return scaled(summed, 1 / (stop - start))


@borrowing
def rotation(vector: Vector) -> Matrix:
    """The turn about this vector by its length, through its unit quaternion."""
    half = np.sqrt(dot(vector, vector)) / 2
    w, (x, y, z) = np.cos(half), scaled(unit(vector), np.sin(half))
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )


@borrowing
def _plus_outer(matrix: Matrix, a: Vector, b: Vector) -> Matrix:
    return plus(matrix[0], b, a[0]), plus(matrix[1], b, a[1]), plus(matrix[2], b, a[2])


@borrowing
def reflection(normal: Vector) -> Matrix:
    """No change if the normal has no length."""
    return _plus_outer(IDENTITY, scaled(unit(normal), -2.0), unit(normal))


@borrowing
def _combination(weights: Vector, rows: Matrix) -> Vector:
    return plus(plus(scaled(rows[0], weights[0]), rows[1], weights[1]), rows[2], weights[2])


@borrowing
def product(left: Matrix, right: Matrix) -> Matrix:
    return _combination(left[0], right), _combination(left[1], right), _combination(left[2], right)


@borrowing
def move(
    xyz: np.ndarray, start: int, stop: int, matrix: Matrix, origin: Vector, target: Vector
) -> None:
    """Turn a range of nodes about `origin`, and bring that to `target`."""
    for node in range(max(start, 0), stop):
        arm = plus(point(xyz, node), origin, -1.0)
        xyz[0, node] = dot(matrix[0], arm) + target[0]
        xyz[1, node] = dot(matrix[1], arm) + target[1]
        xyz[2, node] = dot(matrix[2], arm) + target[2]


@borrowing
def _covariance(one: np.ndarray, other: np.ndarray, start: int, stop: int) -> Matrix:
    middle, other_middle = centre(one, start, stop), centre(other, start, stop)
    rows = _ZERO
    for node in range(max(start, 0), stop):
        arm = plus(point(one, node), middle, -1.0)
        rows = _plus_outer(rows, arm, plus(point(other, node), other_middle, -1.0))
    return rows


@borrowing
def _decompose(rows: Matrix) -> tuple[Matrix, Matrix]:
    """The rows of U^T and of S V^T for a matrix U S V^T, in any order.

    Jacobi's method turns pairs of rows until all are orthogonal.
    """
    axes, settled = IDENTITY, 0
    for _ in range(3 * _MOST_ROUNDS):
        a2, b2, ab = dot(rows[0], rows[0]), dot(rows[1], rows[1]), dot(rows[0], rows[1])
        cos, sin, settled = 1.0, 0.0, settled + 1
        if ab * ab > _ORTHOGONAL**2 * a2 * b2:
            gap = (b2 - a2) / 2
            tan = ab / (gap + np.copysign(np.sqrt(gap * gap + ab * ab), gap))
            cos = 1 / np.sqrt(1 + tan * tan)
            sin, settled = cos * tan, 0
        if settled == 3:
            break
        turn = ((sin, cos, 0.0), (0.0, 0.0, 1.0), (cos, -sin, 0.0))  # and on to the next pair
        axes, rows = product(turn, axes), product(turn, rows)
    return axes, rows


@borrowing
def best_fit(one: np.ndarray, other: np.ndarray, start: int, stop: int) -> Matrix:
    """The turn or mirrored turn that lays `other` best on `one`, about their centres."""
    axes, rows = _decompose(_covariance(one, other, start, stop))
    matrix = _ZERO
    for index in range(3):
        matrix = _plus_outer(matrix, axes[index], unit(rows[index]))
    return matrix


@borrowing
def principal_axis(xyz: np.ndarray, start: int, stop: int, rank: int) -> Vector:
    """A shape's longest axis for rank 0, and its shortest for rank 2."""
    return _ranked_axis(_covariance(xyz, xyz, start, stop), rank)


@borrowing
def fitted_plane(xyz: np.ndarray, start: int, stop: int, focus: int) -> tuple[Vector, Vector]:
    """A point and the normal of the plane nearest to these nodes, weighted by (node - focus)^-2."""
    mass, summed, rows = 0.0, (0.0, 0.0, 0.0), _ZERO
    for node in range(max(start, 0), stop):
        weight, place = 1 / float(node - focus) ** 2, point(xyz, node)
        mass, summed = mass + weight, plus(summed, place, weight)
        rows = _plus_outer(rows, scaled(place, weight), place)
    middle = scaled(summed, 1 / mass)
    return middle, _ranked_axis(_plus_outer(rows, scaled(middle, -mass), middle), 2)


@borrowing
def _ranked_axis(covariance: Matrix, rank: int) -> Vector:
    axes, rows = _decompose(covariance)
    for index in range(3):
        size, longer = dot(rows[index], rows[index]), 0
        for rival in range(3):
            longer += dot(rows[rival], rows[rival]) > size
        if longer == rank:
            return axes[index]
    return 0.0, 0.0, 0.0  # a tie, which only one or two beads can have
