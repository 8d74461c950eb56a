"""Results as text that a spreadsheet cannot run, in files that are never half written."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import numpy as np
import pandas as pd
import xarray as xr

from gwchrom.errors import InputError

# Apostrophes count too, so that taking one off always restores the name.
_FORMULA = r"'*[=+\-@\t\r]"


def as_text(name: str) -> str:
    """A name behind an apostrophe, if a spreadsheet would take it for a formula."""
    return f"'{name}" if re.match(_FORMULA, name) else name


def from_text(name: str) -> str:
    return name[1:] if re.match("'" + _FORMULA, name) else name


def to_table(result: xr.Dataset, *dims: str) -> pd.DataFrame:
    """The variables that have exactly these dims, as rows, after their coordinates."""
    names = [name for name, values in result.data_vars.items() if set(values.dims) == set(dims)]
    part = result[names]
    frame = part.to_dataframe(dim_order=dims).reset_index()
    # A dim without labels is only a row number, which is worth a column for structures alone.
    labels = [dim for dim in dims if dim in result.coords or dim == "structure"]
    labels += [str(name) for name in result.coords if name in part.coords and name not in labels]
    return frame[[*labels, *names]]


def write_tsv(table: pd.DataFrame, file: TextIO, *, header: bool = True) -> None:
    words = {
        name: column.astype("category").map(as_text)
        for name, column in table.items()
        if not pd.api.types.is_numeric_dtype(column)
    }
    table.assign(**words).to_csv(
        file, sep="\t", index=False, header=header, float_format="%.6g", lineterminator="\n"
    )


def write_map(result: xr.Dataset, file: TextIO) -> None:
    """A symmetric map as TSV, each pair once. Pandas takes far too long over millions of rows."""
    loci, names = io.StringIO(), [str(name) for name in (*result.coords, *result.data_vars)]
    write_tsv(pd.DataFrame({name: result[name].values for name in names[:3]}), loci, header=False)
    labels = loci.getvalue().replace("%", "%%").splitlines()
    endings = [label + "\t%.6g" * len(result.data_vars) + "\n" for label in labels]
    values = np.stack([variable.values for variable in result.data_vars.values()], axis=-1)
    file.write("\t".join(names) + "\n")
    for row, label in enumerate(labels):
        template = f"{label}\t".join(["", *endings[row + 1 :]])
        file.write(template % tuple(values[row, row + 1 :].ravel().tolist()))


@contextmanager
def new_file(output: str | os.PathLike[str], force: bool) -> Iterator[Path]:
    """A path to write, which becomes `output` if the block succeeds. Refuses before any work."""
    path = Path(output).expanduser()

    def check() -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Choose another output.")
        if os.path.lexists(path) and not force:
            raise InputError(
                f"{path} already exists. Replace it with --force, or choose another output."
            )

    try:
        check()
        scratch = TemporaryDirectory(prefix=".gwchrom-", dir=path.parent)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror}). Choose another output."
        ) from None
    with scratch:
        yield Path(scratch.name) / "result"
        check()  # it may have appeared meanwhile
        (Path(scratch.name) / "result").replace(path)
