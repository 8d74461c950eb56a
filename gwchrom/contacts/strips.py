"""A sparse matrix kept as strips of rows, in memory if small and else in an unlinked file."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gwchrom.errors import InputError

IN_MEMORY = 256 * 2**20  # bytes

Strip = tuple[int, sparse.csr_array]  # the first row, and the rows from there


class Strips:
    """Appended once and read many times, from any thread."""

    def __init__(self, strips: Iterable[Strip] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._index: list[tuple[int, tuple[int, int], int, list[tuple[np.dtype, int]]]] = []
        self.pixels = 0
        for first, rows in strips:
            self.append(first, rows)

    def append(self, first: int, rows: sparse.csr_array) -> None:
        counts = rows.data
        self.pixels += counts.size
        if counts.dtype.kind in "iu":  # at fine resolution most strips fit a byte or two a count
            counts = counts.astype(np.min_scalar_type(counts.max(initial=0)))
        arrays = [counts, rows.indices.astype(np.int32, copy=False), rows.indptr.astype(np.int32)]
        layout = [(array.dtype, array.size) for array in arrays]
        self._index.append((first, rows.shape, self._file.seek(0, 2), layout))
        try:
            for array in arrays:
                self._file.write(array.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"The map does not fit in {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder with 8 bytes free for each pixel."
            ) from None

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, number: int) -> Strip:
        first, shape, position, layout = self._index[number]
        arrays = [np.empty(size, dtype) for dtype, size in layout]
        with self._lock:
            self._file.seek(position)
            for array in arrays:
                self._file.readinto(array.data)
        counts = arrays[0].astype(np.float32, copy=False)
        return first, sparse.csr_array((counts, arrays[1], arrays[2]), shape=shape)

    def __iter__(self) -> Iterator[Strip]:
        return (self[number] for number in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Strips, (list(self),)

    def times(self, vector: np.ndarray) -> np.ndarray:
        """The product with the symmetric matrix of which this is the upper triangle."""
        product, vector = np.zeros(len(vector)), vector.astype(np.float32)
        for first, rows in self:
            own = slice(first, first + rows.shape[0])
            product[own] += rows @ vector
            product += rows.T @ vector[own]
        return product


def per_pixel(rows: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Spread one value per row over its pixels."""
    return np.repeat(values, np.diff(rows.indptr))


def row_numbers(first: int, rows: sparse.csr_array) -> np.ndarray:
    return per_pixel(rows, np.arange(first, first + rows.shape[0], dtype=np.int32))
