"""`gwchrom validate`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from gwchrom.cli import _options
from gwchrom.cli._tables import echo_json, table

if TYPE_CHECKING:
    from gwchrom.validation import Calibration, Validation

_TITLES = {
    "cis": "Distances within chromosomes: {:,} pairs",
    "trans": "Distances between chromosomes: {:,} pairs",
    "radial": "Distance from the centre: {:,} windows",
}
_SCORES = {
    "measure": ("measure", ""),
    "predictor": ("predictor", ""),
    "exponent": ("exponent", ".2f"),
    "value": ("value (95% interval)", "s"),
    "lead": ("the run's lead", "s"),
}


@click.command()
@_options.run_argument
@click.option("--medians", metavar="FILE", help="A matrix of median distances between --loci.")
@click.option("--pairs", metavar="FILE", help="A table of two loci and their distance.")
@click.option("--traces", metavar="FILE", help="Spots of single cells, as a table or 4DN FOF-CT.")
@click.option("--loci", metavar="BED", help="The loci of --medians, or those that --traces names.")
@click.option("--distance-column", metavar="NAME", help="The column of --pairs, or its number.")
@click.option("--unit", metavar="nm|um", help="Of distances.  [default: the file's, or nm]")
@click.option("--radial", metavar="FILE", help="A bedGraph or table of radial measurements.")
@click.option("--column", metavar="NAME", help="The column of --radial, or its number.")
@click.option("--input", metavar="MAP", help="Where the run's input is now, if it has moved.")
@_options.json_option
@_options.cluster_options
def validate(as_json: bool, **options: Any) -> None:
    """Compare a run with microscopy, and calibrate its scale.

    Baselines that use no model are scored beside it. The store is not changed.
    """
    from gwchrom import validation

    result = validation.validate(**options)
    if as_json:
        echo_json(result.to_json())
    else:
        click.echo("\n\n".join(_sections(result)))


def _sections(result: "Validation") -> list[str]:
    sections = []
    for data, part in result.scores.groupby("data", sort=False):
        rows = [
            row | {name: _interval(row, name) for name in ("value", "lead")}
            for _, own in part.groupby("measure", sort=False)
            for row in own.to_dict("records")
        ]
        sections.append(f"{_TITLES[data].format(part['n'].iloc[0])}\n{table(rows, _SCORES)}")
        if data == "radial":
            sections[-1] += f"\n{_direction(rows[0])}"
    if sections:
        sections.append("The run beats a baseline where the whole interval of its lead is above 0.")
    if spread := result.spread:
        sections.append(
            f"Spread of distances (CV): {_interval(spread, 'traces')} in the traces, and "
            f"{_interval(spread, 'run')} in the run.\n{spread['meaning']}"
        )
    if result.calibration:
        sections.append(_scale(result.calibration))
    return sections


def _direction(row: Mapping[Any, Any]) -> str:
    if not (row["value_upper"] < 0 or row["value_lower"] > 0):
        return "The interval includes 0, so the run shows no clear relation to the track."
    side = "the centre" if row["value_upper"] < 0 else "the edge"
    return f"The run puts the track's high values towards {side}."


def _scale(calibration: "Calibration") -> str:
    text = f"Scale: multiply the run's nm by {_interval(vars(calibration), 'factor')}."
    choices = [
        " ".join(f"{_options.flag(name)} {float(f'{value:.4g}'):g}" for name, value in own.items())
        for own in calibration.settings
    ]
    return (
        f"{text}\nFor a store at that scale, sample with {' or '.join(choices)}."
        if choices
        else text
    )


def _interval(row: Mapping[Any, Any], name: str) -> str:
    value, lower, upper = (row[name + end] for end in ("", "_lower", "_upper"))
    if math.isnan(value):
        return "-"
    return f"{value:.3f}" + f" ({lower:.3f} to {upper:.3f})" * (not math.isnan(lower))
