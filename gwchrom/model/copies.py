"""From the observations of an unphased map to those of each copy of its chromosomes."""

from dataclasses import replace
from itertools import product

import numpy as np

from gwchrom.hierarchy.multiscale import Multiscale, Pairs
from gwchrom.model.decay import Decay

_TRIALS = 10_000


def exposed(data: Multiscale) -> Multiscale:
    """Scale the exposures, so that a mean count is exposure x the contact of one pair of copies.

    Within a chromosome, that allows for the contacts between its copies. They are taken to be as
    common as those between chromosomes, but no commoner than those within a copy.
    """
    copies = _block_copies(data)
    if copies.max() == 1:
        return data
    trans = _scaled(data.trans, copies[data.trans.first] * copies[data.trans.second])
    background = trans.count.sum(dtype=float) / (trans.exposure.sum(dtype=float) or np.inf)
    chains = tuple(replace(c, pairs=_scaled(c.pairs, c.span.copies)) for c in data.chains)
    decay = Decay.measure(replace(data, chains=chains))
    usual = np.average([c.span.copies for c in chains], weights=[c.bias.sum() for c in chains])

    def with_homologs(pairs: Pairs, homologs: int) -> Pairs:
        own = np.maximum(decay.contact(pairs.separation) - (usual - 1) * background, background)
        return _scaled(pairs, 1 + homologs * background / own)

    chains = tuple(replace(c, pairs=with_homologs(c.pairs, c.span.copies - 1)) for c in chains)
    return replace(data, chains=chains, trans=trans)


def between(data: Multiscale) -> Pairs:
    """Every pair of blocks of two copies, numbered through all copies. First copies lead.

    The pairs of homologs come last. They are unmeasured, but exclude one another.
    """
    copies, blocks, trans = _block_copies(data), _blocks(data), data.trans
    kind = np.repeat(np.arange(len(blocks)), blocks)
    extra = (copies[np.cumsum(blocks) - 1] - 1) * blocks
    original = np.arange(len(kind)) + (np.cumsum(extra) - extra)[kind]
    first, second = np.nonzero(kind[:, None] == kind)
    nothing = np.zeros(len(first), np.float32)
    level = np.full(len(first), data.block_level, np.int8)
    homologs = Pairs(first, second, level, nothing.astype(np.int32), nothing, nothing)
    parts = []
    for pairs, (one, other) in product((trans, homologs), product(range(copies.max()), repeat=2)):
        exist = (one < copies[pairs.first]) & (other < copies[pairs.second])
        exist &= pairs is trans or one < other
        first, second, *columns = (column[exist] for column in vars(pairs).values())
        first = original[first] + one * blocks[kind[first]]
        parts.append((first, original[second] + other * blocks[kind[second]], *columns))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def nearness(data: Multiscale, alpha: float) -> np.ndarray:
    """By two chromosomes' copy numbers, how much nearer they seem, as a ratio of squared distances.

    The nearest pair of copies makes most of their contacts. Without allowing for that, the counts
    would push homologs to opposite sides of the nucleus, and pull a chromosome with fewer copies
    than the rest to its centre. This averages over points of a ball.
    """
    copies = _block_copies(data)
    table = np.ones((copies.max() + 1,) * 2)
    if copies.max() == 1 or not data.trans.exposure.any():
        return table
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2, copies.max(), _TRIALS, 3))
    points *= (
        rng.random((*points.shape[:3], 1)) ** (1 / 3) / np.linalg.norm(points, axis=3)[..., None]
    )
    square = ((points[0, :, None] - points[1]) ** 2).sum(axis=3)
    numbers = np.arange(1, copies.max() + 1)
    contact = (square ** (-alpha / 2)).cumsum(axis=0).cumsum(axis=1) / np.outer(numbers, numbers)[
        ..., None
    ]
    seeming = (contact ** (-2 / alpha)).mean(axis=2)
    table[1:, 1:] = (seeming + seeming.T) / (2 * seeming[0, 0])
    return table


def _blocks(data: Multiscale) -> np.ndarray:
    return np.array([len(chain.pyramid.nodes(data.block_level)) for chain in data.chains])


def _block_copies(data: Multiscale) -> np.ndarray:
    return np.repeat([chain.span.copies for chain in data.chains], _blocks(data))


def _scaled(pairs: Pairs, factor: np.ndarray | int) -> Pairs:
    return replace(pairs, exposure=(pairs.exposure * factor).astype(np.float32))
