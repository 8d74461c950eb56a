"""Chromosome names and regions, as users type them."""

import re
from collections.abc import Sequence
from decimal import Decimal

from gwchrom.contacts.source import listing
from gwchrom.errors import InputError

_NUMBER = r"(\d[\d,_]*(?:\.\d+)?)\s*([kmg]?)(?:bp?)?"
_RANGE = re.compile(rf"\s*{_NUMBER}\s*[-\u2013]\s*(?:{_NUMBER})?\s*", re.IGNORECASE)
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_ROMAN = {
    "x" * tens + ones: str(10 * tens + value)
    for tens in range(4)
    for value, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
    if tens or ones
}


def bare_name(name: str) -> str:
    """A name without its "chr", leading zeros or case."""
    return re.sub(r"^(chromosome|chrom|chr)?[_ ]?0*(?=.)", "", name.strip().lower())


def find_chromosome(name: str, names: Sequence[str]) -> str:
    """The one of `names` that `name` means: "14" finds chr14, and "chr4" finds yeast's chrIV."""
    if name in names:
        return name
    bare = [bare_name(other) for other in names]
    # X is ten only among Roman numerals: a missing chr10 must never find a sex chromosome.
    roman = "ix" in bare or (bare_name(name) != "x" and "x" not in bare)

    def loose(word: str) -> str:
        word = re.sub(r"\.\d+$", "", word)  # an accession's version
        return "m" if word in ("mt", "mito") else _ROMAN.get(word, word) if roman else word

    def strict(word: str) -> str:
        return word

    def below_ten(word: str) -> str:
        return word if word == "x" else _ROMAN.get(word, word)

    for key in (strict, loose, below_ten):
        wanted = key(bare_name(name))
        found = [other for other, word in zip(names, bare, strict=True) if key(word) == wanted]
        if len(found) == 1:
            return found[0]
    raise InputError(f"There is no chromosome {name!r}. Choose from: {listing(names)}.")


def parse_region(text: str, lengths: dict[str, int]) -> tuple[str, int, int]:
    """A UCSC string as (chromosome, start, end), half-open and clipped to the chromosome.

    >>> parse_region("14:18M-107,000,000", {"chr14": 106_368_585})
    ('chr14', 18000000, 106368585)
    """
    name, colon, span = text.rpartition(":")
    if text in lengths or not colon:
        name = find_chromosome(text, list(lengths))
        return name, 0, lengths[name]
    name = find_chromosome(name, list(lengths))
    match = _RANGE.fullmatch(span)
    if not match:
        raise InputError(f"{text!r} is not a region. Write {name}, or a range as {name}:1M-2.5M.")
    start = _base_pairs(match[1], match[2])
    end = _base_pairs(match[3], match[4]) if match[3] else max(lengths[name], start + 1)
    if end <= start:
        raise InputError(f"Region {text} does not end after it starts. Write start-end.")
    return clip_region(name, start, end, lengths)


def clip_region(name: str, start: int, end: int, lengths: dict[str, int]) -> tuple[str, int, int]:
    name = find_chromosome(name, list(lengths))
    if start >= lengths[name]:
        raise InputError(
            f"Region {name}:{start}-{end} starts past the end of {name} ({lengths[name]:,} bp). "
            "Check the coordinates and the assembly."
        )
    return name, start, min(end, lengths[name])


def _base_pairs(number: str, unit: str) -> int:
    return int(Decimal(re.sub("[,_]", "", number)) * _UNITS[unit.lower()])
