"""What the commands that write an analysis share: their options and their output."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

import click

from gwchrom.cli._options import Decorator

if TYPE_CHECKING:
    import pandas as pd

output_option = click.option(
    "-o", "--output", metavar="FILE", help="The file to write.  [default: stdout]"
)
region_option = click.option(
    "--region", metavar="REGION", help="A chromosome, or a range of one.  [default: all]"
)
bedgraph_option = click.option(
    "--bedgraph", is_flag=True, help="Write only the main column, as bedGraph."
)


def structures_option(default: int) -> Decorator:
    return click.option(
        "--structures",
        type=click.IntRange(min=1),
        default=default,
        show_default=True,
        metavar="N",
        help="How many evenly spaced draws to use in all.",
    )


@contextmanager
def destination(output: str | None, force: bool) -> Iterator[TextIO]:
    """Stdout, or a file that is checked now and appears only if the block succeeds."""
    from gwchrom.analysis.files import new_file

    if output is None or output == "-":
        with suppress(BrokenPipeError):  # `| head` has read all that it wants
            yield sys.stdout
        return
    opener: Any = gzip.open if output.lower().endswith(".gz") else open
    with new_file(output, force) as path, opener(path, "wt", encoding="utf-8", newline="") as file:
        yield file


def write(table: "pd.DataFrame", file: TextIO, track: str | None = None) -> None:
    """A table as TSV, or its column `track` as bedGraph."""
    from gwchrom.analysis.files import write_tsv

    columns = table.columns if track is None else ["chrom", "start", "end", track]
    write_tsv(table[columns], file, header=track is None)
