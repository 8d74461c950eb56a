"""What a file holds, as plain data, for deciding how to run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwchrom.contacts.copies import Copies
from gwchrom.contacts.formats import split_uri, stored_levels
from gwchrom.contacts.selection import Mask, reasons
from gwchrom.contacts.survey import survey

_QUICK_BINS = 10_000


@dataclass(frozen=True)
class ChromosomeSummary:
    name: str
    length: int
    bins: int
    modelled: int
    masked: dict[str, int]  # bins by reason
    copies: int = 1


@dataclass(frozen=True)
class MapSummary:
    uri: str  # the map that was read
    resolutions: list[int]  # all that the file stores, finest first
    resolution: int | None  # what the rest describes; None for variable-width bins
    recommended_resolution: int | None  # the finest that the depth supports, if any does
    chromosomes: list[ChromosomeSummary]
    bins: int
    modelled: int
    masked: dict[str, int]  # bins by reason
    pixels: int  # non-zero, off the ignored diagonals
    depth: float  # contacts among the chosen bins, with the diagonal
    contacts_per_bin: float
    trans_share: float
    has_trans: bool
    normalised: bool  # then depth is an estimate
    notes: list[str]


def list_resolutions(uri: str | Path) -> list[int]:
    """The fixed bin widths that a file stores, finest first. No pixel is read."""
    return list(stored_levels(uri))


def summarise_map(
    uri: str | Path,
    *,
    resolution: int | None = None,
    region: Sequence[str] = (),
    view: str | Path | None = None,
    clr_weight_name: str | None = None,
    ignore_diags: int = 1,
    keep: Sequence[str] = (),
    ploidy: int = 1,
    copies: Copies = (),
) -> MapSummary:
    """Describe a map as `read_contacts` would see it, without balancing it.

    Of a file with several resolutions and none chosen, the finest with at most 10,000 bins is
    read, or with a region the finest of all.
    """
    levels = stored_levels(uri)
    if resolution is None and len(levels) > 1 and not split_uri(uri)[1].strip("/"):
        quick = [width for width, bins in levels.items() if bins <= _QUICK_BINS or region or view]
        resolution = min(quick, default=max(levels))
    seen = survey(
        uri,
        resolution=resolution,
        region=region,
        view=view,
        clr_weight_name=clr_weight_name,
        ignore_diags=ignore_diags,
        circular=False,
        keep=keep,
        ploidy=ploidy,
        copies=copies,
    )
    grid, found = seen.grid, seen.found
    return MapSummary(
        uri=seen.uri,
        resolutions=list(levels),
        resolution=grid.resolution,
        recommended_resolution=seen.supported_resolution,
        chromosomes=[
            ChromosomeSummary(name, int(length), *_tally(seen.mask[bins]), int(number))
            for name, length, bins, number in zip(
                grid.names, grid.lengths(), grid.slices(), seen.copies, strict=True
            )
        ],
        bins=len(grid),
        modelled=_tally(seen.mask)[1],
        masked=_tally(seen.mask)[2],
        pixels=found.strips.pixels,
        depth=found.total / seen.unit,
        contacts_per_bin=seen.contacts_per_bin,
        trans_share=found.trans / found.total,
        has_trans=seen.has_trans,
        normalised=seen.unit != 1,
        notes=seen.notes,
    )


def _tally(mask: np.ndarray) -> tuple[int, int, dict[str, int]]:
    counts = np.bincount(mask)
    codes = np.flatnonzero(counts[1:]) + 1
    masked = dict(zip(reasons(codes), counts[codes].tolist(), strict=True))
    return len(mask), int(counts[Mask.NONE]), masked
