"""The root `zarr.json`: the run's attributes and the metadata of every array, in one file.

xarray reads a store through this file alone, so replacing it changes the whole store at once.
"""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwchrom.errors import InputError
from gwchrom.store import schema
from gwchrom.store.files import Files, StorageError

KEY = "zarr.json"
_URL = re.compile(r"(\w+://)(?:[^/@\s]*@)?([^?\s]*)(?:\?\S*?(?=::|\s|$))?")


def plain(value: Any) -> Any:
    """A value as strict JSON types. NaN and infinities, which JSON lacks, become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def without_secrets(value: Any) -> Any:
    """JSON-like data, with the user, password and query cut from every URL in it."""
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return _URL.sub(r"\1\2", value) if isinstance(value, str) else value


def spread_of(attributes: Mapping[str, Any]) -> str:
    """A run's key of `schema.SPREADS`. Not every store records it."""
    unrecorded = "optimisation" if attributes.get("annealed") else "inference"
    return attributes.get("spread", unrecorded)


def encode(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False).encode()


def group_metadata(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": plain(attributes)}


@dataclass
class Manifest:
    attributes: dict[str, Any]
    nodes: dict[str, dict[str, Any]]  # Zarr metadata by path

    @classmethod
    def find(cls, files: Files) -> "Manifest | None":
        """The manifest of a gwchrom store of any version, finished or not."""
        try:
            document = json.loads(files.read(KEY) or b"")
            if document["attributes"]["format"] != schema.FORMAT:
                return None
            nodes = (document.get("consolidated_metadata") or {}).get("metadata", {})
            return cls(document["attributes"], nodes)
        except (ValueError, KeyError, TypeError):
            return None

    @classmethod
    def read(cls, files: Files) -> "Manifest":
        """The manifest of a store that this version can use."""
        try:
            manifest = cls.find(files)
        except StorageError as error:
            raise InputError(str(error)) from error
        if manifest is None:
            raise InputError(
                f"There is no gwchrom store at {files.root}. Give the output of `gwchrom sample`."
            )
        version = manifest.attributes.get("format_version")
        if version != schema.FORMAT_VERSION:
            raise InputError(
                f"{files.root} has format version {version}, and this gwchrom reads version "
                f"{schema.FORMAT_VERSION}. Install the gwchrom that wrote it."
            )
        if schema.POSITION not in manifest.nodes:
            raise InputError(
                f"{files.root} was not fully created. Run `gwchrom sample` again with --force."
            )
        return manifest

    @property
    def draws(self) -> int:
        return self.nodes[schema.POSITION]["shape"][1]

    def arrays(self, group: str) -> dict[str, dict[str, Any]]:
        """The metadata of a group's own arrays, by name."""
        return {
            path.rpartition("/")[2]: node
            for path, node in self.nodes.items()
            if path.rpartition("/")[0] == group and node["node_type"] == "array"
        }

    def write(self, files: Files) -> None:
        # Zarr nests the entries by runs of a common parent, so siblings must be adjacent.
        order = sorted(self.nodes, key=lambda path: (path.count("/"), path.split("/")))
        nodes = {path: self.nodes[path] for path in order}
        inline = {"kind": "inline", "must_understand": False, "metadata": nodes}
        files.write(
            KEY, encode(group_metadata(self.attributes) | {"consolidated_metadata": inline})
        )
