"""`gwchrom export`."""

import re
from typing import Any

import click

from gwchrom.cli import _options, _results
from gwchrom.cli._session import logger


def _pairs(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> list[tuple]:
    if bad := [word for word in words if not re.fullmatch(r"\d+:\d+", word)]:
        raise click.BadParameter(f"{bad[0]!r} is not a chain and a draw, such as 0:99.")
    return [tuple(map(int, word.split(":"))) for word in words]


@click.command()
@_options.run_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write.")
@click.option("--format", metavar="SUFFIX", help="The format.  [default: the output's suffix]")
@_results.region_option
@click.option(
    "--structures",
    type=int,
    metavar="N",
    help="How many evenly spaced draws.  [default: 8; 1 for .3dg, 400 for .cool]",
)
@click.option(
    "--draw",
    "draws",
    metavar="CHAIN:DRAW",
    multiple=True,
    callback=_pairs,
    help="This draw, counted from 0. May be repeated.",
)
@click.option("--representatives", is_flag=True, help="The best member of each cluster.")
@click.option("--clusters", type=int, metavar="K", help="This many representatives.")
@click.option("--assembly", metavar="NAME", help="The genome, such as hg38, for .sw and .csv.")
@_options.force_option
def export(**options: Any) -> None:
    """Write structures for other programs.

    The output's suffix chooses the format: .cif (mmCIF), .pdb, .xyz, .3dg, .sw (Spacewalk),
    .csv (4DN FOF-CT), .tsv (a tidy table) or .cool (the ensemble's contact map).
    """
    from gwchrom import exporting

    logger.info("Wrote %s.", " and ".join(map(str, exporting.export(**options))))
