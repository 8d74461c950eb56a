"""`gwchrom domains`."""

from pathlib import Path

import click

from gwchrom.cli import _options
from gwchrom.errors import InputError


@click.command()
@_options.run_argument
@click.option("-o", "--output", metavar="BED", help="The file to write.  [default: stdout]")
@_options.force_option
def domains(run: str, output: str | None, force: bool) -> None:
    """Write the nested domains of a run as BED."""
    from gwchrom.store import open_store, tree_bed

    text = "".join(tree_bed(open_store(run)))
    if output in (None, "-"):
        click.echo(text, nl=False)
        return
    try:
        with Path(str(output)).open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(
            f"{output} already exists. Replace it with --force, or choose another output."
        ) from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot write {output} ({error.strerror}). Choose another output."
        ) from None
