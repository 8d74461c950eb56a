"""BEDPE files as people save them."""

import csv
import os
import re

import pandas as pd

from gwchrom.analysis.files import from_text
from gwchrom.contacts.bed import read_lines
from gwchrom.errors import InputError

COLUMNS = ["chrom1", "start1", "end1", "chrom2", "start2", "end2", "name"]
# R writes round positions exactly, as 1e+05. A spreadsheet's 1.2E+07 has lost digits.
POSITION = re.compile(r"\d{1,3}(,\d{3})+|\d{1,15}(\.00?)?|\d(\.\d+)?e\+(0\d|1[0-4])")


def read_bedpe(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The pairs in file order: the first six columns, and `name`.

    Comments, blank lines, and titles or a header above the first pair are skipped. Any other line
    that is not a pair is an error. An interval of no length stands for one base.
    """
    rows: list[list] = []
    lines = read_lines(path, "BEDPE")
    for number, line in zip(lines.index + 1, lines, strict=True):
        fields = _fields(line)
        if pair := _pair(fields):
            rows.append(pair)
        elif rows or any(re.match(r"[-+]?\d", field) for field in fields[1:3]):
            raise InputError(
                f"{path}, line {number}: {line[:80]!r} is not a pair of loci. Write a chromosome, "
                "a start and an end, twice, as plain whole numbers between tabs."
            )
    if not rows:
        raise InputError(f"{path} has no pairs. Write lines of {', '.join(COLUMNS[:6])}.")
    return pd.DataFrame(rows, columns=COLUMNS)


def _fields(line: str) -> list[str]:
    """One separator serves a whole line, so that "1,000" between tabs is one number."""
    for gap in "\t;, ":
        fields = next(csv.reader([line], delimiter=gap, skipinitialspace=True))
        if len(fields) >= 6:
            return [field.strip() for field in fields]
    return line.split("\t")


def _pair(fields: list[str]) -> list | None:
    if len(fields) < 6:
        return None
    row: list = []
    for chrom, *positions in (fields[:3], fields[3:6]):
        if not chrom or not all(map(POSITION.fullmatch, positions)):
            return None
        start, end = (int(float(text.replace(",", ""))) for text in positions)
        if end < start:
            return None
        row += [from_text(chrom), start, max(end, start + 1)]
    return [*row, from_text(fields[6]) if len(fields) > 6 and fields[6] != "." else ""]
