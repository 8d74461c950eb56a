"""Rigid motions of a range of nodes, in float64."""

import numpy as np

from gwchrom._jit import kernel


@kernel
def centre(xyz: np.ndarray, start: int, stop: int) -> np.ndarray:
    mean = np.zeros(3)
    for axis in range(3):
        for node in range(start, stop):
            mean[axis] += xyz[axis, node]
        mean[axis] /= stop - start
    return mean


@kernel
def rotation(x: float, y: float, z: float) -> np.ndarray:
    """The turn about this vector by its length, through its unit quaternion."""
    angle = np.sqrt(x * x + y * y + z * z)
    scale = np.sin(angle / 2) / angle if angle else 0.0
    w, x, y, z = np.cos(angle / 2), x * scale, y * scale, z * scale
    return np.array(
        (
            (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
            (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
            (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
        )
    )


@kernel
def reflection(x: float, y: float, z: float) -> np.ndarray:
    """The mirror whose normal is this vector; no change if it has no length."""
    square, normal, matrix = x * x + y * y + z * z, (x, y, z), np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            matrix[i, j] = (i == j) - (2 * normal[i] * normal[j] / square if square else 0.0)
    return matrix


@kernel
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    matrix = np.zeros((3, 3))
    for i in range(3):
        for j in range(3):
            for k in range(3):
                matrix[i, j] += left[i, k] * right[k, j]
    return matrix


@kernel
def move(
    source: np.ndarray,
    result: np.ndarray,
    start: int,
    stop: int,
    matrix: np.ndarray,
    origin: np.ndarray,
    target: np.ndarray,
) -> None:
    """result = matrix (source - origin) + target, over a range of nodes. It may work in place."""
    for node in range(start, stop):
        x = source[0, node] - origin[0]
        y = source[1, node] - origin[1]
        z = source[2, node] - origin[2]
        for axis in range(3):
            turned = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
            result[axis, node] = turned + target[axis]


@kernel
def principal_axes(
    one: np.ndarray, other: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """U and V^T of the cross-covariance of two shapes. U V^T turns `other` onto `one`."""
    a, b, covariance = centre(one, start, stop), centre(other, start, stop), np.zeros((3, 3))
    for i in range(3):
        for j in range(3):
            total = 0.0
            for node in range(start, stop):
                total += (one[i, node] - a[i]) * (other[j, node] - b[j])
            covariance[i, j] = total
    left, _, right = np.linalg.svd(covariance)
    return np.ascontiguousarray(left), np.ascontiguousarray(right)
