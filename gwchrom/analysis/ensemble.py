"""A run as the analyses see it: which beads a locus means, which draws to use, and its caveats."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gwchrom.analysis.files import from_text
from gwchrom.contacts import find_chromosome, parse_region
from gwchrom.errors import InputError
from gwchrom.store import CopyIndex, open_store, spread_of

logger = logging.getLogger("gwchrom")

RunLike = str | os.PathLike[str]
LOCUS = ["chrom", "start", "end"]
_REACH = 2.0  # in bead spacings
# What `lower` and `upper` enclose, by the run's `spread`.
RANGES = {
    "inference": "the range of 95% of draws",
    "cells": "the range of 95% of cells",
    "optimisation": "the range of 95% of solutions",
}


class Ensemble:
    """The draws that were committed when it was opened. The run may be live."""

    def __init__(self, run: RunLike) -> None:
        self.store = open_store(run)
        self.draws, self.attributes = self.store.draws(), self.store.attributes()
        if not self.draws:
            raise InputError(f"{self.store.path} has no draws yet. Wait for it, or resume it.")
        self.beads = self.store.read_table("posterior")
        self.owner, names = pd.factorize(self.beads["chrom"])
        self.chromosomes: list[str] = list(names)
        self.copies, self.spread = CopyIndex.of(self.beads), spread_of(self.attributes)
        self.notes: list[str] = []
        verdict = self.attributes.get("diagnostics") or {}
        self.mixed = bool(verdict.get("mixed"))
        if not self.mixed:
            self.warn(
                f"{self.store.path} has not been shown to mix, so results may depend on where its "
                "chains began. See `gwchrom diagnose`."
            )

    def warn(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            logger.warning("%s", note)

    @property
    def placement_informed(self) -> bool:
        return bool(self.attributes["placement_informed"])

    @property
    def has_copies(self) -> bool:
        return "copy" in self.beads

    def uses_placement(self, does: Any) -> None:
        """Declare whether a result depends on where chromosomes lie."""
        if does and not self.placement_informed:
            self.warn(
                f"{self.store.path} used no contacts between chromosomes. This result depends on "
                "where they lie, which comes from the priors alone."
            )

    def labelled(self, result: xr.Dataset, **attributes: Any) -> xr.Dataset:
        return result.assign_attrs(
            run=self.store.path,
            mixed=self.mixed,
            placement_informed=self.placement_informed,
            spread=self.spread,
            spread_meaning=self.attributes["spread_meaning"],
            warnings=list(self.notes),
            **attributes,
        )

    def parse(self, locus: str) -> tuple[str, int, int]:
        if not isinstance(locus, str):
            raise InputError(f"{locus!r} is not a locus. Give one string, such as 'chr1:1M-2M'.")
        # The run may cover only part of a chromosome, so a locus past it is merely unmodelled.
        lengths = dict.fromkeys(self.chromosomes, np.iinfo(np.int64).max)
        return parse_region(from_text(locus), lengths)

    def spelling(self, name: str) -> str | None:
        """This run's name for a chromosome, if it has it."""
        try:
            return find_chromosome(name, self.chromosomes)
        except InputError:
            return None

    def overlaps(self, loci: pd.DataFrame) -> sparse.csr_array:
        """(locus, bead) weights that give each locus's centroid. A locus with no bead has none.

        This is the only place that turns coordinates into beads. They are those of copy 0.
        """
        first, stop = np.zeros((2, len(loci)), int)
        starts, ends = (loci[name].to_numpy() for name in ("start", "end"))
        for name, rows in loci.groupby("chrom").indices.items():
            if (known := self.spelling(str(name))) is not None:
                low = np.searchsorted(self.owner, self.chromosomes.index(known))
                own = self.beads.iloc[low : low + self.copies.stride[low]]
                first[rows] = low + np.searchsorted(own["end"], starts[rows], side="right")
                stop[rows] = low + np.searchsorted(own["start"], ends[rows])
        sizes = np.maximum(stop - first, 0)
        edges = np.r_[0, np.cumsum(sizes)]
        beads = np.arange(edges[-1]) + np.repeat(first - edges[:-1], sizes)
        weights = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
        return sparse.csr_array((weights, beads, edges), shape=(len(loci), len(self.beads)))

    def select(self, region: str | None) -> np.ndarray:
        """The beads that a UCSC string overlaps, in every copy; all of them for None."""
        if region is None:
            return np.arange(len(self.beads))
        beads = self.overlaps(pd.DataFrame([self.parse(region)], columns=LOCUS)).indices
        if not beads.size:
            own = self.beads[self.beads["chrom"] == self.parse(region)[0]]
            raise InputError(
                f"{region} has no modelled bin: it is masked, or outside {own['chrom'].iloc[0]}:"
                f"{own['start'].min()}-{own['end'].max()}. Widen it, or choose another locus."
            )
        return np.sort(self.copies.beads(beads))

    def bins(self, region: str | None) -> np.ndarray:
        """The beads of `select` that are in copy 0."""
        return self.copies.bins(self.select(region))

    def in_every_copy(self, weights: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
        """How many copies each locus of `overlaps` has, and a row of weights for each of those."""
        heads = first_beads(weights)
        counts = self.copies.number[heads]
        rows = np.repeat(np.arange(heads.size), counts)
        return counts, _moved(weights[rows], self.copies.beads(heads))

    def differences(
        self, first: sparse.csr_array, second: sparse.csr_array, homologs: bool = False
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """For pairs of loci of `overlaps`: the counts of `CopyIndex.pairs`, and their vectors."""
        counts, ends = self.copies.pairs(first_beads(first), first_beads(second), homologs)
        rows = np.repeat(np.arange(counts.size), counts)
        return counts, _moved(first[rows], ends[0]) - _moved(second[rows], ends[1])

    def territories(self) -> sparse.csr_array:
        """(strand, bead) weights that give the centroid of each copy of each chromosome."""
        whole = pd.DataFrame([self.parse(name) for name in self.chromosomes], columns=LOCUS)
        return self.in_every_copy(self.overlaps(whole))[1]

    def spans_chromosomes(self, beads: np.ndarray) -> bool:
        return bool(np.ptp(self.owner[beads]))

    def spans_strands(self, beads: np.ndarray) -> bool:
        return bool(np.ptp(self.copies.strand[beads]))

    def coordinates(self, beads: np.ndarray) -> dict[str, Any]:
        """With `copy` if the beads are of several."""
        copy = self.copies.copy[beads]
        named = {"copy": ("bin", copy)} if copy.any() else {}
        return locus_coordinates(self.beads.iloc[beads], "bin") | named

    def thinned(self, structures: int | None) -> slice:
        """Evenly spaced draws of each chain, up to the last: at most this many over all chains."""
        if structures is None:
            return slice(0, self.draws, 1)
        if structures < 1:
            raise InputError(f"structures is {structures}. Give 1 or more.")
        each = min(max(structures // self.store.chains, 1), self.draws)
        step = self.draws // each
        return slice(self.draws - 1 - (each - 1) * step, self.draws, step)

    def count(self, draws: slice) -> int:
        return self.store.chains * len(range(self.draws)[draws])

    def draw_coordinates(self, draws: slice) -> dict[str, Any]:
        return {"chain": np.arange(self.store.chains), "draw": np.arange(self.draws)[draws]}

    def statistic(self, name: str) -> np.ndarray:
        """A sampler statistic, as (chain, draw, chromosome)."""
        stats = self.store.read_stats()
        if name not in stats:
            known = ", ".join(stats) or "none"
            raise InputError(f"{self.store.path} has no statistic {name!r}. It has: {known}.")
        return stats[name][:, : self.draws].astype(float)

    @cached_property
    def spacing(self) -> float:
        """The median distance between neighbouring beads, in nm, over each chain's last draw."""
        xyz = self.store.read_positions(slice(self.draws - 1, self.draws))
        steps = np.linalg.norm(np.diff(xyz, axis=2), axis=-1)
        return float(np.median(steps[..., np.diff(self.copies.strand) == 0]))

    def reach(self, name: str, given: float | None) -> float:
        """A length in nm that the user gave, or else two bead spacings."""
        length = _REACH * self.spacing if given is None else float(given)
        if not 0 < length < np.inf:
            raise InputError(f"{name} is {length:g}. Give a positive length in nm.")
        return length


def first_beads(weights: sparse.csr_array) -> np.ndarray:
    """The first bead of each row. None may be empty."""
    return weights.indices[weights.indptr[:-1]]


def _moved(weights: sparse.csr_array, heads: np.ndarray) -> sparse.csr_array:
    """The same rows, begun at these beads."""
    shift = np.repeat(heads - first_beads(weights), np.diff(weights.indptr))
    return sparse.csr_array((weights.data, weights.indices + shift, weights.indptr), weights.shape)


def locus_coordinates(loci: pd.DataFrame, dim: str, suffix: str = "") -> dict[str, Any]:
    return {name + suffix: (dim, loci[name].to_numpy()) for name in LOCUS}


@contextmanager
def each_warning_once() -> Iterator[None]:
    """For a job of several analyses, each of which repeats the run's caveats."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
