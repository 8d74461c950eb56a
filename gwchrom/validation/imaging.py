"""Imaged distances, from a matrix, a table of pairs or single-cell traces, in one form."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gwchrom.analysis.ensemble import LOCUS
from gwchrom.contacts import read_bed
from gwchrom.errors import InputError
from gwchrom.validation.tables import PathLike, Table, read_table

_NANOMETRES = dict.fromkeys(("nm", "nanometer", "nanometre"), 1.0) | dict.fromkeys(
    ("um", "μm", "micron", "micrometer", "micrometre"), 1000.0
)
_LEAST_NM = 20.0  # no typical distance that light microscopy measures is shorter
_FEWEST_TRACES = 5


@dataclass(frozen=True)
class Imaging:
    loci: pd.DataFrame  # chrom, start, end, name
    pairs: pd.DataFrame  # first and second, as rows of loci; measured, in nm; measured_cv of traces
    notes: tuple[str, ...] = ()


def read_medians(path: PathLike, bed: PathLike, unit: str | None) -> Imaging:
    """A square matrix, or one triangle of it, with or without labels."""
    loci, table = read_bed(Path(bed))[[*LOCUS, "name"]], read_table(path)
    size, cells, labels = len(loci), table.cells, table.header
    if len(cells) == size + 1 and not labels:  # a header of numbers
        labels, cells = list(cells.iloc[0]), cells.iloc[1:]
        labels = [""] * (labels[-1] == "" and labels[0] != "") + labels
    width = max(np.flatnonzero((cells != "").any())[-1] + 1, len(np.trim_zeros(labels, "b")))
    if len(cells) != size or width not in (size, size + 1):
        raise InputError(
            f"{path} has {len(cells)} rows of {width} values, but {bed} has {size} loci. "
            "Give a square matrix with a row for each locus."
        )
    body = replace(table, cells=cells)
    matrix = np.array([body.numbers(k) for k in range(width - size, width)]).T
    notes: list[str] = []
    rows = list(cells[0]) if width > size else labels[:size]
    columns = labels[width - size : width] or rows
    matrix = matrix[_order(rows, loci, path, notes)][:, _order(columns, loci, path, notes)]

    if (np.nan_to_num(np.diag(matrix)) != 0).any():
        raise InputError(f"{path} does not have 0 or NA on its diagonal. Give distances.")
    first, second = np.triu_indices(size, 1)
    both = np.array([matrix[first, second], matrix[second, first]])
    upper, lower = np.where(both == 0, np.nan, both)
    if (differs := np.abs(upper - lower) > 0.01 * np.abs(upper)).any():
        row, column = first[differs][0] + 1, second[differs][0] + 1
        raise InputError(
            f"{path} is not symmetric: loci {row} and {column} have two distances. "
            "Make it symmetric, or leave one triangle empty."
        )
    pairs = pd.DataFrame({"first": first, "second": second, "measured": np.fmin(upper, lower)})
    return _finished(loci, pairs, table, unit, None, notes)


def _order(labels: list[str], loci: pd.DataFrame, path: PathLike, notes: list[str]) -> np.ndarray:
    """Where each locus is in a matrix: by its name, if the labels are the loci's names."""
    names, labels = ([word.casefold() for word in words] for words in (loci["name"], labels))
    if sorted(labels) == sorted(names) and len(set(names)) == len(names):
        return pd.Index(labels).get_indexer(names)
    if labels and labels != names and any(names):
        if not all(map(str.isdecimal, labels)) and set(labels) & set(names):
            odd = min(set(labels) ^ set(names), default="a repeated name")
            raise InputError(f"The labels of {path} and the loci's names differ, as in {odd!r}.")
        notes.append(f"The labels of {path} are not the loci's names, so their order was used.")
    return np.arange(len(names))


def read_pairs(path: PathLike, column: str | None, unit: str | None) -> Imaging:
    """Two loci and a distance on each row. Rows that repeat a pair, as cells do, give a median."""
    table = read_table(path)
    sides = [table.locus_columns("1"), table.locus_columns("2", 3)]
    ends = pd.concat([table.loci(side) for side in sides])
    chosen = table.values_column(column, [*sides[0], *sides[1]], "--distance-column")
    loci, rows = _distinct(ends)
    first, second = np.sort(rows.reshape(2, -1), axis=0)
    values = table.numbers(chosen)
    table.refuse(values < 0, chosen, "a distance", "Write NA for a missing one.")
    listed = pd.DataFrame({"first": first, "second": second, "measured": values})
    pairs = listed.groupby(["first", "second"], as_index=False, sort=False).median()
    notes = []
    if len(pairs) < len(listed):
        notes.append(f"The {len(listed):,} rows of {path} gave medians of {len(pairs):,} pairs.")
    return _finished(loci, pairs, table, unit, table.unit(chosen), notes)


