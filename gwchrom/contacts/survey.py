"""What one pass over a map tells: the measured pairs, the poor bins and the depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwchrom.contacts import band, depth
from gwchrom.contacts.balance import MIN_BINS, mask_poor_bins
from gwchrom.contacts.copies import Copies, copy_numbers, dosage_notes, named_copies
from gwchrom.contacts.formats import open_source, stored_levels
from gwchrom.contacts.scan import Scan, scan
from gwchrom.contacts.selection import Mask, check_limits, named_chromosomes, reasons, select_bins
from gwchrom.contacts.source import Grid, listing
from gwchrom.contacts.strips import Strips
from gwchrom.errors import InputError


@dataclass(frozen=True)
class Survey:
    uri: str
    grid: Grid
    found: Scan
    mask: np.ndarray  # a Mask per bin
    coverage: np.ndarray  # in stored values, like everything in `found`
    unit: float  # the stored value of one contact
    stored_bias: np.ndarray | None
    circular: np.ndarray  # by chromosome
    copies: np.ndarray  # by chromosome
    ignore_diags: int
    max_separation: int | None
    has_trans: bool
    contacts_per_bin: float
    supported_resolution: int | None
    notes: list[str]


def survey(
    uri: str | Path,
    *,
    resolution: int | None,
    region: Sequence[str],
    view: str | Path | None,
    clr_weight_name: str | None,
    ignore_diags: int,
    circular: Sequence[str] | bool,
    keep: Sequence[str],
    ploidy: int,
    copies: Copies,
) -> Survey:
    if resolution is not None and resolution < 1:
        raise InputError(f"--resolution is {resolution}. Give a bin width in bp, of 1 or more.")
    if ignore_diags < 0:
        raise InputError(f"--ignore-diags is {ignore_diags}. Give a number of diagonals to drop.")
    ignore_diags = max(1, ignore_diags)  # a bin's contacts with itself give no distance
    with open_source(uri, resolution) as source:
        grid, first_bin = source.grid.coarsened(resolution)
        mask, rings = select_bins(grid, region, view, keep), named_chromosomes(grid, circular)
        numbers = copy_numbers(grid.names, ploidy, copies)
        check_limits(source.uri, grid, mask == Mask.NONE, numbers)
        if clr_weight_name and grid is not source.grid:
            raise InputError(
                f"{source.uri} has weights for its own bins, not for --resolution {resolution}. "
                "Leave out --clr-weight-name to balance the raw counts."
            )
        bias = source.bias(clr_weight_name) if clr_weight_name else None
        found = scan(source, grid, first_bin, mask == Mask.NONE, ignore_diags)
    uri, notes = source.uri, []
    trans = found.trans > 0
    _check_something_measured(uri, found, trans, restricted=bool(region or view))
    if bias is not None:
        mask[(mask == Mask.NONE) & ~(np.isfinite(bias) & (bias > 0))] = Mask.NO_WEIGHT
        if mask.all():
            raise InputError(
                f"{uri} has no usable value in its weight column {clr_weight_name!r}. "
                "Leave out --clr-weight-name to balance the raw counts."
            )
    # An unnamed Y is judged at the ploidy, lest the reads that stray to it in a female keep it.
    named = named_copies(grid.names, copies)
    dosage = grid.per_bin(np.array([named.get(name, ploidy) for name in grid.names], float))
    mask, coverage = mask_poor_bins(found.strips, grid, mask, dosage, cis_only=not trans)
    _check_something_left(uri, mask)
    modelled, members = mask == Mask.NONE, np.diff(first_bin)
    factor = float(np.median(members[modelled]))

    if not found.cis_pixels[int((ignore_diags - 1) * factor) + 1 :].any():
        raise InputError(
            f"--ignore-diags {ignore_diags} leaves no contact within a chromosome. Lower it."
        )
    first = band.first_measured(found.cis_pixels, factor)
    if first > ignore_diags:
        ignore_diags = first
        notes.append(f"The first {first} diagonals are blank, so they count as unmeasured.")
    pairs = band.pairs_by_separation(source.grid, np.repeat(modelled, members))
    last = band.last_measured(found, pairs, grid, modelled, factor)
    if last is not None:
        notes.append(f"The map is cut off: pairs over {last:,} bins apart count as unmeasured.")
    if (grid is not source.grid or found.reach) and (first > 1 or last is not None):
        found.strips = Strips(band.within_band(found.strips, grid, ignore_diags, last))

    unit = 1.0
    if not depth.is_counts(found):
        if band.is_flat(found.cis_counts, pairs):
            raise InputError(
                f"{uri} has values that do not fall with separation, as in observed-over-expected "
                "and correlation maps, so they say nothing of distance. Give the raw counts."
            )
        unit = depth.contact_unit(found, modelled)
        notes.append(
            "The values are normalised, not raw counts. Judged by their noise, they are worth "
            f"{found.total / unit:,.0f} contacts. Raw counts, if you have them, are better."
        )
    sizes = np.add.reduceat(modelled, grid.offsets[:-1], dtype=np.int64)
    several = np.count_nonzero(sizes) > 1
    if several and not trans:
        notes.append(
            "The map has no contacts between chromosomes. Each chromosome is modelled, but their "
            "placement is not informed by data."
        )

    widths = (grid.end - grid.start)[modelled]
    width = grid.resolution or float(np.median(widths))
    per_bin = float(np.median(coverage[modelled])) / unit
    if per_bin < depth.CONTACTS_PER_BIN / 10:  # empty bins are then chance, and belong in the mean
        per_bin = float(coverage[modelled | (mask == Mask.NO_CONTACTS)].mean()) / unit
    choices = depth.round_multiples(source.grid.resolution, width)
    supported = depth.supported_resolution(
        found,
        stored=source.grid.resolution or width / factor,
        working=width,
        per_bin=per_bin,
        choices=sorted({*choices, int(width), *stored_levels(uri)}),
        most=grid.lengths()[sizes > 0].max() / MIN_BINS,
    )
    if per_bin < depth.CONTACTS_PER_BIN:
        remedy = f"It supports --resolution {supported}" if supported else "No coarser bins help"
        notes.append(
            f"The map is too sparse for {width:,.0f} bp bins: a typical bin has {per_bin:.3g} "
            f"contacts, and needs {depth.CONTACTS_PER_BIN}. Expect a wide spread. {remedy}."
        )
    notes += _left_out(grid, mask, sizes)
    if ploidy > 1:
        notes += dosage_notes(grid, mask, coverage, copies, has_trans=trans)
    elif 0 < len(named_copies(grid.names, copies)) < len(grid.names):
        notes.append("Chromosomes that --copies does not name have 1 copy. For 2, add --ploidy 2.")
    return Survey(
        uri=uri,
        grid=grid,
        found=found,
        mask=mask,
        coverage=coverage,
        unit=unit,
        stored_bias=bias,
        circular=rings,
        copies=numbers,
        ignore_diags=ignore_diags,
        max_separation=last,
        has_trans=bool(trans and several),
        contacts_per_bin=per_bin,
        supported_resolution=supported,
        notes=notes,
    )


def _check_something_measured(uri: str, found: Scan, trans: bool, *, restricted: bool) -> None:
    if found.total == 0 and restricted:
        raise InputError(f"{uri} has no contacts in the chosen region. Choose another region.")
    if found.total == 0:
        raise InputError(
            f"{uri} has no contacts: every count on its main chromosomes is zero. Check that the "
            "chromosome names of the reads matched those of the bins when it was made."
        )
    if found.cis_pixels[1:].any():
        return
    if trans and not found.cis_pixels[0]:
        raise InputError(
            f"{uri} has contacts only between chromosomes, and those cannot give a chromosome "
            "its shape. Give a map that includes the contacts within chromosomes."
        )
    raise InputError(
        f"{uri} has no contacts between different bins of a chromosome, so nothing is left to "
        "model. Choose a finer --resolution or a wider --region."
    )


def _check_something_left(uri: str, mask: np.ndarray) -> None:
    if mask.all():
        raise InputError(
            f"{uri} has no chromosome with {MIN_BINS} usable bins, so nothing is left to model. "
            "Choose another --resolution, a wider --region or a smaller --ignore-diags."
        )


def _left_out(grid: Grid, mask: np.ndarray, sizes: np.ndarray) -> list[str]:
    """A line for each reason that whole chromosomes were left out for."""
    names: dict[int, list[str]] = {}
    for name, bins, size in zip(grid.names, grid.slices(), sizes, strict=True):
        if not size and (why := mask[bins][mask[bins] != Mask.OUTSIDE_REGION]).size:
            names.setdefault(int(np.bincount(why).argmax()), []).append(name)
    return [
        f"Left out ({reasons(np.array([code]))[0]}): {listing(names[code], 8)}."
        + (" Bring one back with --keep NAME." if code in (Mask.ORGANELLE, Mask.SCAFFOLD) else "")
        for code in sorted(names)
    ]
