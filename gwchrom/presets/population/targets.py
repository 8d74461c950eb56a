"""The mean squared distances between loci that a map implies for its cells, with their errors."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaln

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.hierarchy.multiscale import Multiscale, Pairs, multiscale
from gwchrom.model.copies import exposed
from gwchrom.model.decay import Decay
from gwchrom.model.scale import SPHERE_SQUARE, Scale, measure_scale
from gwchrom.presets.population.network import CENTRE, CIS, FIRM, TRANS, observations
from gwchrom.presets.population.polymer import smooth_growth

_MOST_BLOCKS = 512  # of one copy of the genome; they are sampled together
_BANDS = ((4096, 128), (32_768, 64), (np.inf, 32))  # by the most beads; a bead costs band²
_DISPERSION = 30.0  # however many the counts, a pair misses its law by about 1 / sqrt(this)
_HELD_OUT_SHARE = 0.1
_RADIAL_ERROR = 0.02  # beside that of counting
_FILLED = 0.75  # of the nucleus
_LOG_EXPECTED, _CRAMPED = np.linspace(-7, 4.5, 93), np.linspace(0, 1, 21)  # where bias is tabled
_TRANS_ERROR = 1.5  # a block has many such pairs, and their misses go together


@dataclass(frozen=True)
class Targets:
    """Lengths are in nuclear radii. Observed distances are averaged over two nodes' DNA."""

    beads: np.ndarray  # per chromosome
    copies: np.ndarray
    circular: np.ndarray
    band: int
    block_level: int
    radius_nm: float
    filled: bool  # whether these chromosomes, and no others, crowd the nucleus
    contact: np.ndarray  # the usual, of one pair of copies, by separation; 0 is trans
    growth: np.ndarray  # the usual squared distance between beads, by separation
    bead_spread: float  # the mean squared distance of a bin's DNA from its bead
    volume: np.ndarray  # per bead, in nuclear volumes
    modelled: np.ndarray  # per bead
    observed: np.ndarray  # by chromosome, then level, then first node; trans pairs come last
    starts: np.ndarray  # (chromosome, level + 1): where its rows of `observed` begin

    @property
    def chromosomes(self) -> range:
        return range(len(self.beads))

    @property
    def lone(self) -> bool:
        return bool(self.copies.sum() == 1)

    @property
    def trans(self) -> np.ndarray:
        """Between blocks, which are numbered through the genome."""
        return self.observed[self.starts[-1, -1] :]

    def own(self, chrom: int, level: int) -> np.ndarray:
        return self.observed[slice(*self.starts[chrom, level : level + 2])]

    def bead_range(self, chrom: int) -> slice:
        return slice(self.beads[:chrom].sum(), self.beads[: chrom + 1].sum())

    def top(self, chrom: int) -> int:
        """The level of the chromosome's blocks."""
        return min(self.block_level, int(self.beads[chrom] - 1).bit_length())

    def block_sums(self, chrom: int, per_bead: np.ndarray) -> np.ndarray:
        blocks = np.arange(self.beads[chrom]) >> self.top(chrom)
        return np.bincount(blocks, per_bead[self.bead_range(chrom)])


def summed(contacts: Contacts) -> Multiscale:
    beads = sum(span.stop - span.start for span in contacts.spans)
    return multiscale(contacts, next(b for most, b in _BANDS if beads <= most), _MOST_BLOCKS)


def build_targets(contacts: Contacts, data: Multiscale, settings: Settings) -> Targets:
    data, alpha = exposed(data), float(settings.alpha)
    decay = Decay.measure(data)
    size = {name: getattr(settings, name) for name in ("density", "nuclear_radius")}
    scale = measure_scale(contacts, data, decay, alpha=alpha, **size)
    beads = np.array([chain.pyramid.beads for chain in data.chains])
    contact = np.r_[scale.outer_contact, decay.contact(np.arange(1, 2 * beads.max()))]
    contact[1] *= decay.adjacent_excess
    growth = _growth(contact[: beads.max() + 1], scale, alpha, has_trans=contacts.has_trans)
    volume = [chain.length * scale.volume_per_bp for chain in data.chains]
    copies = np.array([span.copies for span in contacts.spans])
    filled = bool(copies @ list(map(sum, volume)) >= _FILLED)
    # In a filled nucleus, the beads' size sets how much more often neighbours meet than the rest.
    spread = 0.0 if filled else _bead_spread(growth)
    rng = np.random.default_rng(0)  # so that runs of one map hold out the same pairs

    def implied(pairs: Pairs, chosen: np.ndarray, origin: int, group: int) -> np.ndarray:
        rows = np.flatnonzero(chosen & (pairs.exposure > 0))
        separation = pairs.separation[rows]
        usual = growth.take(separation, mode="clip") if group == CIS else scale.outer_square
        cramped = usual / (2 * scale.container) ** 2 * (group == CIS)
        expected = pairs.exposure[rows] * contact[separation]
        square, error = _relative_square(pairs.count[rows], expected, alpha, cramped)
        return observations(
            first=pairs.first[rows] - origin,
            second=pairs.second[rows] - origin,
            square=usual * square,
            error=usual * error * (_TRANS_ERROR if group == TRANS else 1),
            group=group,
            held_out=rng.random(len(rows)) < _HELD_OUT_SHARE,
        )

    depth, tables = max(len(chain.pyramid.counts) for chain in data.chains), []
    for chain, radial in zip(data.chains, _radial(contacts, alpha), strict=True):
        for level in range(depth):
            origin = chain.pyramid.nodes(level)[0]
            table = implied(chain.pairs, chain.pairs.level == level, origin, CIS)
            if level <= data.block_level:
                table = np.concatenate([table, _pooled(radial, level)])
            tables.append(table[np.argsort(table["first"], kind="stable")])
    bounds = np.cumsum([0, *map(len, tables)])
    tables.append(implied(data.trans, data.trans.separation == 0, 0, TRANS))
    return Targets(
        beads=beads,
        copies=copies,
        circular=np.array([span.circular for span in contacts.spans]),
        band=data.bands[0].shape[1],
        block_level=data.block_level,
        radius_nm=scale.radius_nm,
        filled=filled,
        contact=contact,
        growth=smooth_growth(growth - 2 * spread),
        bead_spread=spread,
        volume=np.concatenate(volume),
        modelled=np.concatenate([chain.bias > 0 for chain in data.chains]),
        observed=np.concatenate(tables),
        starts=bounds[depth * np.arange(len(beads))[:, None] + np.arange(depth + 1)],
    )


