"""Coolers of any age, read straight from their HDF5 tables.

Only the tables are trusted: old writers leave out or misstate the attributes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy import sparse

from gwchrom.contacts.source import Grid, Source, check_file_bins, choose_level, listing
from gwchrom.errors import InputError

_DIVISIVE = ("KR", "VC", "VC_SQRT")
_TABLES = (
    "chroms/name",
    "bins/start",
    "bins/end",
    "pixels/bin1_id",
    "pixels/bin2_id",
    "pixels/count",
    "indexes/chrom_offset",
    "indexes/bin1_offset",
)
_REBUILD = "Copy it again, or rebuild it with `cooler load`."


def is_hdf5(path: Path) -> bool:
    return bool(h5py.is_hdf5(path))


def levels(path: Path) -> dict[int, int]:
    """The number of bins at each fixed resolution in the file."""
    with _opened(path) as file, _damage_named(path):
        found = {_width(file[name]): len(file[name]["bins/start"]) for name in _maps(file)}
    return dict(sorted((width, bins) for width, bins in found.items() if width))


@contextmanager
def open_cooler(path: Path, group: str, resolution: int | None) -> Iterator[Source]:
    with _opened(path) as file:
        with _damage_named(path):
            source = _source(path, file, group, resolution)
        yield source


@contextmanager
def _damage_named(uri: object) -> Iterator[None]:
    try:
        yield
    except (KeyError, OSError, RuntimeError):  # h5py raises any of these for broken metadata
        raise InputError(f"{uri} is damaged: its tables cannot be read. {_REBUILD}") from None


def _source(path: Path, file: h5py.File, group: str, resolution: int | None) -> Source:
    name = _choose_map(path, file, group, resolution)
    uri = str(path) if name == "/" else f"{path}::{name}"
    root = file[name]
    if missing := [table for table in _TABLES if table not in root]:
        raise InputError(f"{uri} is an incomplete cooler: no {listing(missing)}. {_REBUILD}")
    check_file_bins(uri, len(root["bins/start"]))
    grid = _grid(uri, root)
    before = root["indexes/bin1_offset"][:].astype(np.int64)
    pixels = {column: root["pixels"][column] for column in ("bin1_id", "bin2_id", "count")}
    sizes = map(len, pixels.values())
    if len(before) != len(grid) + 1 or min(sizes) < before[-1] or (np.diff(before) < 0).any():
        raise InputError(f"{uri} is damaged: its index does not fit its pixels. {_REBUILD}")
    square = _text(root.attrs.get("storage-mode", "")) == "square"
    rows = partial(_rows, uri, pixels, before)
    return Source(uri, grid, square, before, rows, partial(_bias, uri, root["bins"]))


def _opened(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking="best-effort")
    except BlockingIOError:
        raise InputError(f"{path} is being written by another program. Let it finish.") from None
    except OSError as error:
        cause = "truncated" if "truncated" in str(error) else "damaged"
        raise InputError(f"{path} is {cause}: HDF5 cannot open it. {_REBUILD}") from None


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _maps(group: h5py.Group, depth: int = 4) -> list[str]:
    if "pixels" in group and "bins" in group:
        return [group.name]
    inner = [item for item in group.values() if isinstance(item, h5py.Group)] if depth else []
    return [name for item in inner for name in _maps(item, depth - 1)]


def _width(root: h5py.Group) -> int | None:
    stated = _text(root.attrs.get("bin-size", ""))
    return int(stated) if stated.isdigit() else _grid(root.file.filename, root).resolution


def _choose_map(path: Path, file: h5py.File, group: str, resolution: int | None) -> str:
    root = file.get("/" + group.strip("/"))
    names = _maps(root) if isinstance(root, h5py.Group) else []
    if len(names) == 1:
        return names[0]
    if not names:
        if others := _maps(file):
            choices = listing(str(path) if name == "/" else f"::{name}" for name in others)
            raise InputError(f"{path} has no map at ::{group}. Choose one of: {choices}.")
        raise InputError(
            f"{path} is an HDF5 file but holds no cooler. Convert it to .cool first "
            "(for HiCExplorer's .h5, with `hicConvertFormat --outputFormat cool`)."
        )
    by_width = {_width(file[name]) or 0: name for name in names}
    if len(by_width) < len(names) or 0 in by_width:
        raise InputError(
            f"{path} holds {len(names):,} maps. Name one, as in {path}::{names[0]}. "
            f"The choices are {listing(names, 10)}."
        )
    return by_width[choose_level(path, sorted(by_width), resolution)]


def _read(uri: str, column: h5py.Dataset, where: slice | np.ndarray) -> np.ndarray:
    try:
        return np.asarray(column[where])
    except OSError:
        raise InputError(f"{uri} is damaged: {column.name} cannot be read. {_REBUILD}") from None


def _grid(uri: str, root: h5py.Group) -> Grid:
    tables = ("chroms/name", "indexes/chrom_offset", "bins/start", "bins/end")
    names, offsets, start, end = (_read(uri, root[table], slice(None)) for table in tables)
    sizes = np.diff(offsets)
    if len(sizes) != len(names) or not 0 < len(start) == offsets[-1] or (sizes < 0).any():
        raise InputError(f"{uri} is damaged: its bins do not fit its chromosomes. {_REBUILD}")
    offsets = np.unique(offsets).astype(np.int64)
    widths = end - start
    inner = np.ones(len(start), dtype=bool)  # a chromosome's last bin may have any width
    inner[offsets[1:] - 1] = False
    width = int(widths[inner.argmax()] if inner.any() else widths.max())
    follows = (start[1:] == end[:-1]) & (widths[:-1] == width)
    fixed = width > 0 and bool((follows | ~inner[:-1]).all())
    return Grid(list(map(_text, names[sizes > 0])), offsets, start, end, width if fixed else None)


def _rows(
    uri: str,
    pixels: dict[str, h5py.Dataset],
    before: np.ndarray,
    low: int,
    high: int,
    wanted: np.ndarray,
) -> sparse.csr_array:
    first, last, bins = before[low], before[high], len(before) - 1
    columns = _read(uri, pixels["bin2_id"], slice(first, last))
    counts = _read(uri, pixels["count"], slice(first, last))
    if last > first:
        # The index already gives each pixel's row, so bin1_id is only sampled, to check it.
        probes = np.unique(np.linspace(first, last - 1, 8).astype(np.int64))
        stated = [_read(uri, pixels["bin1_id"], slice(at, at + 1))[0] for at in probes]
        if (np.searchsorted(before, probes, side="right") - 1 != stated).any():
            raise InputError(f"{uri} is damaged: its pixels are not sorted by bin. {_REBUILD}")
        if columns.min() < 0 or columns.max() >= bins:
            raise InputError(f"{uri} is damaged: a pixel lies outside its bins. {_REBUILD}")
    pointers = (before[low : high + 1] - first).astype(np.int32)
    counts = counts.astype(np.promote_types(counts.dtype, np.int32), copy=False)
    return sparse.csr_array((counts, columns.astype(np.int32), pointers), shape=(high - low, bins))


def _bias(uri: str, bins: h5py.Group, name: str) -> np.ndarray:
    with _damage_named(uri):
        columns = [column for column in bins if column not in ("chrom", "start", "end")]
    if name not in columns:
        choices = f"Choose one of {listing(columns)}, or leave" if columns else "Leave"
        raise InputError(
            f"{uri} has no weight column {name!r}. {choices} out --clr-weight-name "
            "to balance the raw counts."
        )
    weight = _read(uri, bins[name], slice(None)).astype(float)
    with np.errstate(divide="ignore"):
        return weight if name in _DIVISIVE else 1 / weight
