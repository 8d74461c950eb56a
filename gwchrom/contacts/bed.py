"""BED files as people save them."""

import csv
import os
from pathlib import Path

import pandas as pd

from gwchrom.errors import InputError

# R writes round positions exactly, as 1e+05. A spreadsheet's 1.2E+07 has lost digits.
_NUMBER = r"\d+(?:\.\d+)?e\+\d+|\d+(?:\.00?)?"
# One separator serves a whole line, so that "1,000" or "1 000" between tabs is never read as 1.
_FIELDS = (
    rf'^"?(?P<chrom>[^\s",;]+)"? *?(?P<gap>[\t,; ]) *"?(?P<start>{_NUMBER})"? *?(?P=gap) *'
    rf'"?(?P<end>{_NUMBER})"? *?(?:$|(?P=gap) *"?(?P<name>[^\t",;]*))'
)
SKIPPED = r'"?(?:#|track\b|browser\b)|[\s,;"]*$'


def read_lines(path: str | os.PathLike[str], kind: str) -> pd.Series:
    """The lines of a BED-like file that may hold data, stripped, by their number from 0."""
    text = every_line(path, kind).str.strip()
    return text[~text.str.match(SKIPPED)]


def every_line(path: str | os.PathLike[str], kind: str) -> pd.Series:
    not_text = InputError(f"{path} is not UTF-8 text. Save it as a UTF-8 {kind} file.")
    try:
        # Whole lines, because `track` and header lines have their own numbers of fields.
        text = pd.read_csv(
            Path(path).expanduser(),
            sep="\0",
            names=["text"],
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            encoding="utf-8-sig",
        )["text"]
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Give a {kind} file.") from None
    except (ValueError, EOFError):
        raise not_text from None
    if not isinstance(text.index, pd.RangeIndex):  # NUL bytes split the lines, as in UTF-16
        raise not_text
    return text


def read_bed(path: str | Path) -> pd.DataFrame:
    """The intervals of a BED file, in file order: chrom, start, end, name (or "") and line.

    Comments, blank lines, `track` and `browser` lines, and titles or a header above the first
    interval are skipped. Any other line that is not an interval is an error.
    """
    text = read_lines(path, "BED")
    fields = text.str.extract(_FIELDS)
    valid = fields["chrom"].notna()
    # A line whose second or third field is a number is a faulty interval, not a title.
    numeric = text.str.match(
        r'[^\t,;]*[\t,;]([^\t,;]*[\t,;])?\s*"?[-+]?\d|\S+ +[-+]?\d\S* +[-+]?\d'
    )
    faulty = ~valid & (valid.cummax() | numeric)
    bed = fields[valid].astype({"start": float, "end": float})
    faulty |= ((bed["end"] <= bed["start"]) | (bed["end"] > 2**53)).reindex(
        text.index, fill_value=False
    )
    if faulty.any():
        at = faulty.idxmax()
        raise InputError(
            f"{path}, line {at + 1}: {text[at][:60]!r} is not an interval. "
            "Write a chromosome, a start and a larger end, as plain whole numbers between tabs."
        )
    if bed.empty:
        raise InputError(f"{path} has no intervals. Write lines of chromosome, start and end.")
    bed = bed.drop(columns="gap").astype({"start": "int64", "end": "int64"})
    return bed.assign(name=bed["name"].fillna("").str.strip(), line=bed.index + 1).reset_index(
        drop=True
    )
