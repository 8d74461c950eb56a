"""From a file to Contacts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from gwchrom.contacts.balance import iterative_correction, restore_dosage
from gwchrom.contacts.copies import Copies
from gwchrom.contacts.fivec import read_fivec
from gwchrom.contacts.formats import fivec_path
from gwchrom.contacts.rearrangements import find_rearrangements, rearrangement_notes
from gwchrom.contacts.selection import Mask, minor_chromosomes, reasons
from gwchrom.contacts.strips import Strips, per_pixel, row_numbers
from gwchrom.contacts.survey import Survey, survey
from gwchrom.contacts.table import Contacts, Pixels, Span
from gwchrom.errors import InputError


def read_contacts(
    uri: str | Path,
    *,
    resolution: int | None = None,
    region: Sequence[str] = (),
    view: str | Path | None = None,
    clr_weight_name: str | None = None,
    ignore_diags: int = 1,
    circular: Sequence[str] | bool = (),
    keep: Sequence[str] = (),
    ploidy: int = 1,
    copies: Copies = (),
) -> Contacts:
    """Read a cooler, .hic file or 5C table, mask its poor bins and find the biases of the rest.

    Parameters
    ----------
    uri
        A path, or ``path::group`` for one map of an .mcool or .scool.
    resolution
        Bin width in bp: a stored level, or a multiple of one.
    region, view
        UCSC strings and a BED file. Only the bins that they overlap are read. Two regions on one
        chromosome share a span, in which the bins between them are masked.
    clr_weight_name
        Take biases from this column, by cooler's convention, and not from the raw counts.
    ignore_diags
        Diagonals to drop, counting the main one, which is always dropped.
    circular
        The chromosomes that are rings, or True for all.
    keep
        Organelles and scaffolds to model, or "all".
    ploidy, copies
        Copies of each chromosome in a cell, and the exceptions, such as ``{"chrX": 1}``.
    """
    if table := fivec_path(uri):
        if clr_weight_name or circular:
            raise InputError(f"{table} is a 5C table. Leave out --clr-weight-name and --circular.")
        return read_fivec(
            table,
            resolution=resolution,
            region=region,
            view=view,
            ignore_diags=ignore_diags,
            ploidy=ploidy,
            copies=copies,
        )
    seen = survey(
        uri,
        resolution=resolution,
        region=region,
        view=view,
        clr_weight_name=clr_weight_name,
        ignore_diags=ignore_diags,
        circular=circular,
        keep=keep,
        ploidy=ploidy,
        copies=copies,
    )
    grid, found, modelled = seen.grid, seen.found, seen.mask == Mask.NONE
    spans, notes = _spans(seen), list(seen.notes)
    dosage = grid.per_bin(seen.copies)
    if seen.stored_bias is None:
        bias = iterative_correction(found.strips, modelled, seen.coverage, seen.unit, dosage)
    else:
        bias = np.where(modelled, seen.stored_bias, 0)
        notes += _inverted_weight_notes(bias[modelled], seen.coverage[modelled], clr_weight_name)
        bias = restore_dosage(found.strips, grid, bias, dosage)
    if split := [s.name for s in spans if Mask.OUTSIDE_REGION in seen.mask[s.start : s.stop]]:
        notes.append(
            f"The regions on {', '.join(split)} do not touch. Each chromosome stays one chain, "
            "and the bins between its regions are masked."
        )
    main = (minor_chromosomes(grid) == Mask.NONE) | np.isin(grid.names, [s.name for s in spans])
    contacts = Contacts(
        bins=grid.table().assign(
            bias=bias / bias[modelled].mean(),
            mask=reasons(seen.mask),
            coverage=seen.coverage / seen.unit,
            diagonal=found.diagonal / seen.unit,
        ),
        spans=spans,
        pixels=partial(_pixels, found.strips, modelled, seen.unit),
        resolution=grid.resolution,
        ignore_diags=seen.ignore_diags,
        max_separation=seen.max_separation,
        has_trans=seen.has_trans,
        genome_length=int(grid.lengths()[main] @ seen.copies[main]),
        uri=seen.uri,
        checksum=found.checksum,
        depth=found.total / seen.unit,
        trans_share=found.trans / found.total,
        count_unit=seen.unit,
        supported_resolution=seen.supported_resolution,
    )
    joined = find_rearrangements(contacts)
    return replace(contacts, rearrangements=joined, notes=(*notes, *rearrangement_notes(joined)))


def _pixels(strips: Strips, modelled: np.ndarray, unit: float) -> Iterator[Pixels]:
    for first, rows in strips:
        own = modelled[first : first + rows.shape[0]]
        rows.data *= per_pixel(rows, own) & modelled.take(rows.indices)
        rows.eliminate_zeros()
        if rows.nnz:
            yield row_numbers(first, rows), rows.indices, rows.data / np.float32(unit)


def _spans(seen: Survey) -> tuple[Span, ...]:
    spans = []
    chromosomes = (seen.grid.names, seen.grid.slices(), seen.circular, seen.copies.tolist())
    for name, bins, ring, copies in zip(*chromosomes, strict=True):
        rows = bins.start + np.flatnonzero(seen.mask[bins] == Mask.NONE)
        if not rows.size:
            continue
        if not ring:
            spans.append(Span(name, int(rows[0]), int(rows[-1]) + 1, copies=copies))
        elif Mask.OUTSIDE_REGION in seen.mask[bins]:
            raise InputError(
                f"A part of {name} is not a ring. Choose all of {name}, or leave out --circular."
            )
        else:
            spans.append(Span(name, bins.start, bins.stop, circular=True, copies=copies))
    return tuple(spans)


def _inverted_weight_notes(bias: np.ndarray, coverage: np.ndarray, name: str | None) -> list[str]:
    """Some writers store a column the other way round from what its name says."""
    ours, theirs = (np.log(v) - np.log(v).mean() for v in (coverage, bias))
    if ours @ theirs >= -0.3 * np.linalg.norm(ours) * np.linalg.norm(theirs):
        return []
    return [
        f"The weights in {name!r} look inverted: by cooler's convention they make coverage less "
        "even. Leave out --clr-weight-name to balance the raw counts."
    ]
