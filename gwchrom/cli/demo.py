"""`gwchrom demo`."""

from pathlib import Path

import click

from gwchrom.cli import _driver, _options
from gwchrom.cli._session import Session, logger


@click.command()
@click.option(
    "-o",
    "--output",
    default="gwchrom-demo",
    show_default=True,
    metavar="DIR",
    help="Where to write.",
)
@_options.force_option
@_options.nproc_option
@click.pass_obj
def demo(session: Session, output: str, force: bool, nproc: int | None) -> int:
    """Simulate a small genome, sample it and write its report. Nothing is downloaded."""
    from gwchrom import api

    status = _driver.conclude(
        api.demo(output, force=force, nproc=nproc, progress=not session.quiet)
    )
    logger.info("Open %s in a browser.", Path(output, "report.html"))
    return status
