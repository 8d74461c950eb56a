"""The chromosomes and bins of a simulated genome, and how well each bin is sequenced."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Integral

import numpy as np
import pandas as pd
from cooler.util import binnify, parse_region

from gwchrom.errors import InputError

Chromosomes = str | Sequence[int] | Mapping[str, int]

_HUMAN_MB = (248, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135, 133,
             114, 107, 102, 90, 83, 80, 59, 64, 47, 51, 156)  # fmt: skip
_NAMED = {
    "small": {f"chr{k}": mb * 10**6 for k, mb in enumerate((20, 17, 14, 11, 10), 1)},
    "human": {f"chr{k if k < 23 else 'X'}": mb * 10**6 for k, mb in enumerate(_HUMAN_MB, 1)},
}
_MAX_BINS = 10_000_000


def chromosome_lengths(chromosomes: Chromosomes) -> dict[str, int]:
    """Lengths in bp, from a named genome, a string such as "30M,20M", a list or a mapping."""
    error = InputError(
        f"Cannot use {chromosomes!r} as chromosomes. Give 'small', 'human', "
        "or whole lengths from 1 bp to 2 Gb, such as 30M,20M."
    )
    if isinstance(chromosomes, str) and chromosomes in _NAMED:
        return dict(_NAMED[chromosomes])
    try:
        if isinstance(chromosomes, str):
            chromosomes = [_length(part) for part in chromosomes.split(",")]
        if not isinstance(chromosomes, Mapping):
            chromosomes = {f"chr{k}": length for k, length in enumerate(chromosomes, 1)}
    except (TypeError, ValueError):
        raise error from None
    # A cooler holds coordinates in 32 bits.
    valid = [isinstance(size, Integral) and 0 < int(size) < 2**31 for size in chromosomes.values()]
    if not valid or not all(valid):
        raise error
    return {str(name): int(length) for name, length in chromosomes.items()}


def _length(text: str) -> int:
    # cooler's parser goes through a float, and reads 2.05M as 2,049,999.
    match = re.fullmatch(r"([\d.]+)([kmg]?)b?", text.strip().lower())
    if match is None:
        raise ValueError(text)
    return round(Fraction(match[1]) * {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}[match[2]])


def default_resolution(lengths: dict[str, int]) -> int:
    """The round bin size that gives at most about 400 bins, but no more than 1 Mb."""
    sizes = [digit * 10**power for power in range(6) for digit in (1, 2, 5)]
    return next((size for size in sizes if 400 * size >= sum(lengths.values())), 10**6)


def make_bins(lengths: dict[str, int], resolution: int) -> pd.DataFrame:
    n_bins = sum(-(-length // resolution) for length in lengths.values())
    if n_bins > _MAX_BINS:
        raise InputError(
            f"A resolution of {resolution:,} bp gives {n_bins:,} bins, "
            f"over the limit of {_MAX_BINS:,}. Choose larger bins."
        )
    if resolution >= max(lengths.values()):
        raise InputError(
            f"A resolution of {resolution:,} bp leaves one bin per chromosome. Choose smaller bins."
        )
    return binnify(pd.Series(lengths), resolution)


def bead_table(bins: pd.DataFrame, copies: np.ndarray) -> pd.DataFrame:
    """Each `copy` of each `bin`: chromosome by chromosome, and within one, copy by copy."""
    copy, index = np.nonzero(np.arange(copies.max())[:, None] < copies)
    order = np.argsort(bins.chrom.cat.codes.to_numpy()[index], kind="stable")
    return pd.DataFrame({"bin": index[order], "copy": copy[order]})


def bins_in_region(bins: pd.DataFrame, lengths: dict[str, int], region: str) -> np.ndarray:
    """Indices of the bins whose middles lie in a UCSC region."""
    try:
        chrom, start, end = parse_region(region, pd.Series(lengths))
    except ValueError:
        chrom, start, end = "", 0, 0
    middle = bins.start + (bins.end - bins.start) / 2
    inside = np.flatnonzero((bins.chrom == chrom) & (middle >= start) & (middle < end))
    if inside.size < 2:
        name, length = next(iter(lengths.items()))
        raise InputError(
            f"{region!r} is not a region of two or more bins in this genome. "
            f"Give one such as {name}:0-{length}."
        )
    return inside


def draw_biases(bins: pd.DataFrame, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Log-normal biases, times the share of a whole bin that each bin spans."""
    width = (bins.end - bins.start).to_numpy()
    return np.exp(spread * rng.standard_normal(len(bins))) * width / width.max()


def draw_mappable(bins: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """False in one centromere per chromosome (3% of it) and in 1.5% of the other bins."""
    sizes = np.bincount(bins.chrom.cat.codes)
    # Centromeres are drawn first, so that they do not move with the resolution.
    centres = rng.uniform(0.25, 0.5, sizes.size)
    mappable = rng.random(len(bins)) >= 0.015
    for first, size, centre in zip(np.cumsum(sizes) - sizes, sizes, centres, strict=True):
        if size >= 10:
            start = first + int(centre * size)
            mappable[start : start + max(1, round(0.03 * size))] = False
    return mappable
