"""Observations whose number grows linearly with bins: near pairs singly, far pairs by blocks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gwchrom.contacts.table import Contacts, Pixels, Span
from gwchrom.hierarchy import _kernels
from gwchrom.hierarchy.pyramid import Pyramid

# Blocks fewer than a band apart are observed at their own level. Short chains have few levels to
# carry their far contacts, and can afford a wider band.
BAND, WIDE_BAND, SHORT_CHAIN = 16, 32, 512
TRANS_BLOCKS = 256  # the most blocks between chromosomes, unless there are more chromosomes


@dataclass(frozen=True)
class Pairs:
    """Pairs of nodes with their summed counts. An unmeasured pair has no exposure."""

    first: np.ndarray
    second: np.ndarray
    level: np.ndarray
    separation: np.ndarray  # in beads; 0 between chromosomes
    count: np.ndarray
    exposure: np.ndarray  # the sum of bias x bias over the pairs of bins


@dataclass(frozen=True)
class Chain:
    """One chromosome. Every bin of its span is a bead, so masked bins keep their place."""

    span: Span
    pyramid: Pyramid
    bias: np.ndarray
    length: np.ndarray  # bp per bead
    pairs: Pairs  # these hold each pair of bins once


@dataclass(frozen=True)
class Multiscale:
    chains: tuple[Chain, ...]
    block_level: int  # the level whose blocks are observed between chromosomes
    trans: Pairs  # these blocks are numbered through the genome
    bands: tuple[np.ndarray, ...]  # per chain, counts as (node, offset) at every level


def band_for(longest_chain: int) -> int:
    return WIDE_BAND if longest_chain <= SHORT_CHAIN else BAND


def multiscale(
    contacts: Contacts, band: int | None = None, most_blocks: int = TRANS_BLOCKS
) -> Multiscale:
    """Sum a map into its multiscale observations, in one pass over the pixels."""
    spans = contacts.spans
    pyramids = [Pyramid(span.stop - span.start) for span in spans]
    band = band or band_for(max(pyramid.beads for pyramid in pyramids))
    depth = max(len(pyramid.counts) for pyramid in pyramids)
    block_level = next(
        level
        for level in range(depth)
        if sum(len(pyramid.nodes(level)) for pyramid in pyramids) <= most_blocks
        or level == depth - 1
    )
    block_starts = np.cumsum([0] + [len(pyramid.nodes(block_level)) for pyramid in pyramids])
    node_starts = np.cumsum([0] + [pyramid.size for pyramid in pyramids])

    chain, bead, block = np.full((3, len(contacts.bins)), -1, np.int32)
    level_start = np.zeros((len(spans), depth), np.int64)
    for index, (span, pyramid) in enumerate(zip(spans, pyramids, strict=True)):
        rows = slice(span.start, span.stop)
        chain[rows], bead[rows] = index, np.arange(pyramid.beads)
        block[rows] = block_starts[index] + (bead[rows] >> block_level)
        level_start[index, : len(pyramid.counts)] = node_starts[index] + pyramid.starts[:-1]
    ring = np.array([(span.stop - span.start) * span.circular for span in spans])

    def summed(pieces: Iterable[Pixels]) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        cis = np.zeros((node_starts[-1], band))
        trans = np.zeros((block_starts[-1], block_starts[-1]))
        for pixels in pieces:
            _kernels.add_pixels(*pixels, chain, bead, block, level_start, ring, cis, trans)
        return tuple(np.split(cis, node_starts[1:-1])), trans + trans.T

    bias = contacts.bins["bias"].to_numpy(float)
    bands, trans = summed(contacts.pixels())
    block_bias = np.bincount(block[block >= 0], bias[block >= 0])
    tested, trans_exposure = None, np.outer(block_bias, block_bias)
    if contacts.tested:  # 5C measures only some pairs, so exposure is no product of biases
        weighted = ((i, j, (n * bias[i] * bias[j]).astype("f4")) for i, j, n in contacts.tested())
        tested, trans_exposure = summed(weighted)
    length = (contacts.bins["end"] - contacts.bins["start"]).to_numpy(float)
    chains = []
    for index, (span, pyramid) in enumerate(zip(spans, pyramids, strict=True)):
        rows = slice(span.start, span.stop)
        own = tested[index] if tested else None
        pairs = _cis_pairs(contacts, pyramid, span.circular, bias[rows], bands[index], own)
        chains.append(Chain(span, pyramid, bias[rows], length[rows], pairs))
    owner = np.repeat(np.arange(len(spans)), np.diff(block_starts))
    first, second = np.nonzero(owner[:, None] < owner)
    between = Pairs(
        first,
        second,
        np.full(len(first), block_level, np.int8),
        np.zeros(len(first), np.int32),
        trans[first, second].astype(np.float32),
        (trans_exposure[first, second] * contacts.has_trans).astype(np.float32),
    )
    return Multiscale(tuple(chains), block_level, between, bands)


def _cis_pairs(
    contacts: Contacts,
    pyramid: Pyramid,
    circular: bool,
    bias: np.ndarray,
    counts: np.ndarray,
    tested: np.ndarray | None,
) -> Pairs:
    """Descend from the whole chain: split the pairs of blocks that are close, keep the others."""
    band, node_bias = counts.shape[1], pyramid.sums(bias)
    parts = []
    first = second = np.zeros(1, np.int32)
    for level in reversed(range(len(pyramid.counts))):
        blocks, nodes = pyramid.counts[level], pyramid.nodes(level).astype(np.int32)
        inside = (first <= second) & (second < blocks)
        first, second = first[inside], second[inside]
        offset = second - first
        wraps = circular & (2 * offset > blocks)
        steps = np.where(wraps, blocks - offset, offset)
        keep = steps >= (band // 2 if level else 1)
        # A pair of blocks is measured only if all of its pairs of bins are.
        measured = (offset - 1 << level) + 1 >= contacts.ignore_diags
        if circular:
            farthest = np.minimum(second + 1 << level, pyramid.beads) - 1 - (first << level)
            measured &= pyramid.beads - farthest >= contacts.ignore_diags
        if contacts.max_separation is not None:
            measured &= (offset + 1 << level) - 1 <= contacts.max_separation
        one, other = nodes[np.where(wraps, [second, first], [first, second])[:, keep]]
        chances = node_bias[one] * node_bias[other] if tested is None else tested[one, steps[keep]]
        exposure = (chances * measured[keep]).astype(np.float32)
        count = (counts[one, steps[keep]] * measured[keep]).astype(np.float32)
        separation = (steps[keep] << level).astype(np.int32)
        parts.append((one, other, np.full(len(one), level, np.int8), separation, count, exposure))
        first = (2 * first[~keep, None] + np.array([0, 0, 1, 1], np.int32)).ravel()
        second = (2 * second[~keep, None] + np.array([0, 1, 0, 1], np.int32)).ravel()
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))
