"""The top of the hierarchy: the blocks of every chromosome, fitted together."""

from typing import NamedTuple

import numpy as np

from gwchrom.presets.population.levels import Chromosome, between_centroids
from gwchrom.presets.population.network import CENTRE, Fit, Network
from gwchrom.presets.population.targets import Targets

_OFF_CENTRE = 0.002  # how far the centroid of a genome that fills its nucleus strays


class Blocks(NamedTuple):
    """Those of one cell: chromosome by chromosome, and copy by copy."""

    node: np.ndarray  # in the network, which lists a block once
    chrom: np.ndarray
    copy: np.ndarray
    volume: np.ndarray

    @classmethod
    def of(cls, targets: Targets) -> "Blocks":
        parts, origin = [], 0
        for chrom in targets.chromosomes:
            volume = targets.block_sums(chrom, targets.volume)
            copy, node = np.divmod(np.arange(targets.copies[chrom] * len(volume)), len(volume))
            parts.append((origin + node, np.full(len(node), chrom), copy, volume[node]))
            origin += len(volume)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of_chromosome(self, chrom: int) -> np.ndarray:
        """(copy, block)"""
        own = np.flatnonzero(self.chrom == chrom)
        return own.reshape(self.copy[own[-1]] + 1, -1)


def network(targets: Targets, chromosomes: list[Chromosome]) -> Network:
    tables, origin = [], 0
    for chrom, own in enumerate(chromosomes):
        top, count = targets.top(chrom), len(own.spread)
        coarser = [
            between_centroids(_split(targets.own(chrom, level), level - top, count), own.spread)
            for level in range(targets.block_level + 1, targets.starts.shape[1] - 1)
        ]
        table = np.concatenate([own.observed, *coarser])
        table["first"] += origin
        table["second"] += origin * (table["second"] != CENTRE)
        tables.append(table)
        origin += count
    tables.append(between_centroids(targets.trans, np.concatenate([c.spread for c in chromosomes])))
    # Masked beads feel no counts, so they must not be what balances the rest.
    seen = targets.volume * targets.modelled * np.repeat(targets.copies, targets.beads)
    mass = np.concatenate([targets.block_sums(chrom, seen) for chrom in targets.chromosomes])
    centring = mass / mass.sum() / _OFF_CENTRE if targets.filled else None
    priors = [own.prior for own in chromosomes]
    return Network(priors, targets.copies.tolist(), np.concatenate(tables), centring)


def _split(observed: np.ndarray, levels: int, blocks: int) -> np.ndarray:
    """Share each observation among the pairs of its descendants so many levels down."""
    width = 1 << levels
    table = np.repeat(observed, width**2)
    first, second = np.divmod(np.arange(len(table)) % width**2, width)
    table["first"] = table["first"] * width + first
    table["second"] = table["second"] * width + second
    table["error"] *= width
    return table[np.maximum(table["first"], table["second"]) < blocks]


def cell_covariance(targets: Targets, fit: Fit) -> np.ndarray:
    """Of one cell's blocks, along one axis."""
    node, chrom, copy, _ = Blocks.of(targets)
    own, shared = (matrix[np.ix_(node, node)] for matrix in (fit.covariance, fit.shared))
    across = shared - (own - shared) / np.maximum(targets.copies[chrom] - 1, 1)
    return np.where((chrom[:, None] == chrom) & (copy[:, None] != copy), across, own) / 3
