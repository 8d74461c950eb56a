"""Which bins to read, judged from names, sizes and the user's regions alone."""

import re
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np

from gwchrom.contacts.bed import read_bed
from gwchrom.contacts.regions import bare_name, clip_region, find_chromosome, parse_region
from gwchrom.contacts.source import Grid
from gwchrom.errors import InputError

MAX_BEADS = 2_000_000
MAX_CHROMOSOMES = 2_000

_ORGANELLE = re.compile(
    r"m|mt|c|cp|pt|pltd|mtdna|.*(mito|chloro|plastid|apicoplast).*"
    # RefSeq's for human, mouse, yeast, fly, worm, zebrafish and Arabidopsis.
    r"|nc_(012920|005089|001224|024511|001328|002333|037304|000932)(\.\d+)?"
)
_SCAFFOLD = re.compile(
    r"u|uextra|un|un[_.].*|ebv|.+het|.*_(random|alt|fix|decoy|hap\d+)"
    r"|(gl|ki|jh|kn|kq|kz|nt_|nw_)\d{6,}([.v]\d+)?"
)
_NUMBERED = re.compile(r"\d{1,2}[a-z]?|[ivx]+|[wyz]")


class Mask(IntEnum):
    """Why a bin is not modelled. The lower-case name is what users read."""

    NONE = 0
    OUTSIDE_REGION = 1
    ORGANELLE = 2
    SCAFFOLD = 3
    EMPTY_CHROMOSOME = 4
    TOO_FEW_BINS = 5
    NO_CONTACTS = 6
    LOW_COVERAGE = 7
    ISOLATED = 8
    NO_WEIGHT = 9


def reasons(mask: np.ndarray) -> np.ndarray:
    words = [why.name.lower().replace("_", " ") if why else "" for why in Mask]
    return np.array(words, dtype=object)[mask]


def minor_chromosomes(grid: Grid) -> np.ndarray:
    """A Mask per chromosome: organelles and scaffolds."""
    lengths, names = grid.lengths(), [bare_name(name) for name in grid.names]

    def matching(pattern: re.Pattern[str]) -> np.ndarray:
        return np.array([pattern.fullmatch(name) is not None for name in names])

    ordered = np.sort(lengths)
    n50 = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    unplaced = matching(_SCAFFOLD)
    if lengths[unplaced].sum() > lengths.sum() / 2:  # a draft assembly has nothing else
        unplaced[:] = False
    # Birds have numbered microchromosomes, and some fungi letter theirs from A to M.
    small = (lengths < n50 / 100) & ~matching(_NUMBERED)
    organelle = matching(_ORGANELLE) & (lengths < n50 / 5)
    return np.select([organelle, unplaced | small], [Mask.ORGANELLE, Mask.SCAFFOLD]).astype("u1")


def named_chromosomes(grid: Grid, names: Sequence[str] | bool) -> np.ndarray:
    """Which chromosomes an option names. True and "all" name every one."""
    if isinstance(names, bool):
        return np.full(len(grid.names), names)
    names = [names] if isinstance(names, str) else names
    if "all" in names and "all" not in grid.names:
        return np.ones(len(grid.names), dtype=bool)
    return np.isin(grid.names, [find_chromosome(name, grid.names) for name in names])


def select_bins(
    grid: Grid, region: Sequence[str], view: str | Path | None, keep: Sequence[str]
) -> np.ndarray:
    """A Mask per bin. Regions add up, and take every bin that they overlap."""
    kept = named_chromosomes(grid, keep)
    lengths = dict(zip(grid.names, grid.lengths().tolist(), strict=True))
    texts = [region] if isinstance(region, str) else region
    regions = [parse_region(text, lengths) for text in texts]
    if view is not None:
        for name, start, end, _, line in read_bed(view).itertuples(index=False):
            try:
                regions.append(clip_region(name, start, end, lengths))
            except InputError as error:
                raise InputError(f"{view}, line {line}: {error}") from None
    if not regions:
        return grid.per_bin(minor_chromosomes(grid) * ~kept)
    mask = grid.per_bin(np.where(kept, Mask.NONE, Mask.OUTSIDE_REGION).astype("u1"))
    slices = dict(zip(grid.names, grid.slices(), strict=True))
    for name, start, end in regions:
        bins = slices[name]
        first = np.searchsorted(grid.end[bins], start, side="right")
        mask[bins][first : np.searchsorted(grid.start[bins], end)] = Mask.NONE
    return mask


def check_limits(uri: str, grid: Grid, chosen: np.ndarray, copies: np.ndarray) -> None:
    if (beads := grid.per_bin(copies)[chosen].sum()) > MAX_BEADS:
        raise InputError(
            f"{uri} gives {beads:,} beads, and the limit is {MAX_BEADS:,}. "
            "Choose a coarser --resolution, or a --region."
        )
    if (count := np.logical_or.reduceat(chosen, grid.offsets[:-1]).sum()) > MAX_CHROMOSOMES:
        raise InputError(
            f"{uri} gives {count:,} chromosomes, and the limit is {MAX_CHROMOSOMES:,}. "
            "Choose the main ones with --region or --view."
        )
