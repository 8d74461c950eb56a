"""Where each draw lies in the files of `posterior/position`.

A file is a Zarr shard of one chain and segment. It is uncompressed and transposed, so that before
its index it is one plain (bin, draw, axis) array. A writer can then build it in one copy and a
reader can take any bins by offset, several times faster than through Zarr's chunk pipeline.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwchrom.store import schema
from gwchrom.store.files import Files, StorageError
from gwchrom.store.schema import SEGMENT_DRAWS

CHUNK_BINS = 512  # 150 kB: what xarray reads to get one locus from one file
FILE_BINS = 65_536  # 20 MB
BIN_BYTES = SEGMENT_DRAWS * 3 * 4


@dataclass(frozen=True)
class Layout:
    n_bins: int
    chunk_bins: int
    file_bins: int

    @classmethod
    def plan(cls, n_bins: int) -> "Layout":
        """Equal files of equal chunks, so that little of the last one is padding."""
        per_file = -(-n_bins // -(-n_bins // FILE_BINS))
        chunks = -(-per_file // CHUNK_BINS)
        chunk_bins = -(-per_file // chunks)
        return cls(n_bins, chunk_bins, chunks * chunk_bins)

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Layout":
        return cls(
            metadata["shape"][2],
            metadata["codecs"][0]["configuration"]["chunk_shape"][2],
            metadata["chunk_grid"]["configuration"]["chunk_shape"][2],
        )

    @property
    def ranges(self) -> list[tuple[int, int]]:
        starts = range(0, self.n_bins, self.file_bins)
        return [(start, min(start + self.file_bins, self.n_bins)) for start in starts]

    def key(self, chain: int, segment: int, start: int) -> str:
        return f"{schema.POSITION}/c.{chain}.{segment}.{start // self.file_bins}.0"

    def metadata(self, chains: int, coordinates: list[str]) -> dict[str, Any]:
        """The array's Zarr metadata, with no draws yet."""
        raw = {"name": "bytes", "configuration": {"endian": "little"}}
        sharding = {
            "chunk_shape": [1, SEGMENT_DRAWS, self.chunk_bins, 3],
            "codecs": [{"name": "transpose", "configuration": {"order": [0, 2, 1, 3]}}, raw],
            "index_codecs": [raw],
            "index_location": "end",
        }
        file_shape = [1, SEGMENT_DRAWS, self.file_bins, 3]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [chains, 0, self.n_bins, 3],
            "dimension_names": list(schema.POSITION_DIMS),
            "data_type": schema.POSITION_VARIABLE.dtype,
            "fill_value": "NaN",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": file_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            "attributes": {
                **schema.POSITION_VARIABLE.attributes,
                "coordinates": " ".join(coordinates),
            },
        }

    def encode(self, xyz: np.ndarray) -> memoryview:
        """One file, from (draw, bin, axis)."""
        chunks, size = self.file_bins // self.chunk_bins, self.file_bins * BIN_BYTES
        data = np.zeros(size + 16 * chunks, np.uint8)
        body = data[:size].view("<f4").reshape(self.file_bins, SEGMENT_DRAWS, 3)
        body[: xyz.shape[1]] = xyz.transpose(1, 0, 2)
        index = data[size:].view("<u8").reshape(chunks, 2)
        index[:, 0] = np.arange(chunks) * (size // chunks)
        index[:, 1] = size // chunks
        return data.data


class Selection:
    """The byte ranges that hold some bins, worked out once for every chain and segment."""

    def __init__(self, layout: Layout, files: Files, bins: np.ndarray) -> None:
        self._layout, self._files = layout, files
        unique, back = np.unique(bins, return_inverse=True)
        self._ranges: dict[int, list[tuple[int, int]]] = {}
        places, taken = np.empty(unique.size, np.int64), 0
        for start, first, last in self._runs(unique):
            low, high = int(unique[first]), int(unique[last - 1]) + 1
            span = ((low - start) * BIN_BYTES, (high - start) * BIN_BYTES)
            self._ranges.setdefault(start, []).append(span)
            places[first:last] = unique[first:last] - low + taken
            taken += high - low
        self._places, self._size = places[back], taken * BIN_BYTES

    def _runs(self, unique: np.ndarray) -> Iterator[tuple[int, int, int]]:
        start = unique - unique % self._layout.file_bins
        apart = np.diff(unique) * BIN_BYTES > self._files.gap
        cuts = np.flatnonzero(apart | (np.diff(start) > 0)) + 1
        for first, last in zip([0, *cuts], [*cuts, unique.size], strict=True):
            if last > first:
                yield int(start[first]), first, last

    def read(self, chain: int, segment: int) -> np.ndarray:
        """The chosen bins of one segment, as (bin, draw, axis)."""
        parts: list[bytes] = []
        for start, ranges in self._ranges.items():
            parts += self._files.read_ranges(self._layout.key(chain, segment, start), ranges)
        data = b"".join(parts)
        if len(data) != self._size:
            raise StorageError(
                f"{self._files.root} is damaged: segment {segment} of chain {chain} is cut short."
            )
        return np.frombuffer(data, "<f4").reshape(-1, SEGMENT_DRAWS, 3).take(self._places, axis=0)
