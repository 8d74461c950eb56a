"""What tasks and readers hold: a store's address and shape, with nothing open."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import numpy as np

from gwchrom.errors import InputError
from gwchrom.store import bundles, schema, stats, tables
from gwchrom.store.files import Files, StorageError, files_at, locate
from gwchrom.store.manifest import Manifest
from gwchrom.store.schema import SEGMENT_DRAWS
from gwchrom.store.shards import Layout, Selection

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Store:
    """A run's store. It pickles small, and its writes are safe to repeat, even at once."""

    path: str  # absolute, or an S3 URL
    run_id: str
    chains: int
    n_chromosomes: int
    layout: Layout

    @property
    def files(self) -> Files:
        return files_at(self.path)

    @property
    def n_bins(self) -> int:
        """The number of beads: the modelled bins, once for each copy."""
        return self.layout.n_bins

    @property
    def bin_ranges(self) -> list[tuple[int, int]]:
        """The half-open ranges of modelled bins that are one file each."""
        return self.layout.ranges

    def draws(self) -> int:
        """The draws per chain that are committed now."""
        return Manifest.read(self.files).draws

    def attributes(self) -> dict[str, Any]:
        return Manifest.read(self.files).attributes

    def check_visible(self) -> None:
        """Raise unless this process sees the very store that the handle was made for."""
        if self.files.read(schema.RUN_ID) != self.run_id.encode():
            raise InputError(
                f"{os.uname().nodename} does not see this run's store at {self.path}. "
                "Put the output on a file system that all workers share, or on S3."
            )

    def _write(self, key: str, data: bytes | memoryview) -> None:
        # A task can outlive its driver, and must not write into the run that replaced its own.
        self.check_visible()
        self.files.write(key, data)

    def write_draws(self, chain: int, segment: int, xyz: np.ndarray, *, start: int = 0) -> None:
        """Write a segment's (draw, bin, axis) positions, in nm, for adjacent `bin_ranges`."""
        self._check_slot(chain, segment)
        if xyz.ndim != 3 or (xyz.shape[0], xyz.shape[2]) != (SEGMENT_DRAWS, 3):
            raise ValueError(f"A segment is ({SEGMENT_DRAWS}, bins, 3), not {xyz.shape}.")
        stop = start + xyz.shape[1]
        owned = [(low, high) for low, high in self.bin_ranges if start <= low and high <= stop]
        if not owned or (owned[0][0], owned[-1][1]) != (start, stop):
            raise ValueError(f"Bins {start} to {stop} are not whole files: {self.bin_ranges}.")
        xyz = np.asarray(xyz, np.float32)
        if not np.isfinite(xyz).all():
            raise ValueError(f"Segment {segment} of chain {chain} has non-finite positions.")
        for low, high in owned:
            data = self.layout.encode(xyz[:, low - start : high - start])
            self._write(self.layout.key(chain, segment, low), data)

    def write_stats(self, chain: int, segment: int, values: Mapping[str, np.ndarray]) -> None:
        """Write a segment's (draw, chromosome) statistics. Every segment has the same names."""
        self._check_slot(chain, segment)
        data = bundles.pack(stats.checked(values, self.n_chromosomes))
        self._write(stats.staged_key(chain, segment), data)

    def _check_slot(self, chain: int, segment: int) -> None:
        if not 0 <= chain < self.chains or segment < 0:
            raise ValueError(f"There is no segment {segment} of chain {chain}.")

    def iter_positions(
        self, draws: slice = slice(None), bins: Any = slice(None)
    ) -> Iterator[tuple[int, slice, np.ndarray]]:
        """Committed positions in pieces: chain, slice of the chosen draws, (bin, draw, axis)."""
        return self._pieces(np.arange(self.draws())[draws], np.arange(self.n_bins)[bins])

    def _pieces(
        self, draws: np.ndarray, bins: np.ndarray
    ) -> Iterator[tuple[int, slice, np.ndarray]]:
        selection = Selection(self.layout, self.files, bins)
        segments, offsets = np.divmod(draws, SEGMENT_DRAWS)
        for segment in np.unique(segments):
            where = np.flatnonzero(segments == segment)
            whole = np.array_equal(offsets[where], np.arange(SEGMENT_DRAWS))
            for chain in range(self.chains):
                xyz = selection.read(chain, int(segment))
                place = slice(int(where[0]), int(where[-1]) + 1)
                yield chain, place, xyz if whole else xyz.take(offsets[where], axis=1)

    def read_positions(self, draws: slice = slice(None), bins: Any = slice(None)) -> np.ndarray:
        """Committed positions as (chain, draw, bin, axis). `bins` is a slice or indices."""
        chosen, beads = np.arange(self.draws())[draws], np.arange(self.n_bins)[bins]
        result = np.empty((self.chains, chosen.size, beads.size, 3), np.float32)
        for chain, place, xyz in self._pieces(chosen, beads):
            result[chain, place] = xyz.transpose(1, 0, 2)
        return result

    def read_stats(self) -> dict[str, np.ndarray]:
        """Committed sampler statistics, each as (chain, draw, chromosome)."""
        arrays = Manifest.read(self.files).arrays(schema.STATS)
        del arrays["chromosome"]
        return {name: stats.read(self.files, name, node) for name, node in arrays.items()}

    def has_table(self, name: str) -> bool:
        return "columns" in Manifest.read(self.files).nodes.get(name, {}).get("attributes", {})

    def read_table(self, name: str) -> "pd.DataFrame":
        """`bins`, `spans`, `hierarchy`, `posterior` (the modelled bins) or a saved table."""
        import pandas as pd

        manifest = Manifest.read(self.files)
        attributes = dict(manifest.nodes.get(name, {}).get("attributes", {}))
        if "columns" not in attributes:
            raise InputError(f"{self.path} has no table {name}.")
        paths = {column: f"{name}/{column}" for column in attributes.pop("columns")}
        table = pd.DataFrame(
            {c: tables.read_column(self.files, p, manifest.nodes[p]) for c, p in paths.items()}
        )
        table.attrs = attributes
        return table

    def write_checkpoint(self, name: str, content: Mapping[str, Any]) -> None:
        """Save arrays and JSON-like values under any name. Arrays must be at the top level."""
        self._write(_checkpoint_key(name), bundles.pack(content))

    def read_checkpoint(self, name: str) -> dict[str, Any]:
        data = self.files.read(_checkpoint_key(name))
        if data is None:
            raise MissingCheckpoint(f"{self.path} has no checkpoint {name}.")
        return bundles.unpack(data)

    def has_checkpoint(self, name: str) -> bool:
        return self.files.exists(_checkpoint_key(name))

    def delete_checkpoint(self, name: str) -> None:
        """Delete a checkpoint, if it exists."""
        self.files.delete([_checkpoint_key(name)])

    def checkpoints(self) -> list[str]:
        names = (key.rpartition("/")[2] for key, _ in self.files.walk(schema.CHECKPOINTS))
        return sorted(unquote(name[:-4]) for name in names if name.endswith(".npz"))


class MissingCheckpoint(StorageError):
    """The checkpoint was never written, or has been deleted."""


def _checkpoint_key(name: str) -> str:
    return f"{schema.CHECKPOINTS}/{quote(name, safe='')}.npz"


def open_store(path: str | os.PathLike[str]) -> Store:
    """A handle on an existing store. It takes no lock, so the run may be live."""
    root = locate(path)
    manifest = Manifest.read(files_at(root))
    position = manifest.nodes[schema.POSITION]
    if position["codecs"][0]["name"] != "sharding_indexed":
        raise InputError(f"{root} was rewritten by another program. Open it with xarray instead.")
    return Store(
        path=root,
        run_id=manifest.attributes["run_id"],
        chains=position["shape"][0],
        n_chromosomes=manifest.nodes[f"{schema.STATS}/chromosome"]["shape"][0],
        layout=Layout.of(position),
    )


def check_visible(store: Store) -> None:
    """A task that fails with InputError on a worker that cannot see the driver's store."""
    store.check_visible()
