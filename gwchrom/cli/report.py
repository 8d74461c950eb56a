"""`gwchrom report`."""

from typing import Any

import click

from gwchrom.cli import _options
from gwchrom.cli._session import logger


@click.command()
@_options.run_argument
@click.option("-o", "--output", metavar="X.html", required=True, help="The file to write.")
@click.option(
    "--track",
    "tracks",
    metavar="BEDGRAPH",
    multiple=True,
    help="Values to colour the 3D view by. May be repeated.",
)
@click.option(
    "--region",
    metavar="REGION",
    help="Where to show contact maps in detail.  [default: the longest chromosome]",
)
@click.option("--input", metavar="MAP", help="Where the run's input is now, if it has moved.")
@_options.force_option
@_options.nproc_option
def report(**options: Any) -> None:
    """Write one HTML page on a run, with a 3D view.

    The page works offline. The run may be unfinished or not mixed, and the page then says so.
    """
    from gwchrom import reporting

    logger.info("Wrote %s.", reporting.report(**options))
