"""The model of one map: its observations, priors and units, as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwchrom.contacts.table import Contacts
from gwchrom.hierarchy.multiscale import Chain, Multiscale
from gwchrom.hierarchy.pyramid import Pyramid
from gwchrom.hierarchy.tree import Node
from gwchrom.model import copies
from gwchrom.model.decay import Decay
from gwchrom.model.layout import Layout
from gwchrom.model.scale import SPHERE_SQUARE, measure_scale

# Pairs share a likelihood weight within each of these strata.
STRATA = ("adjacent", "near", "far", "trans")
ADJACENT, NEAR, FAR, TRANS = range(len(STRATA))
_STRATUM_STARTS = (4, 16)  # in beads

# Lengths, as multiples of the typical distance between neighbouring blocks of a level.
_BEAD_CORE2, _BLOCK_CORE2 = 0.1, 0.2  # squared
_BOND = 4.0  # loose, since bonds that are all alike would blur what the counts say

_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.1, 20_000  # of each stratum


@dataclass(frozen=True)
class Model:
    """Lengths are in nuclear radii, and nodes are numbered as in `layout`.

    Each copy of a chromosome is a chromosome here, with its own nodes, domains and pairs.
    """

    beads: np.ndarray  # per chromosome
    block_level: int
    alpha: float
    radius_nm: float
    typical2: np.ndarray  # per level, the squared distance between neighbouring blocks
    core2: np.ndarray  # per level
    adjacent_excess: float
    modelled: np.ndarray  # the beads of the bins that are not masked
    share: np.ndarray  # per node, its part of its parent's mass
    domains: np.ndarray  # (node of the tree, 4): chromosome, first bead, stop bead, parent
    # Per pair: each chromosome's own in turn, then those between chromosomes.
    pair_starts: np.ndarray
    first: np.ndarray
    second: np.ndarray
    level: np.ndarray
    separation: np.ndarray
    stratum: np.ndarray
    count: np.ndarray  # over all copies
    exposure: np.ndarray  # the mean count if all copies were at unit distance; 0 if unmeasured
    baseline: np.ndarray  # the mean count from separation alone
    spring: np.ndarray
    held_out: (
        np.ndarray
    )  # the observations that choose the weights, and sit out while they are tried
    # The chromosomes that are one more copy of the one before.
    repeats: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(Pyramid(int(n)) for n in self.beads), self.block_level)

    @property
    def chromosomes(self) -> range:
        return range(len(self.beads))

    def own_pairs(self, chrom: int) -> np.ndarray:
        return np.arange(*self.pair_starts[chrom : chrom + 2])

    @property
    def trans_pairs(self) -> np.ndarray:
        return np.arange(*self.pair_starts[-2:])

    @cached_property
    def kind(self) -> np.ndarray:
        """Per chromosome, the one of the map that it is a copy of."""
        return np.cumsum(~np.isin(self.chromosomes, self.repeats)) - 1

    @cached_property
    def copy(self) -> np.ndarray:
        """Per chromosome, which copy it is, from 0."""
        return self.chromosomes - np.searchsorted(self.kind, self.kind)

    @cached_property
    def observation(self) -> np.ndarray:
        """Per pair, the pair of first copies that has the same count."""
        own = [self.own_pairs(chrom - self.copy[chrom]) for chrom in self.chromosomes]
        layout, pairs = self.layout, self.trans_pairs
        original = np.arange(layout.size) - (self.copy * np.diff(layout.starts))[layout.owner]
        ends = original[self.first[pairs]] * layout.size + original[self.second[pairs]]
        _, member, group = np.unique(ends, return_index=True, return_inverse=True)
        return np.concatenate([*own, pairs[member[group]]], dtype=np.int32)

    @cached_property
    def ways(self) -> np.ndarray:
        """Per pair, how many pairs have its count."""
        return np.bincount(self.observation).astype(np.int16)[self.observation]

    @cached_property
    def is_held_out(self) -> np.ndarray:
        return np.isin(self.observation, self.held_out)

    @cached_property
    def held_out_ends(self) -> tuple[np.ndarray, ...]:
        """The first nodes, second nodes, core² and places in `held_out` of the held-out pairs."""
        pairs = np.flatnonzero(self.is_held_out)
        core2 = self.core2[self.level[pairs]].astype(np.float32)
        place = np.searchsorted(self.held_out, self.observation[pairs])
        return self.first[pairs], self.second[pairs], core2, place

    @cached_property
    def tree_rows(self) -> np.ndarray:
        """Per row of `domains`, its row in the map's tree, where copies are not repeated."""
        sizes = np.diff([*self.roots, len(self.domains)])
        return (
            np.arange(len(self.domains))
            - np.r_[0, np.cumsum(sizes * (self.copy > 0)).repeat(sizes)]
        )

    def usual2(self, separation: np.ndarray) -> np.ndarray:
        """The squared distance that the map's decay curve implies, between the levels' own."""
        levels = np.arange(len(self.typical2))
        return np.exp(np.interp(np.log2(separation), levels, np.log(self.typical2)))

    @cached_property
    def outer2(self) -> float:
        """That of loci anywhere in the nucleus or, without trans counts, in a territory."""
        return SPHERE_SQUARE if self.exposure[self.trans_pairs].any() else self.typical2.max()

    def children(self, domain: int) -> np.ndarray:
        return np.flatnonzero(self.domains[:, 3] == domain)

    @cached_property
    def roots(self) -> np.ndarray:
        """Each chromosome's row of `domains`."""
        return self.children(0)