def read_traces(path: PathLike, bed: PathLike | None, unit: str | None) -> Imaging:
    """A spot on each row: its trace, x, y and z, and its locus by coordinates or by name."""
    table = read_table(path)
    trace, *axes = (_required(table, name) for name in ("trace", *"xyz"))
    if bed is not None and table.find("locus") is not None:
        loci, rows = _named_loci(table, bed)
    elif table.find("chrom") is None:
        raise InputError(
            f"{path} does not say where its loci are. Give it a column locus and a BED file of "
            "those names as --loci, or the columns chrom, start and end."
        )
    else:
        loci, rows = _distinct(table.loci([_required(table, name) for name in LOCUS]))
    table.refuse(table.cells[trace] == "", trace, "the name of a trace", "Fill it in.")
    keys = [column for column in (table.find("cell"), trace) if column is not None]
    spots = pd.DataFrame({a: table.numbers(column) for a, column in zip("xyz", axes, strict=True)})
    spots = spots.assign(trace=table.cells.groupby(keys).ngroup().to_numpy(), locus=rows)
    spots = spots.dropna().drop_duplicates()

    notes = []
    if (twice := spots.duplicated(["trace", "locus"], keep=False)).any():
        notes.append(f"Left out {twice.sum():,} spots that share their trace and their locus.")
    spots = spots[~twice]
    if assembly := table.stated.get("genome_assembly"):
        notes.append(f"{path} is on the assembly {assembly}. The run's map must be too.")
    chrom = loci["chrom"].to_numpy()[spots["locus"]]
    parts = [part for _, own in spots.groupby(chrom) for part in _traced_pairs(own)]
    if not parts:
        raise InputError(" ".join([f"No trace of {path} has two loci of one chromosome.", *notes]))
    stated = table.stated.get("xyz_unit") or table.unit(axes[0])
    return _finished(loci, pd.concat(parts, ignore_index=True), table, unit, stated, notes)


def _required(table: Table, name: str) -> int:
    if (column := table.find(name)) is None:
        raise InputError(f"{table.path} has no column {name}. Name its columns in a header.")
    return column


def _named_loci(table: Table, bed: PathLike) -> tuple[pd.DataFrame, np.ndarray]:
    loci, column = read_bed(Path(bed))[[*LOCUS, "name"]], _required(table, "locus")
    if loci["name"].duplicated().any():
        raise InputError(f"Give each locus of {bed} a name of its own, in the fourth column.")
    rows = pd.Index(loci["name"]).get_indexer(table.cells[column])
    table.refuse(rows < 0, column, f"a name in {bed}", "Add that locus, or remove its rows.")
    return loci, rows


def _distinct(listed: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The loci in sorted order, and the place in that of each row."""
    groups = listed.groupby(LOCUS)
    return groups.size().reset_index()[LOCUS].assign(name=""), groups.ngroup().to_numpy()


def _traced_pairs(spots: pd.DataFrame) -> list[pd.DataFrame]:
    """Of one chromosome: for each locus, its pairs with those that follow."""
    rows, locus = np.unique(spots["locus"], return_inverse=True)
    trace = pd.factorize(spots["trace"])[0]
    xyz = np.full((rows.size, trace.max() + 1, 3), np.nan)
    xyz[locus, trace] = spots[[*"xyz"]]
    parts = []
    for k in range(rows.size - 1):
        lengths = np.linalg.norm(xyz[k + 1 :] - xyz[k], axis=-1)
        enough = np.isfinite(lengths).sum(axis=1) >= _FEWEST_TRACES
        median, cv = np.full((2, len(lengths)), np.nan)
        if enough.any():
            seen = lengths[enough]
            median[enough] = np.nanmedian(seen, axis=1)
            cv[enough] = np.nanstd(seen, axis=1) / np.maximum(np.nanmean(seen, axis=1), 1e-12)
        found = {"first": rows[k], "second": rows[k + 1 :], "measured": median, "measured_cv": cv}
        parts.append(pd.DataFrame(found))
    return parts


def _finished(
    loci: pd.DataFrame,
    pairs: pd.DataFrame,
    table: Table,
    given: str | None,
    stated: str | None,
    notes: list[str],
) -> Imaging:
    """In nm, and with only the pairs that have a distance."""
    if (pairs["measured"] < 0).any():
        raise InputError(f"{table.path} has a negative distance. Write NA for a missing one.")
    known = pairs["measured"] > 0
    if not known.any():
        raise InputError(" ".join([f"{table.path} gives no pair of loci a distance.", *notes]))
    if not known.all():
        why = f"are in under {_FEWEST_TRACES} traces" if "measured_cv" in pairs else "are NA or 0"
        notes.append(f"Left out {(~known).sum():,} of {len(pairs):,} distances, which {why}.")
    pairs = pairs[known].reset_index(drop=True)
    sizes = {_nanometres(unit) for unit in (given, stated) if unit}
    if len(sizes) > 1:
        raise InputError(f"{table.path} states its unit as {stated}, not {given}. Omit --unit.")
    if not sizes and (usual := pairs["measured"].median()) < _LEAST_NM:
        raise InputError(
            f"The distances of {table.path} are about {usual:.3g}, which is too short for nm. "
            "Give --unit um, or --unit nm if it is right."
        )
    measured = pairs["measured"] * max(sizes, default=1.0)
    return Imaging(loci, pairs.assign(measured=measured), tuple(notes))


def _nanometres(unit: str) -> float:
    word = unit.strip().casefold().removesuffix("s")
    if word not in _NANOMETRES:
        raise InputError(f"{unit!r} is not a known unit of distance. Use nm or um.")
    return _NANOMETRES[word]
