"""The driver's side of a store: it alone changes what readers see."""

import copy
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import product
from typing import Any, Self

import numpy as np

from gwchrom.store import bundles, schema, stats, tables
from gwchrom.store.files import Files, StorageError, final_name
from gwchrom.store.handle import Store, open_store
from gwchrom.store.lock import DriverLock
from gwchrom.store.manifest import KEY, Manifest, encode, group_metadata, plain, without_secrets
from gwchrom.store.schema import SEGMENT_DRAWS

_RESERVED = {"format", "format_version", "run_id", "segments", "owned"}
_NAME = re.compile(r"[A-Za-z]\w*")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write_node(files: Files, path: str, metadata: Mapping[str, Any]) -> None:
    """A node's own metadata file, for readers that ignore the manifest."""
    files.write(f"{path}/{KEY}", encode(metadata))


class StoreWriter:
    """Holds the driver lock until closed. Use it in a `with` block, and give tasks `.store`."""

    def __init__(self, store: Store, lock: DriverLock) -> None:
        self.store, self._lock, self._files = store, lock, store.files
        self._manifest = Manifest.read(self._files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with closing(self), suppress(StorageError):  # litter is no reason to fail a finished run
            if failure is None:
                self._tidy()

    def close(self) -> None:
        self._lock.release()

    @property
    def draws(self) -> int:
        """The draws per chain that readers see."""
        return self._manifest.draws

    @property
    def segments(self) -> int:
        """The segments that are complete in every chain. The last may be only partly shown."""
        return self._manifest.attributes["segments"]

    @property
    def attributes(self) -> dict[str, Any]:
        return copy.deepcopy(self._manifest.attributes)

    def _publish(self, nodes: dict[str, dict[str, Any]], **attributes: Any) -> None:
        self._lock.check()
        changed = without_secrets(plain(attributes)) | {"updated": now()}
        manifest = Manifest(self._manifest.attributes | changed, nodes)
        manifest.write(self._files)
        self._manifest = manifest

    def _owning(self, paths: Iterable[str]) -> list[str]:
        # Recorded before the files exist, so that `force` knows them for ours after any kill.
        return sorted({*self._manifest.attributes["owned"], *paths})

    def update(self, **attributes: Any) -> None:
        """Set run attributes, all at once. Values are JSON-like; NaN is stored as None."""
        if reserved := _RESERVED & attributes.keys():
            raise ValueError(f"The store itself sets {sorted(reserved)}.")
        self._publish(self._manifest.nodes, **attributes)

    def commit(self, draws: int, **attributes: Any) -> None:
        """Show the first `draws` draws of every chain, and set attributes in the same step."""
        if draws < 0 or _RESERVED & attributes.keys():
            raise ValueError(f"Cannot commit {draws} draws with {sorted(attributes)}.")
        self._lock.check()
        fresh = range(self.segments, -(-draws // SEGMENT_DRAWS))
        slots = [(chain, segment) for chain in range(self.store.chains) for segment in fresh]
        for chain, segment in slots:
            for start, _ in self.store.bin_ranges:
                if not self._files.exists(self.store.layout.key(chain, segment, start)):
                    raise StorageError(f"Chain {chain} has not written segment {segment}.")
        nodes = self._manifest.nodes | (self._gather_stats(slots) if slots else {})
        for path in _growing(nodes):
            chains, _, *rest = nodes[path]["shape"]
            nodes[path] = nodes[path] | {"shape": [chains, draws, *rest]}
        self._publish(nodes, segments=self.segments + len(fresh), **attributes)
        self._mirror()
        self._files.delete([stats.staged_key(*slot) for slot in slots])

    def _gather_stats(self, slots: list[tuple[int, int]]) -> dict[str, dict[str, Any]]:
        """Move staged statistics into their arrays, beyond what readers see."""
        data = [self._files.read(stats.staged_key(*slot)) for slot in slots]
        staged = [bundles.unpack(item) if item else {} for item in data]
        nodes = self._manifest.arrays(schema.STATS)
        del nodes["chromosome"]
        names = set(nodes) if self.segments else set().union(*staged)
        for (chain, segment), found in zip(slots, staged, strict=True):
            if found.keys() != names:
                raise StorageError(
                    f"Segment {segment} of chain {chain} has the statistics {sorted(found)}, "
                    f"not {sorted(names)}."
                )
        if names and not self.segments:
            paths = (f"{schema.STATS}/{name}" for name in names)
            self._publish(self._manifest.nodes, owned=self._owning(paths))
        for name in sorted(names):
            values = np.stack([found[name] for found in staged])
            values = values.reshape(self.store.chains, -1, self.store.n_chromosomes)
            node = nodes.setdefault(name, stats.metadata(name, values))
            stats.append(self._files, name, node, self.segments * SEGMENT_DRAWS, values)
        return {f"{schema.STATS}/{name}": node for name, node in nodes.items()}

    def _mirror(self) -> None:
        # After the manifest, so that these files can lag behind it but never run ahead.
        for path in _growing(self._manifest.nodes):
            write_node(self._files, path, self._manifest.nodes[path])

    def recover(self) -> None:
        """Finish what a killed driver left: lagging metadata, and files that nothing will read."""
        self._tidy()
        self._mirror()

    def _tidy(self) -> None:
        """Delete what killed or repeated tasks left: half-written files, and spent statistics."""
        self._lock.check()
        slots = product(range(self.store.chains), range(self.segments))
        spent = {stats.staged_key(*slot) for slot in slots}
        keys = [key for key, _ in self._files.walk()]
        self._files.delete(
            [key for key in keys if key in spent or final_name(key) not in (key, schema.LEASE)]
        )

    def write_table(
        self,
        name: str,
        table: Any,
        *,
        dim: str = "row",
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        """Save a DataFrame, or a dict of columns, as the group `name` or `parent/name`.

        A column called `dim` labels the rows in xarray. A table of the same name is replaced:
        readers, and a store after a kill, have the old table, none, or the new one.
        """
        parts = name.split("/")
        columns = {column: np.asarray(table[column]) for column in table}
        if parts[0] in schema.GROUPS or not all(map(_NAME.fullmatch, [*parts, *columns])):
            raise ValueError(f"Cannot save a table {name} with the columns {list(columns)}.")
        if len({column.shape for column in columns.values()}) > 1:
            raise ValueError(f"The columns of {name} differ in length.")
        declared = {c: v.attributes for c, v in schema.TABLES.get(name, {}).items()}
        encoded = {
            f"{name}/{c}": tables.encode_column(v, dim, declared.get(c, {}))
            for c, v in columns.items()
        }
        parents = ["/".join(parts[:depth]) for depth in range(1, len(parts))]
        groups = {p: group_metadata({}) for p in parents if p not in self._manifest.nodes}
        groups[name] = group_metadata({**(attributes or {}), "columns": list(columns)})

        self._withdraw(name, claim=[*groups, *encoded])
        for path, (metadata, chunks) in encoded.items():
            write_array(self._files, path, metadata, chunks)
        for path, metadata in groups.items():
            write_node(self._files, path, metadata)
        arrays = {path: metadata for path, (metadata, _) in encoded.items()}
        self._publish(self._manifest.nodes | groups | arrays)

    def delete_table(self, name: str) -> None:
        """Delete a saved table and any tables below it, if there are any."""
        if name.split("/")[0] in schema.GROUPS:
            raise ValueError(f"{name} is part of every store.")
        self._withdraw(name, claim=[])

    def _withdraw(self, name: str, claim: list[str]) -> None:
        def inside(path: str) -> bool:
            return f"{path}/".startswith(f"{name}/")

        old = [path for path in self._manifest.attributes["owned"] if inside(path)]
        kept = {path: node for path, node in self._manifest.nodes.items() if not inside(path)}
        self._publish(kept, owned=self._owning(claim))
        self._files.delete([f"{path}/{file}" for path in old for file in (KEY, tables.CHUNK)])


def write_array(
    files: Files, path: str, metadata: Mapping[str, Any], chunks: Mapping[str, bytes]
) -> None:
    for key, data in chunks.items():
        files.write(f"{path}/{key}", data)
    write_node(files, path, metadata)


def _growing(nodes: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [
        path
        for path, node in nodes.items()
        if tuple(node.get("dimension_names") or ())[:2] == ("chain", "draw")
        and (path == schema.POSITION or path.startswith(f"{schema.STATS}/"))
    ]


def lock_store(path: str | os.PathLike[str]) -> StoreWriter:
    """Become the driver of an existing store. Raises StoreBusy if it has a live one."""
    lock = DriverLock(open_store(path).files)
    try:
        # Opened again, since the store may have been replaced while we waited.
        writer = StoreWriter(open_store(path), lock)
        writer.recover()
    except BaseException:
        lock.release()
        raise
    return writer
