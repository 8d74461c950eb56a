"""From the sampled blocks of cells to their beads."""

import numpy as np

from gwchrom.presets.population._overlaps import push_apart
from gwchrom.presets.population.blocks import Blocks
from gwchrom.presets.population.levels import Chromosome, refine
from gwchrom.presets.population.targets import Targets

# A contact is a close encounter: (d² + core²)^-2, with core² this share of a bond's median d².
CONTACT_EXPONENT, CORE2 = 4.0, 0.15
_NEAR, _FAR = (1, 2, 3), (16, 32, 64)  # separations, in beads
_PROBED_BEADS, _FEWEST_CELLS = 300_000, 2


def beads_of(
    targets: Targets, chromosomes: list[Chromosome], cells: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(cell, bead, axis) from (cell, axis, block). Copies are labelled at random in each cell."""
    blocks, count, parts = Blocks.of(targets), len(cells), []
    for chrom, chromosome in enumerate(chromosomes):
        own = blocks.of_chromosome(chrom)
        labelled = own[rng.random((count, len(own))).argsort(axis=1)]
        top = cells[np.arange(count)[:, None, None], :, labelled]  # (cell, copy, block, axis)
        beads = refine(chromosome.levels, np.moveaxis(top, 2, 0).reshape(own.shape[1], -1), rng)
        parts.append(np.moveaxis(beads.reshape(-1, count, len(own), 3), 0, 2).reshape(count, -1, 3))
    return np.ascontiguousarray(np.hstack(parts))


def finished(targets: Targets, xyz: np.ndarray, diameter: float) -> np.ndarray:
    """As the store holds them. `xyz` is overwritten."""
    if diameter:
        push_apart(xyz, diameter)
    masks = [
        np.tile(targets.modelled[targets.bead_range(c)], n) for c, n in enumerate(targets.copies)
    ]
    return xyz[:, np.concatenate(masks)] * np.float32(targets.radius_nm)


def fit_diameter(
    targets: Targets, chromosomes: list[Chromosome], cells: np.ndarray, rng: np.random.Generator
) -> float:
    """The size of a bead at which distant loci meet as much more rarely than near ones as counted.

    Points meet too often. Beads are at most as wide as if they were closely packed.
    """
    if not targets.filled:
        return 0.0
    strands = np.repeat(targets.beads, targets.copies)
    strand = np.repeat(np.arange(len(strands)), strands)
    wanted = max(_PROBED_BEADS // len(strand), _FEWEST_CELLS)
    points = beads_of(targets, chromosomes, cells[:: -(-len(cells) // wanted)], rng)
    # (first beads, second beads, contact in the map) for each group of pairs
    groups = [
        [_along(targets, strand, s) for s in group if s < strands.max()] for group in (_NEAR, _FAR)
    ]
    if len(targets.trans):
        first, second = (
            np.tile(np.arange(len(strand)), 4),
            rng.integers(len(strand), size=4 * len(strand)),
        )
        owner = np.repeat(targets.chromosomes, targets.copies)[strand]
        apart = owner[first] != owner[second]
        groups.append([(first[apart], second[apart], targets.contact[0])])
    near, *distant = (group for group in groups if group)
    if not distant:
        return 0.0
    widest = (2**0.5 * 4 / 3 * np.pi * np.median(targets.volume)) ** (1 / 3)
    diameters = widest * np.linspace(0, 1, 5) ** (1 / 3)
    excess = []
    for diameter in diameters:
        xyz = points.copy()
        if diameter:
            push_apart(xyz, diameter)
        core2 = CORE2 * np.median(_squares(xyz, *near[0][:2]))
        levels = [_level(xyz, group, core2) for group in (near, *distant)]
        excess.append(np.mean(levels[1:]) - levels[0])
    return float(np.interp(0, np.maximum.accumulate(np.negative(excess)), diameters))


def _along(
    targets: Targets, strand: np.ndarray, apart: int
) -> tuple[np.ndarray, np.ndarray, float]:
    first = np.flatnonzero(strand[:-apart] == strand[apart:])
    return first, first + apart, targets.contact[apart]


def _squares(xyz: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((xyz.take(first, axis=1) - xyz.take(second, axis=1)) ** 2).sum(axis=2, dtype=float)


def _level(
    xyz: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray, float]], core2: float
) -> float:
    """log(contacts in the cells / contacts in the map)"""
    met = [np.mean((_squares(xyz, i, j) + core2) ** (-CONTACT_EXPONENT / 2)) for i, j, _ in pairs]
    return float(np.log(sum(met) / sum(contact for _, _, contact in pairs)))
