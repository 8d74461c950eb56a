"""One stored matrix, whatever file it lives in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from gwchrom.errors import InputError

MAX_FILE_BINS = 50_000_000


@dataclass(frozen=True)
class Grid:
    """Bins in file order. Those of chromosome c are offsets[c] to offsets[c + 1]."""

    names: list[str]
    offsets: np.ndarray
    start: np.ndarray
    end: np.ndarray
    resolution: int | None

    def __len__(self) -> int:
        return len(self.start)

    def lengths(self) -> np.ndarray:
        return self.end[self.offsets[1:] - 1].astype(np.int64)

    def per_bin(self, values: np.ndarray) -> np.ndarray:
        """Spread one value per chromosome over its bins."""
        return np.repeat(values, np.diff(self.offsets))

    def slices(self) -> list[slice]:
        return list(map(slice, self.offsets[:-1].tolist(), self.offsets[1:].tolist()))

    def table(self) -> pd.DataFrame:
        chrom = self.per_bin(np.array(self.names, dtype=object))
        start, end = self.start.astype(np.int64), self.end.astype(np.int64)
        return pd.DataFrame({"chrom": chrom, "start": start, "end": end})

    def coarsened(self, resolution: int | None) -> tuple["Grid", np.ndarray]:
        """The grid at `resolution`, and the edges of its bins as numbers of ours."""
        if resolution is None or resolution == self.resolution:
            return self, np.arange(len(self) + 1, dtype=np.int32)
        if self.resolution is not None and resolution % self.resolution:
            below = max(1, resolution // self.resolution) * self.resolution
            raise InputError(
                f"--resolution {resolution} is not a multiple of the map's {self.resolution} bp "
                f"bins. Choose a multiple, such as {below} or {below + self.resolution}."
            )
        # A variable-width bin joins the window that holds its midpoint.
        middle = self.start if self.resolution else self.start + (self.end - self.start) // 2
        opens = np.diff(middle.astype(np.int64) // resolution, prepend=-1) != 0
        opens[self.offsets[:-1]] = True
        first = np.append(np.flatnonzero(opens), len(self))
        offsets = np.searchsorted(first, self.offsets)
        width = resolution if self.resolution else None
        start, end = self.start[first[:-1]], self.end[first[1:] - 1]
        return Grid(self.names, offsets, start, end, width), first


@dataclass(frozen=True)
class Source:
    uri: str
    grid: Grid
    square: bool  # both triangles are stored
    pixels_before: np.ndarray  # by row, then the total; an estimate is enough
    # Half-open rows. The flags say which columns are wanted; the others may come too.
    rows: Callable[[int, int, np.ndarray], sparse.csr_array]
    bias: Callable[[str], np.ndarray]  # a weight column, as a factor of the expected count


def listing(items: Iterable[object], most: int = 30) -> str:
    """Choices for a one-line message."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def choose_level(path: object, levels: list[int], resolution: int | None) -> int:
    """The stored resolution to read: the coarsest one that divides the one asked for."""
    if resolution is None:
        if len(levels) == 1:
            return levels[0]
        raise InputError(
            f"{path} holds several resolutions. Choose one with --resolution: {listing(levels)}."
        )
    usable = [level for level in levels if resolution % level == 0]
    if not usable:
        raise InputError(
            f"{path} has no resolution that divides {resolution}. "
            f"Choose one of these, or a multiple: {listing(levels)}."
        )
    return max(usable)


def check_file_bins(uri: str, bins: int) -> None:
    if bins > MAX_FILE_BINS:
        raise InputError(
            f"{uri} has {bins:,} bins, and the limit for a stored map is {MAX_FILE_BINS:,}. "
            "Choose a coarser --resolution, or make one with `cooler coarsen`."
        )
