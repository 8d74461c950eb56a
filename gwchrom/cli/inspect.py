"""`gwchrom inspect`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from gwchrom.cli import _options
from gwchrom.cli._tables import echo_json, table
from gwchrom.config import READING
from gwchrom.progress import duration

if TYPE_CHECKING:
    from gwchrom.api import Inspection

_LISTED = 100  # chromosomes; a draft assembly has thousands
_CHROMOSOMES = {
    "name": ("chromosome", ""),
    "length": ("length", ","),
    "copies": ("copies", ""),
    "bins": ("bins", ","),
    "modelled": ("modelled", ","),
    "masked": ("masked", ""),
}


@click.command()
@_options.input_argument
@_options.settings_options(set(READING) - {"circular"})
@_options.json_option
def inspect(uri: str, as_json: bool, **reading: Any) -> None:
    """Describe a Hi-C map, and estimate the cost of a default run."""
    from gwchrom import api

    found = api.inspect(uri, **{name: v for name, v in reading.items() if v is not None})
    if as_json:
        echo_json(asdict(found.summary) | {"estimate": found.estimate._asdict()})
        return
    chromosomes = found.summary.chromosomes
    listed = [c for c in chromosomes if c.modelled or len(chromosomes) <= _LISTED][:_LISTED]
    click.echo("\n".join(f"{name:12} {text}" for name, text in _overview(found).items()) + "\n")
    haploid = all(c.copies == 1 for c in listed)
    columns = {key: form for key, form in _CHROMOSOMES.items() if key != "copies" or not haploid}
    click.echo(table((vars(c) | {"masked": _reasons(c.masked)} for c in listed), columns))
    if more := len(chromosomes) - len(listed):
        click.echo(f"and {more:,} more, which --json lists")
    for note in found.summary.notes:
        click.echo(f"\nNote: {note}")


def _overview(found: "Inspection") -> dict[str, str]:
    summary, estimate = found
    about = "about " * summary.normalised
    best = summary.recommended_resolution
    return {
        "map": summary.uri,
        "stored": ", ".join(map(_width, summary.resolutions)) or "variable bins",
        "resolution": _width(summary.resolution) if summary.resolution else "variable bins",
        "recommended": _width(best) if best else "none: the depth supports no resolution",
        "bins": f"{summary.modelled:,} of {summary.bins:,} modelled",
        "masked": _reasons(summary.masked) or "none",
        "values": "normalised" if summary.normalised else "counts",
        "depth": f"{about}{summary.depth:,.0f} contacts in {summary.pixels:,} pixels, "
        f"{summary.contacts_per_bin:,.0f} a bin",
        "trans": f"{summary.trans_share:.1%} of contacts" if summary.has_trans else "not measured",
        "estimate": f"{duration(estimate.cpu_seconds)} of CPU time, "
        f"{_size(estimate.memory_bytes)} of memory, {_size(estimate.disk_bytes)} on disk, "
        "for the default preset",
    }


def _reasons(masked: dict[str, int]) -> str | None:
    return ", ".join(f"{count:,} {reason}" for reason, count in masked.items()) or None


def _width(bp: int) -> str:
    """As --resolution takes it."""
    for unit, size in (("Mb", 10**6), ("kb", 10**3)):
        if bp % size == 0:
            return f"{bp // size}{unit}"
    return f"{bp}bp"


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):,.0f} MB"
