"""`gwchrom status`."""

import click

from gwchrom.cli import _options
from gwchrom.cli._tables import echo_json


@click.command()
@_options.run_argument
@_options.json_option
def status(run: str, as_json: bool) -> None:
    """Show how far a run has come, even while it runs."""
    from gwchrom import store

    found = store.status(run)
    if as_json:
        echo_json(found.to_json())
    else:
        click.echo(found)
