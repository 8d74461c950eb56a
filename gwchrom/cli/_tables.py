"""Plain text tables, which read the same on a terminal and in a file."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import click

# A column's key in each row, with its heading and its format. Text has the format "".
Columns = Mapping[str, tuple[str, str]]


def table(rows: Iterable[Mapping[Any, Any]], columns: Columns) -> str:
    """Text is aligned left and numbers right. Columns that no row has a value for are left out."""
    rows = list(rows)
    padded = []
    for key, (heading, spec) in columns.items():
        cells = [heading, *(_cell(row.get(key), spec) for row in rows)]
        if any(cell != "-" for cell in cells[1:]):
            width = max(map(len, cells))
            padded.append([cell.rjust(width) if spec else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def _cell(value: Any, spec: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, spec)


def echo_json(value: Any) -> None:
    from gwchrom.store import plain

    click.echo(json.dumps(plain(value), indent=2, allow_nan=False))
