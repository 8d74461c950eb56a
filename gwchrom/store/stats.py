"""Sampler statistics. Tasks stage them, and the driver gathers many segments into each file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gwchrom.store import schema
from gwchrom.store.files import Files, StorageError
from gwchrom.store.schema import SEGMENT_DRAWS

CHUNK_SEGMENTS = 20
CHUNK_DRAWS = CHUNK_SEGMENTS * SEGMENT_DRAWS
_GROUP = schema.GROUPS[schema.STATS]


def staged_key(chain: int, segment: int) -> str:
    return f"{schema.STAGED_STATS}/{chain}.{segment}.npz"


def checked(stats: Mapping[str, np.ndarray], chromosomes: int) -> dict[str, np.ndarray]:
    """One segment's statistics, each in its declared type if it has one."""
    result = {}
    for name, values in stats.items():
        if not name.isidentifier() or name in _GROUP.dims:
            raise ValueError(f"A statistic cannot be called {name!r}.")
        if np.shape(values) != (SEGMENT_DRAWS, chromosomes):
            raise ValueError(f"{name} is {np.shape(values)}, not {SEGMENT_DRAWS, chromosomes}.")
        declared = _GROUP.variables.get(name)
        result[name] = np.asarray(values, declared.dtype if declared else None)
    return result


def metadata(name: str, values: np.ndarray) -> dict[str, Any]:
    """Zarr metadata, with no draws yet, for a statistic whose segments are like `values`."""
    chains, _, chromosomes = values.shape
    declared, chunk = _GROUP.variables.get(name), [chains, CHUNK_DRAWS, chromosomes]
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [chains, 0, chromosomes],
        "dimension_names": list(_GROUP.dims),
        "data_type": values.dtype.name,
        "fill_value": values.dtype.type(0).item(),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        "attributes": declared.attributes if declared else {},
    }


def _key(name: str, chunk: int) -> str:
    return f"{schema.STATS}/{name}/c.0.{chunk}.0"


def _read_chunk(files: Files, name: str, node: dict[str, Any], chunk: int) -> np.ndarray:
    data = files.read(_key(name, chunk))
    if data is None:
        raise StorageError(f"{files.root} is damaged: {_key(name, chunk)} is missing.")
    dtype = np.dtype(node["data_type"]).newbyteorder("<")
    return np.frombuffer(data, dtype).reshape(node["shape"][0], CHUNK_DRAWS, -1)


def append(files: Files, name: str, node: dict[str, Any], start: int, values: np.ndarray) -> None:
    """Write (chain, draw, chromosome) values from draw `start` on, keeping the earlier ones."""
    first, kept = divmod(start, CHUNK_DRAWS)
    chunks = -(-(kept + values.shape[1]) // CHUNK_DRAWS)
    dtype = np.dtype(node["data_type"]).newbyteorder("<")
    padded = np.zeros((values.shape[0], chunks * CHUNK_DRAWS, values.shape[2]), dtype)
    if kept:
        padded[:, :kept] = _read_chunk(files, name, node, first)[:, :kept]
    padded[:, kept : kept + values.shape[1]] = values
    for offset, chunk in enumerate(np.split(padded, chunks, axis=1)):
        files.write(_key(name, first + offset), chunk.tobytes())


def read(files: Files, name: str, node: dict[str, Any]) -> np.ndarray:
    """The committed values, as (chain, draw, chromosome)."""
    values = np.empty(node["shape"], node["data_type"])
    for start in range(0, node["shape"][1], CHUNK_DRAWS):
        part = values[:, start : start + CHUNK_DRAWS]
        part[:] = _read_chunk(files, name, node, start // CHUNK_DRAWS)[:, : part.shape[1]]
    return values
