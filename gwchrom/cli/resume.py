"""`gwchrom resume`."""

from typing import Any

import click

from gwchrom.cli import _driver, _options
from gwchrom.cli._session import Session


@click.command()
@_options.run_argument
@_options.settings_options(("draws", "max_sweeps"), defaults=False)
@click.option("--input", metavar="MAP", help="Where the run's map is now, if it has moved.")
@_options.cluster_options
@_options.submit_option
@click.pass_obj
def resume(session: Session, run: str, submit: bool, **options: Any) -> int:
    """Continue an interrupted run, or add draws to a finished one.

    --draws and --max-sweeps are totals, and replace those that the run was given.
    """
    if submit:
        from gwchrom.store import open_store

        queue = _driver.check_submit(options["scheduler"], options["cluster"])
        open_store(run)
        return _driver.submit_job(session, queue, run)

    from gwchrom import api

    _driver.offer_resume(session, run, options, force=False)
    return _driver.conclude(api.resume(run, progress=not session.quiet, **options))
