"""`gwchrom simulate`."""

from pathlib import Path
from typing import Any

import click

from gwchrom.cli import _options
from gwchrom.errors import InputError


@click.command()
@click.option(
    "-o", "--output", required=True, type=click.Path(), help="The .cool or .mcool file to write."
)
@click.option(
    "--kind",
    type=click.Choice(["population", "structure"]),
    help="Average over cells, or use one known structure.  [default: population]",
)
@click.option(
    "--chromosomes", help="'small', 'human', or lengths such as 30M,20M.  [default: small]"
)
@_options.settings_options({"ploidy", "copies"})
@click.option("--resolution", metavar="BP", help="Bin width.  [default: 200kb small, 1Mb human]")
@click.option("--contacts", type=float, help="Total count.  [default: 5,000 a bin, up to 3e8]")
@click.option("--seed", type=int, help="Seed of the genome and its biases.  [default: 0]")
@click.option("--noise-seed", type=int, help="Seed of the counts.  [default: --seed]")
@click.option("--alpha", type=float, help="Counts fall as distance^-alpha.  [default: 3]")
@click.option("--core", type=float, metavar="NM", help="Distance below which counts level off.")
@click.option(
    "--dispersion",
    type=float,
    help="Variance is mean + mean^2/dispersion.  [default: 20 structure, inf population]",
)
@click.option("--bias-spread", type=float, help="SD of the log biases.  [default: 0.25]")
@click.option(
    "--gaps/--no-gaps", default=None, help="Leave some bins unmappable.  [default: in a population]"
)
@click.option("--density", type=float, help="DNA in bp per nm^3.  [default: 0.012]")
@click.option(
    "--positions",
    type=click.Path(path_type=Path),
    help="A .npy file of coordinates in nm: (bead, 3), or (state, bead, 3) for an equal mixture.",
)
@click.option("--compact", metavar="REGION", help="A region to compact, such as chr1:4M-6M.")
@click.option("--compact-factor", type=float, help="Multiplies its distances.  [default: 0.7]")
@click.option("-f", "--force", is_flag=True, help="Replace the output if it exists.")
def simulate(output: str, positions: Path | None, **options: Any) -> None:
    """Write a simulated Hi-C map, with the truth behind it."""
    import numpy as np

    from gwchrom import simulation

    given = {name: value for name, value in options.items() if value is not None}
    if positions is not None:
        try:
            given["positions"] = np.load(positions)
        except (OSError, ValueError, EOFError):
            raise InputError(f"Cannot read {positions}. Give a file from numpy.save.") from None
    truth = simulation.simulate(output, **given)
    click.echo(
        f"Wrote {output}: {len(truth.bins):,} bins of {truth.parameters['resolution']:,} bp, "
        f"about {truth.parameters['contacts']:,.0f} contacts.",
        err=True,
    )
