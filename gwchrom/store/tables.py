"""Columns to and from Zarr arrays. Zarr works in memory, so that all I/O is that of `files`.

Zarr is imported on use: workers never touch a table, and would each pay a quarter of a second.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gwchrom.store import manifest
from gwchrom.store.files import Files, StorageError

Encoded = tuple[dict[str, Any], dict[str, bytes]]  # an array's metadata, and its chunks by name
CHUNK = "c.0"


def encode_column(values: Any, dim: str, attributes: Mapping[str, str]) -> Encoded:
    """A column of numbers or text, as an array of one chunk."""
    import zarr

    column = np.asarray(values)
    is_text = column.dtype.kind in "OUT"
    if column.ndim != 1:
        raise ValueError(f"A column has one dimension, not {column.ndim}.")
    memory: dict[str, Any] = {}
    array = zarr.create_array(
        zarr.storage.MemoryStore(memory),
        shape=column.shape,
        chunks=(max(1, column.size),),
        dtype=str if is_text else column.dtype,
        dimension_names=[dim],
        attributes=dict(attributes),
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )
    array[:] = np.array([str(item) for item in column], dtype=object) if is_text else column
    chunks = {key: buffer.to_bytes() for key, buffer in memory.items()}
    return json.loads(chunks.pop(manifest.KEY)), chunks


def read_column(files: Files, path: str, metadata: dict[str, Any]) -> np.ndarray:
    import zarr
    from zarr.buffer.cpu import Buffer

    memory = {manifest.KEY: Buffer.from_bytes(manifest.encode(metadata))}
    if metadata["shape"][0]:
        chunk = files.read(f"{path}/{CHUNK}")
        if chunk is None:
            raise StorageError(f"{files.root} is damaged or being changed: {path} is missing.")
        memory[CHUNK] = Buffer.from_bytes(chunk)
    store = zarr.storage.MemoryStore(dict(memory), read_only=True)
    column = np.asarray(zarr.open_array(store, mode="r", zarr_format=3)[:])
    return column.astype(object) if column.dtype.kind == "T" else column