def _growth(contact: np.ndarray, scale: Scale, alpha: float, *, has_trans: bool) -> np.ndarray:
    """From the contact at each separation."""
    rarity = scale.outer_contact / np.maximum(contact, scale.outer_contact * has_trans)
    # Contact between chromosomes is a density, so whatever alpha, it is to the power 3 that they
    # are compared with loci a third of the longest chromosome apart.
    anchor = rarity[-(-len(contact) // 3)] if has_trans else 1.0
    return smooth_growth(scale.outer_square * anchor ** (2 / 3) * (rarity / anchor) ** (2 / alpha))


def _bead_spread(growth: np.ndarray) -> float:
    """A bead is its bin's centroid, so it is nearer its neighbours than their DNA is to its own.

    The centroids of a random walk's pieces are 2.5 times as far, squared, at two steps as at one.
    """
    return float(np.clip((2.5 * growth[1] - growth[2]) / 1.5, 0, growth[1] / 2) / 2)


def _relative_square(
    count: np.ndarray, expected: np.ndarray, alpha: float, cramped: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """A squared distance and its error, as multiples of that which gives the expected count.

    Distances level off at the container's diameter; `cramped` is the usual one over that, squared.
    """
    square, error = _linearised(count, expected, alpha, cramped)
    row, column = (
        np.rint(np.interp(value, grid, range(len(grid)))).astype(int)
        for value, grid in ((np.log(expected), _LOG_EXPECTED), (cramped, _CRAMPED))
    )
    return square / _bias(alpha)[row, column], error


@cache
def _bias(alpha: float) -> np.ndarray:
    """The weighted mean that counting noise alone gives. It is 0.91 where one count is expected."""
    count, logs = np.arange(160.0), _LOG_EXPECTED[:, None, None]
    square, error = _linearised(count, np.exp(logs), alpha, _CRAMPED[:, None])
    weight = np.exp(count * logs - np.exp(logs) - gammaln(count + 1)) / error**2
    return (weight * square).sum(axis=2) / weight.sum(axis=2)


def _linearised(
    count: np.ndarray, expected: np.ndarray, alpha: float, cramped: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """About a count drawn towards the expected one, so that zeros are data too."""
    pilot = expected * (count + 1) / (expected + 1)
    closeness = (pilot / expected) ** (2 / alpha)
    square = (1 + cramped) / (closeness + cramped)
    slope = square * 2 / alpha * closeness / (closeness + cramped)
    # Midway to the usual slope, since the pair's own favours those that came out short.
    error = np.sqrt(slope * 2 / alpha / (1 + cramped) * (1 / pilot + 1 / _DISPERSION))
    return square - slope * (count / pilot - 1), error


def _radial(contacts: Contacts, alpha: float) -> list[np.ndarray]:
    """Per chromosome, its beads' squared distances from the centre.

    A bead's mean squared distance from other chromosomes is its own from the centre, plus theirs.
    """
    if not contacts.has_trans or contacts.tested:
        return [observations(first=np.empty(0))] * len(contacts.spans)
    bias, starts = contacts.bins["bias"].to_numpy(float), [s.start for s in contacts.spans]
    owner = np.maximum(np.searchsorted(starts, np.arange(len(bias)), side="right") - 1, 0)
    count = np.zeros(len(bias))
    for first, second, values in contacts.pixels():
        trans = np.flatnonzero(owner[first] != owner[second])
        for own, other in ((first[trans], second[trans]), (second[trans], first[trans])):
            count += np.bincount(own, values[trans] / bias[other], len(bias))
    copies = np.array([span.copies for span in contacts.spans])[owner] * (bias > 0)
    exposure = bias * copies * (copies.sum() - np.bincount(owner, copies)[owner])
    rows = np.flatnonzero(exposure)
    expected = exposure[rows] * count.sum() / exposure.sum()
    square, _ = _relative_square(count[rows], expected, alpha, 0)
    table = observations(
        first=rows - np.take(starts, owner[rows]),
        square=SPHERE_SQUARE * (square / square.mean() - 0.5),
        error=SPHERE_SQUARE * 2 / alpha / np.sqrt(expected),
    )
    return np.split(table, np.searchsorted(rows, starts[1:]))


def _pooled(radial: np.ndarray, level: int) -> np.ndarray:
    blocks, block = np.unique(radial["first"] >> level, return_inverse=True)
    beads = np.bincount(block)
    return observations(
        first=blocks,
        second=CENTRE,
        square=np.bincount(block, radial["square"]) / beads,
        error=np.sqrt(_RADIAL_ERROR**2 + np.bincount(block, radial["error"] ** 2) / beads**2),
        group=FIRM,
    )
