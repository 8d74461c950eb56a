"""How many copies of each chromosome a cell has, and whether the map's coverage agrees."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwchrom.config import parse_setting
from gwchrom.contacts.regions import bare_name, find_chromosome
from gwchrom.contacts.selection import Mask
from gwchrom.contacts.source import Grid, listing
from gwchrom.errors import InputError

Copies = Mapping[str, int] | Sequence[str]  # {"chrX": 1} or ["chrX=1"]

_UNPAIRED = ("y", "w")  # no ordinary cell has two
_LOST, _GAINED = 0.62, 1.4  # of the other chromosomes' coverage
_EVEN = 1.25


def copy_numbers(names: Sequence[str], ploidy: int, copies: Copies) -> np.ndarray:
    """By chromosome: what `copies` says, or else the ploidy, but one Y or W.

    >>> copy_numbers(["chr1", "chr21", "chrY"], 2, {"21": 3}).tolist()
    [2, 3, 1]
    """
    ploidy, named = parse_setting("ploidy", ploidy), named_copies(names, copies)
    usual = (1 if bare_name(name) in _UNPAIRED else ploidy for name in names)
    return np.array([named.get(name, number) for name, number in zip(names, usual, strict=True)])


def named_copies(names: Sequence[str], copies: Copies) -> dict[str, int]:
    """The numbers that the user gave, under the map's own names."""
    named: dict[str, int] = {}
    for item in parse_setting("copies", copies):
        name, _, number = item.rpartition("=")
        try:
            name = find_chromosome(name, names)
        except InputError as error:
            raise InputError(f"--copies {item}: {error}") from None
        if named.setdefault(name, int(number)) != int(number):
            raise InputError(f"--copies gives {name} both {named[name]} and {number}. Keep one.")
    return named


def dosage_notes(
    grid: Grid, mask: np.ndarray, coverage: np.ndarray, copies: Copies, *, has_trans: bool
) -> list[str]:
    """What a diploid run should hear of the chromosomes that `copies` does not name."""
    named = named_copies(grid.names, copies)
    paired, notes = {}, []
    for name, bins in zip(grid.names, grid.slices(), strict=True):
        own = coverage[bins][mask[bins] == Mask.NONE]
        if name in named or not own.size:
            continue
        if bare_name(name) in _UNPAIRED:
            notes.append(f"{name} is given one copy. --copies {name}=2 would change that.")
        # Without all its partners, a bin's coverage tells of the length of its chromosome.
        elif has_trans and Mask.OUTSIDE_REGION not in mask[bins]:
            paired[name] = np.quantile(own, [0.5, 0.95])
    if len(paired) < 3:
        return notes
    typical = np.median(list(paired.values()), axis=0)
    # Copy number scales the best-covered bins as it does the median one. A bias of the library,
    # as against GC, spares some bins.
    levels = {name: level / typical for name, level in paired.items()}
    ratios = {name: mid for name, (mid, top) in levels.items() if 1 / _EVEN < top / mid < _EVEN}
    if odd := {name: ratio for name, ratio in ratios.items() if not _LOST < ratio < _GAINED}:
        seen = listing((f"{name} {ratio:.2f}" for name, ratio in odd.items()), 8)
        option = ",".join(f"{name}={np.clip(round(2 * r), 1, 4)}" for name, r in odd.items())
        notes.append(
            f"Coverage relative to the other chromosomes is {seen}. If that is copy number, and "
            f"not a bias of the library, add --copies {option}."
        )
    return notes
