"""Tables of measurements as people save them, with errors that name the line."""

import csv
import os
import re
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from gwchrom.analysis.bedpe import POSITION
from gwchrom.analysis.files import from_text
from gwchrom.contacts.bed import SKIPPED, every_line
from gwchrom.errors import InputError

PathLike = str | os.PathLike[str]
MISSING = ("", ".", "-", "na", "nan", "n/a", "#n/a", "<na>", "null", "none")
_NUMERIC = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_UNIT = re.compile(r"[\s_.(\[]+(nm|[uµμ]m|microns?|bp)[)\].]?$", re.IGNORECASE)
_ALIASES = {
    "chrom": ("chr", "chromosome", "seqname", "seqnames"),
    "start": ("chromstart", "chrstart"),
    "end": ("chromend", "chrend", "stop"),
    "trace": ("traceid",),
    "cell": ("cellid",),
    "locus": ("locusid", "name", "probe"),
}


@dataclass(frozen=True)
class Table:
    path: str
    cells: pd.DataFrame  # text, by line number from 1 and column number from 0
    header: list[str]  # empty if there is none
    stated: dict[str, str]  # by lower-case key, from lines such as ##XYZ_Unit=micron

    def find(self, name: str) -> int | None:
        """The column of this name, whatever its case, punctuation or unit."""
        found = [k for k, word in enumerate(self.header) if word == name]
        found = found or [k for k, word in enumerate(self.header) if _key(word) == _key(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {name}. Rename one.")
        return found[0] if found else None

    def unit(self, column: int) -> str | None:
        """The unit that ends a column's name."""
        match = _UNIT.search(self.header[column]) if self.header else None
        return match[1] if match else None

    def values_column(self, wanted: str | None, taken: list[int], option: str) -> int:
        """The column that the user named or numbered, or else the only other one of numbers."""
        if wanted is not None:
            if (found := self.find(wanted)) is not None:
                return found
            if wanted.isdecimal() and 1 <= int(wanted) <= self.cells.shape[1]:
                return int(wanted) - 1
        others = [k for k in range(self.cells.shape[1]) if k not in taken and self._is_numeric(k)]
        if self.header:
            others = [k for k in others if self.header[k]]  # not a column of row numbers
        if not others:
            raise InputError(f"{self.path} has no column of numbers beside its loci. Add one.")
        if wanted is None and len(others) == 1:
            return others[0]
        names = ", ".join(self.header[k] if self.header else str(k + 1) for k in others)
        cause = "several columns of numbers" if wanted is None else f"no column {wanted!r}"
        raise InputError(f"{self.path} has {cause}. Give one as {option}: {names}.")

    def numbers(self, column: int) -> np.ndarray:
        """NaN where a value is missing."""
        text = self.cells[column]
        text = text.mask(text.str.lower().isin(MISSING), "nan")
        # One value such as 1,5 shows that commas are decimal marks. 1,500 alone could be either.
        if text.str.contains(r",(?!\d{3}$)").any() and not text.str.contains(r"\.").any():
            text = text.str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(float)
        remedy = "Write plain numbers such as 1250.5, and NA for a missing one."
        self.refuse(~np.isfinite(values) & (text != "nan").to_numpy(), column, "a number", remedy)
        return values

    def loci(self, columns: list[int]) -> pd.DataFrame:
        """Three columns as chrom, start and end. An interval of no length stands for one base."""
        loci = pd.DataFrame({"chrom": self.cells[columns[0]].map(from_text)})
        self.refuse(loci["chrom"] == "", columns[0], "a chromosome", "Fill it in.")
        for name, column in zip(("start", "end"), columns[1:], strict=True):
            text = self.cells[column]
            whole = text.str.fullmatch(POSITION.pattern)
            self.refuse(~whole, column, "a position", "Write plain whole numbers.")
            loci[name] = text.str.replace(",", "").astype(float).astype("int64")
        self.refuse(loci["end"] < loci["start"], columns[2], "after its start", "Swap the two.")
        return loci.assign(end=np.maximum(loci["end"], loci["start"] + 1)).reset_index(drop=True)

    def locus_columns(self, suffix: str = "", usual: int = 0) -> list[int]:
        """By their names, or else the three from `usual` on."""
        named = [self.find(name + suffix) for name in ("chrom", "start", "end")]
        if None not in named:
            return [column for column in named if column is not None]
        if self.cells.shape[1] < usual + 3:
            raise InputError(f"{self.path} lacks the columns chrom{suffix}, start and end.")
        return list(range(usual, usual + 3))

    def refuse(self, bad: np.ndarray | pd.Series, column: int, kind: str, remedy: str) -> None:
        if bad.any():
            line = self.cells.index[np.argmax(bad)]
            value = self.cells.at[line, column][:40]
            raise InputError(f"{self.path}, line {line}: {value!r} is not {kind}. {remedy}")

    def _is_numeric(self, column: int) -> bool:
        return bool(self.cells[column].drop_duplicates().str.fullmatch(_NUMERIC).any())


def read_table(path: PathLike) -> Table:
    """The rows from the first that holds a number, under the header above it, if there is one."""
    lines = every_line(path, "CSV or tab-separated")
    skipped = lines.str.strip().str.match(SKIPPED)
    text = lines[~skipped]
    gap = next((gap for gap in "\t;," if text.str.contains(gap).mean() > 0.5), " ")
    rows = {int(number) + 1: _split(line, gap) for number, line in text.items()}
    body = (n for n, row in rows.items() if sum(map(bool, row)) > 1 and _has_data(row))
    if (first := next(body, None)) is None:
        raise InputError(f"{path} has no rows of numbers. Give a table with tabs or commas.")
    width = max(k for k, cell in enumerate(rows[first]) if cell) + 1
    # A lower triangle begins with a row that holds only the header's first label.
    before, label = rows.get(first - 2, []), rows.get(first - 1, [""])
    if label[0] in before[:2] and label[0] and all(c.lower() in MISSING for c in label[1:]):
        first -= 1
    rows = {number: row for number, row in rows.items() if number >= first}
    cells = pd.DataFrame(list(rows.values()), index=list(rows), dtype=str).fillna("")

    above = lines.iloc[: first - 1].str.strip(" ")
    pairs = above.str.extract(r'^"?##\s*([\w-]+)\s*=\s*(.*?)[\s,;"]*$').dropna()
    stated = dict(zip(pairs[0].str.lower(), pairs[1], strict=True))
    candidates = [_split(line.lstrip("# "), gap) for line in above if not line.startswith("##")]
    if len(candidates) > 1 and _is_units(candidates[-1]):
        units, names = candidates.pop(), candidates.pop()
        named = zip_longest(names, units, fillvalue="")
        candidates.append([f"{n} {u}" if _UNIT.search(f" {u}") else n for n, u in named])
    if "columns" in stated:
        candidates = [re.split(r'[\s,;"]+', stated["columns"].strip('()" '))]
    # R leaves out the name of its column of row names.
    header = next((row for row in candidates[::-1] if sum(map(bool, row)) >= width - 1 > 0), [])
    if header:
        header = [""] * (len(header) == width - 1) + header
        for line, row in rows.items():
            if any(row[len(header) :]):
                raise InputError(f"{path}, line {line} has more values than the header has names.")
        cells = cells.reindex(columns=range(len(header)), fill_value="")
    return Table(str(path), cells, header, stated)


def _split(line: str, gap: str) -> list[str]:
    line = line.strip() if gap == " " else line
    cells = next(csv.reader([line], delimiter=gap, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_units(row: list[str]) -> bool:
    given = [cell for cell in row if cell.lower() not in MISSING]
    return len(row) > 1 and any(row) and all(_UNIT.fullmatch(f" {cell}") for cell in given)


def _has_data(row: list[str]) -> bool:
    return any(map(_NUMERIC.fullmatch, row))


def _key(name: str) -> str:
    word = re.sub(r"[\W_]", "", _UNIT.sub("", name).lower())
    stem = word.rstrip("12")
    return next((k + word[len(stem) :] for k, others in _ALIASES.items() if stem in others), word)
