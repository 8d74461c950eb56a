"""A new store, with everything that is known before the first draw."""

import os
import platform
import uuid
from collections.abc import Mapping
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

from gwchrom.store import schema
from gwchrom.store.files import Files, files_at, locate
from gwchrom.store.handle import open_store
from gwchrom.store.hierarchy import tree_columns
from gwchrom.store.lock import DriverLock
from gwchrom.store.manifest import Manifest, group_metadata, plain, without_secrets
from gwchrom.store.output import check_output, replaceable
from gwchrom.store.shards import Layout
from gwchrom.store.tables import Encoded, encode_column
from gwchrom.store.writer import StoreWriter, now, write_array

if TYPE_CHECKING:
    import pandas as pd

    from gwchrom.contacts.table import Contacts
    from gwchrom.hierarchy.tree import Node

_PACKAGES = ("gwchrom", "numpy", "scipy", "numba", "llvmlite", "zarr", "cooler")


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that a run's draws depend on."""
    packages = {name: metadata.version(name) for name in _PACKAGES}
    return {"python": platform.python_version(), **packages}


def _table(name: str, columns: Any) -> dict[str, Encoded]:
    group = schema.GROUPS[name]
    variables = {c: v for c, v in group.variables.items() if c in columns or not v.optional}
    nodes: dict[str, Encoded] = {name: (group_metadata({"columns": list(variables)}), {})}
    for column, variable in variables.items():
        values = np.asarray(columns[column], object if variable.dtype == "str" else variable.dtype)
        nodes[f"{name}/{column}"] = encode_column(values, group.dims[0], variable.attributes)
    return nodes


def _beads(contacts: "Contacts", rows: np.ndarray) -> "pd.DataFrame":
    """The modelled `rows`, chromosome by chromosome, and within one copy by copy."""
    spans = contacts.spans
    if all(span.copies == 1 for span in spans):
        return contacts.bins.iloc[rows].assign(bin_id=rows)
    owns = np.split(rows, np.searchsorted(rows, [span.stop for span in spans[:-1]]))
    parts = list(zip(owns, (span.copies for span in spans), strict=True))
    rows = np.concatenate([np.tile(own, copies) for own, copies in parts])
    copy = np.concatenate([np.arange(copies).repeat(own.size) for own, copies in parts])
    return contacts.bins.iloc[rows].assign(bin_id=rows, copy=copy)


def _nodes(contacts: "Contacts", tree: "Node", chains: int) -> dict[str, Encoded]:
    bins, spans = contacts.bins, contacts.spans
    rows = np.flatnonzero(bins["mask"].to_numpy() == "")
    if not rows.size or chains < 1:
        raise ValueError(f"A store cannot have {rows.size} modelled bins and {chains} chains.")
    span_columns = {
        "name": [span.name for span in spans],
        "start_bin": [span.start for span in spans],
        "stop_bin": [span.stop for span in spans],
        "circular": [span.circular for span in spans],
    }
    chromosomes = bins["chrom"].to_numpy()[span_columns["start_bin"]]
    beads = _beads(contacts, rows)
    coordinates = [name for name in schema.GROUPS["posterior"].variables if name in beads]
    return {
        **_table("bins", bins),
        **_table("spans", span_columns),
        **_table("hierarchy", tree_columns(tree, bins)),
        **_table("posterior", beads),
        "posterior/chain": encode_column(np.arange(chains), "chain", {}),
        "posterior/axis": encode_column(["x", "y", "z"], "axis", {}),
        schema.POSITION: (Layout.plan(len(beads)).metadata(chains, coordinates), {}),
        schema.STATS: (group_metadata({}), {}),
        f"{schema.STATS}/chromosome": encode_column(chromosomes, "chromosome", {}),
    }


def _fill(files: Files, nodes: dict[str, Encoded], attributes: dict[str, Any], force: bool) -> None:
    doomed = replaceable(files, force=force)  # again, now that nobody else can be writing
    old = Manifest.find(files)
    owned = sorted({*nodes, *(old.attributes.get("owned", ()) if old else ())})
    # A kill from here on leaves a store that readers refuse and `force` can replace.
    Manifest(attributes | {"owned": owned}, {}).write(files)
    files.write(schema.RUN_ID, attributes["run_id"].encode())
    files.delete([key for key in doomed if key != schema.RUN_ID])
    for path, (node, chunks) in nodes.items():
        write_array(files, path, node, chunks)
    published = {path: node for path, (node, _) in nodes.items()}
    Manifest(attributes | {"owned": sorted(nodes)}, published).write(files)


def create_store(
    path: str | os.PathLike[str],
    *,
    contacts: "Contacts",
    tree: "Node",
    chains: int,
    seed: int,
    settings: Mapping[str, Any],
    attributes: Mapping[str, Any] | None = None,
    force: bool = False,
) -> StoreWriter:
    """Create a store with no draws, and return its writer, which holds the driver lock.

    The modelled bins are the rows of `contacts.bins` whose mask is empty, in order, once for
    each copy of their span. `attributes` adds to the run's attributes, and may replace `state`,
    `notes`, `placement_informed`, `spread` and `spread_meaning`.
    """
    check_output(path, force=force)
    nodes = _nodes(contacts, tree, chains)
    spread = (attributes or {}).get("spread", "inference")
    copies = {span.name: span.copies for span in contacts.spans}
    described = {
        "state": "created",
        "seed": seed,
        "settings": settings,
        "input": contacts.uri,
        "checksum": contacts.checksum,
        "resolution": contacts.resolution,
        "notes": contacts.notes,
        "placement_informed": contacts.has_trans,
        "spread": spread,
        "spread_meaning": schema.SPREADS[spread],
        **({"copies": copies} if max(copies.values()) > 1 else {}),
        **(attributes or {}),
        "format": schema.FORMAT,
        "format_version": schema.FORMAT_VERSION,
        "run_id": uuid.uuid4().hex,
        "segments": 0,
        "versions": versions(),
        "created": now(),
        "updated": now(),
    }
    files = files_at(locate(path))
    lock = DriverLock(files)
    try:
        _fill(files, nodes, without_secrets(plain(described)), force)
        return StoreWriter(open_store(files.root), lock)
    except BaseException:
        lock.release()
        raise