def build_model(
    contacts: Contacts,
    data: Multiscale,
    tree: Node,
    *,
    alpha: float,
    density: float,
    nuclear_radius: float | None,
) -> Model:
    data = copies.exposed(data)
    numbers = [chain.span.copies for chain in data.chains]
    kinds = np.repeat(np.arange(len(numbers)), numbers)
    chains = [data.chains[kind] for kind in kinds]
    layout = Layout(tuple(chain.pyramid for chain in chains), data.block_level)
    decay = Decay.measure(data)
    scale = measure_scale(
        contacts, data, decay, alpha=alpha, density=density, nuclear_radius=nuclear_radius
    )
    outer_contact = scale.outer_contact
    blocks, trans = np.concatenate(layout.blocks), copies.between(data)
    number = np.array(numbers)[kinds][layout.owner[blocks]]
    nearness = copies.nearness(data, alpha)[number[trans.first], number[trans.second]]
    usual_nearness = nearness.mean() if nearness.size else 1.0
    outer_square = scale.outer_square * usual_nearness
    unit_contact = outer_contact * outer_square ** (alpha / 2)

    def typical2(separation: np.ndarray) -> np.ndarray:
        contact = np.maximum(decay.contact(separation), outer_contact)
        return (unit_contact / contact) ** (2 / alpha)

    tables = [*(chain.pairs for chain in chains), trans]
    shifts = list(zip(layout.starts, tables[:-1], strict=False))
    level, separation, count, exposure = (
        np.concatenate([getattr(table, name) for table in tables])
        for name in ("level", "separation", "count", "exposure")
    )
    stratum = np.where(separation > 0, np.digitize(separation, _STRATUM_STARTS), TRANS)
    exposure[separation == 1] *= decay.adjacent_excess
    by_separation = np.r_[outer_contact, decay.contact(np.arange(1, separation.max(initial=0) + 1))]
    baseline = (exposure * by_separation[separation]).astype(np.float32)
    exposure[stratum == TRANS] *= (nearness / usual_nearness) ** (alpha / 2)
    springs = [_springs(chain, typical2) for chain in chains]
    mass = np.zeros(layout.size)
    for chrom, chain in enumerate(chains):
        mass[slice(*layout.beads(chrom))] = chain.bias
    levels = np.arange(max(len(pyramid.counts) for pyramid in layout.pyramids))
    model = Model(
        beads=np.array([pyramid.beads for pyramid in layout.pyramids]),
        block_level=data.block_level,
        alpha=float(alpha),
        radius_nm=scale.radius_nm,
        typical2=typical2(2.0**levels),
        core2=typical2(2.0**levels) * np.where(levels, _BLOCK_CORE2, _BEAD_CORE2),
        adjacent_excess=decay.adjacent_excess,
        modelled=np.flatnonzero(mass),
        # A block's centre is where its contacts come from; a block of masked bins has one too.
        share=layout.shares(mass + 1e-6),
        domains=_domain_table(
            replace(tree, children=tuple(tree.children[k] for k in kinds)), layout
        ),
        pair_starts=np.cumsum([0, *(len(table.first) for table in tables)]),
        first=_nodes([*(at + t.first for at, t in shifts), blocks[trans.first]]),
        second=_nodes([*(at + t.second for at, t in shifts), blocks[trans.second]]),
        level=level,
        separation=separation,
        stratum=stratum.astype(np.int8),
        count=count,
        exposure=(exposure * unit_contact).astype(np.float32),
        baseline=baseline,
        spring=np.concatenate([*springs, np.zeros(len(trans.first))], dtype=np.float32),
        held_out=np.empty(0, int),
        repeats=np.flatnonzero(np.diff(kinds) == 0) + 1,
    )
    observed = (exposure > 0) & (model.observation == np.arange(len(exposure)))
    return replace(model, held_out=_hold_out(stratum, observed))


def _nodes(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, dtype=np.int32)


def _springs(chain: Chain, typical2: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Loose bonds. Those across masked bins together stretch as far as one bond of that length."""
    middle = (np.cumsum(chain.length) - chain.length / 2) / np.median(chain.length)
    ring = chain.length.sum() / np.median(chain.length)
    anchors = middle[chain.bias > 0]
    anchors = np.r_[anchors[-1] - ring, anchors, anchors[0] + ring]
    bonds = np.flatnonzero(chain.pairs.separation == 1)
    beads = chain.pairs.first[bonds] - chain.pyramid.starts[0]
    gap = np.diff(anchors)[np.searchsorted(anchors, middle[beads], side="right") - 1]
    part = np.diff(np.r_[middle, middle[0] + ring])[beads] / gap
    springs = np.zeros(len(chain.pairs.first))
    springs[bonds] = 3 / (_BOND**2 * typical2(np.maximum(gap, 1)) * part)
    return springs


def _domain_table(tree: Node, layout: Layout) -> np.ndarray:
    rows, lineage, chrom, shift = [], [-1], -1, 0
    for index, (depth, node) in enumerate(tree.walk()):
        lineage[depth + 1 :] = [index]
        if depth == 1:
            chrom += 1
            shift = layout.beads(chrom)[0] - node.start
        rows.append((chrom, node.start + shift, node.stop + shift, lineage[depth]))
    return np.array(rows)


def _hold_out(stratum: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The same pairs at every seed, so that runs of one map choose the same weights."""
    rng = np.random.default_rng(0)
    chosen = []
    for index in range(len(STRATA)):
        pairs = np.flatnonzero(measured & (stratum == index))
        size = min(int(_HELD_OUT_SHARE * len(pairs)), _HELD_OUT_MOST)
        chosen.append(rng.choice(pairs, size, replace=False))
    return np.sort(np.concatenate(chosen))
