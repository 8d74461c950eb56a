"""Write a simulated map as a cooler with its truth inside, and read the truth back."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import cooler
import h5py
import numpy as np

from gwchrom.errors import InputError
from gwchrom.simulation.truth import Truth

_GROUP, _VERSION = "truth", 1
_ARRAYS = ("states", "fractions", "traits")
_COORDINATES = ["chrom", "start", "end"]
# Unlike lzf, gzip is built into every HDF5 reader.
_COMPRESSION = {"compression": "gzip", "compression_opts": 1, "shuffle": True}


def check_output(path: Path, force: bool) -> None:
    if path.suffix not in (".cool", ".mcool") or "::" in str(path):
        raise InputError(f"Cannot write a map to {path}. Give a name ending in .cool or .mcool.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it first.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Choose another name.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} exists. Choose another name, or replace it with --force.")


def write_map(
    path: Path, truth: Truth, pixels: Iterable[dict[str, np.ndarray]], force: bool
) -> None:
    """Write beside `path` and rename, so that it is either complete or untouched."""
    group = f"/resolutions/{truth.parameters['resolution']}" if path.suffix == ".mcool" else "/"
    try:
        scratch = TemporaryDirectory(prefix=".gwchrom-", dir=path.parent)
    except OSError as error:
        raise InputError(
            f"Cannot write in {path.parent} ({error.strerror}). Choose another folder."
        ) from None
    bias = truth.bins["bias"]
    with scratch:
        partial = Path(scratch.name) / "map"
        cooler.create_cooler(
            f"{partial}::{group}",
            truth.bins[_COORDINATES].assign(true_weight=1 / bias.where(bias > 0)),
            pixels,
            ordered=True,
            boundscheck=False,
            triucheck=False,
            dupcheck=False,
            h5opts=_COMPRESSION,
        )
        with h5py.File(partial, "r+") as file:
            if group != "/":
                file.attrs.update({"format": "HDF5::MCOOL", "format-version": 2})
            saved = file.create_group(_GROUP)
            saved.attrs.update(version=_VERSION, map=group, parameters=json.dumps(truth.parameters))
            for name in _ARRAYS:
                saved.create_dataset(name, data=getattr(truth, name), **_COMPRESSION)
            columns = saved.create_group("columns", track_order=True)
            for name, column in truth.bins.drop(columns=_COORDINATES).items():
                columns.create_dataset(name, data=column.to_numpy(), **_COMPRESSION)
        check_output(path, force)  # it may have appeared during a long run
        partial.replace(path)


def read_truth(path: str | os.PathLike[str]) -> Truth:
    """The truth behind a map that `simulate` wrote, from its path or cooler URI."""
    name = Path(os.fspath(path).split("::")[0]).expanduser()
    error = InputError(f"{name} is not a simulated map. Give a file from `gwchrom simulate`.")
    if not name.exists():
        raise InputError(f"{name} does not exist. Check the path.")
    if not h5py.is_hdf5(name):
        raise error
    with h5py.File(name, "r") as file:
        if _GROUP not in file or file[_GROUP].attrs.get("version") != _VERSION:
            raise error
        saved = file[_GROUP]
        bins = cooler.Cooler(file[saved.attrs["map"]]).bins()[_COORDINATES][:]
        bins = bins.assign(**{key: column[:] for key, column in saved["columns"].items()})
        arrays = {key: saved[key][:] for key in _ARRAYS}
        return Truth(bins, json.loads(saved.attrs["parameters"]), **arrays)
