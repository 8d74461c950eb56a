"""Whether an output may be written, and clearing the store that is in its way."""

import os
import re

from gwchrom.errors import InputError
from gwchrom.store import schema
from gwchrom.store.files import Files, StorageError, files_at, final_name, locate
from gwchrom.store.lock import refuse_if_held
from gwchrom.store.manifest import KEY, Manifest

_NODE_FILE = re.compile(r"zarr\.json|c(\.\d+)+")
_LOCKS = (schema.LOCK, schema.LEASE)


def _is_ours(key: str, owned: set[str]) -> bool:
    folder, _, name = final_name(key).rpartition("/")
    if folder in (schema.CHECKPOINTS, schema.STAGED_STATS):
        return name.endswith(".npz")
    if folder in owned:
        return _NODE_FILE.fullmatch(name) is not None
    return final_name(key) in (KEY, schema.RUN_ID, *_LOCKS)


def replaceable(files: Files, *, force: bool) -> list[str]:
    """The files that a new store must delete first. Raises if any of them is not ours to delete."""
    manifest = Manifest.find(files)
    if manifest is None:
        for key, size in files.walk():
            # A driver killed in its first instant leaves only these.
            if size is None or key == KEY or final_name(key) not in (KEY, *_LOCKS):
                raise InputError(
                    f"{files.root} exists and is not a gwchrom store, so not even --force "
                    "replaces it. Choose another output."
                )
        return []
    if not force:
        raise InputError(
            f"{files.root} already exists. Continue it with `gwchrom resume`, "
            "replace it with --force, or choose another output."
        )
    owned, keys = set(manifest.attributes.get("owned", ())), []
    for key, size in files.walk():
        if size is None or not _is_ours(key, owned):
            raise InputError(
                f"{files.root} holds {key}, which gwchrom did not write and --force does not "
                "delete. Move it out, or choose another output."
            )
        if key != KEY and final_name(key) not in _LOCKS:
            keys.append(key)
    return keys


def check_output(path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Raise InputError now if `create_store` would refuse this output. Nothing is written."""
    files = files_at(locate(path))
    try:
        files.check_writable()
        replaceable(files, force=force)
        refuse_if_held(files)
    except StorageError as error:
        raise InputError(str(error)) from error
