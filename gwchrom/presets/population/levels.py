"""One chromosome from its beads up to its blocks, and back down in each cell.

Going up, each level is fitted in overlapping windows, so the cost is linear in beads. A fit gives
the law of the level's nodes given their parents, and is what the parents' own fit starts from.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gwchrom.presets.population import polymer
from gwchrom.presets.population.network import CENTRE, FIRM, Network, observations
from gwchrom.presets.population.targets import Targets

_INHERITED_ERROR = 0.2  # relative, of a distance that the level below has fixed


class Window(NamedTuple):
    """Parents to look at, in order, and among them the run that this window answers for."""

    parents: np.ndarray
    start: int
    stop: int


class Tile(NamedTuple):
    """The law of a window's splits. A split is half the step from a first child to the second.

    splits = weights @ (the parents, the known splits, standard normal numbers)
    """

    parents: np.ndarray
    known: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Level:
    """A chromosome's nodes of one size, as the levels below leave them."""

    targets: Targets
    chrom: int
    index: int
    spread: np.ndarray  # per node, its beads' mean squared distance from its centroid
    fitted: list[tuple[Window, np.ndarray]]  # the windows below, and their parents' covariance

    @classmethod
    def of_beads(cls, targets: Targets, chrom: int) -> "Level":
        return cls(targets, chrom, 0, np.full(targets.beads[chrom], targets.bead_spread), [])

    def windows(self) -> list[Window]:
        parents, band = (len(self.spread) + 1) // 2, self.targets.band
        count = 1 if parents <= 2 * band else -(-parents // band)
        windows = []
        for start, stop in pairwise(index * parents // count for index in range(count + 1)):
            seen = np.arange(start - band // 2, stop + band // 2)
            seen = (
                seen % parents if self.targets.circular[self.chrom] else seen.clip(0, parents - 1)
            )
            windows.append(Window(np.unique(seen), start, stop))
        return windows

    def network(self, window: Window) -> Network:
        nodes = (2 * window.parents[:, None] + [0, 1]).ravel()
        prior, observed = self.known_of(nodes[nodes < len(self.spread)])
        return Network([prior], [1], observed)

    def known_of(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance of these nodes before this level's counts, and their observations."""
        own = self.targets.own(self.chrom, self.index)
        runs = np.split(nodes, np.flatnonzero(np.diff(nodes) > 1) + 1)  # two, at a ring's origin
        rows = np.concatenate(
            [own[slice(*own["first"].searchsorted([r[0], r[-1] + 1]))] for r in runs]
        )
        rows = between_centroids(rows[np.isin(rows["second"], np.r_[nodes, CENTRE])], self.spread)
        rows["first"] = nodes.searchsorted(rows["first"])
        rows["second"] = np.where(
            rows["second"] == CENTRE, CENTRE, nodes.searchsorted(rows["second"])
        )
        if not self.fitted:
            ring = len(self.spread) * self.targets.circular[self.chrom]
            return polymer.covariance(self.targets.growth, nodes, ring, self.targets.lone), rows
        prior = _stitched(self.fitted, nodes)
        apart = nodes - nodes[:, None]
        if self.targets.circular[self.chrom]:
            apart = np.minimum(apart, len(self.spread) - apart)
        first, second = np.nonzero((apart > 0) & (apart < self.targets.band // 2))
        square = prior[first, first] + prior[second, second] - 2 * prior[first, second]
        near = observations(
            first=first, second=second, square=square, error=_INHERITED_ERROR * square, group=FIRM
        )
        return prior, np.concatenate([rows, near])

    def learn(self, penalty: float, hold_out: bool) -> tuple["Level", list[Tile]]:
        """The level above, and the law of this one given it."""
        splits, fitted, tiles = len(self.spread) // 2, [], []
        spread = np.r_[self.spread, self.spread[2 * splits :]].reshape(-1, 2).mean(axis=1)
        for window in self.windows():
            covariance = _merged(
                self.network(window).fit(penalty, None, hold_out=hold_out).covariance
            )
            parents, known = len(window.parents), window.parents[window.parents < window.start]
            given = parents + len(known)
            size = given + min(window.stop, splits) - window.start
            mean, noise = _conditional(covariance[:size, :size], given)
            weights = np.c_[mean, noise / np.sqrt(3)].astype(np.float32)
            tiles.append(Tile(window.parents, known, weights))
            spread[window.start : window.start + size - given] += covariance.diagonal()[given:size]
            fitted.append((window, covariance[:parents, :parents].copy()))
        return Level(self.targets, self.chrom, self.index + 1, spread, fitted), tiles


def between_centroids(observed: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Counts tell how far apart two blocks' beads are, which is farther than their centroids."""
    observed, spread = observed.copy(), np.r_[spread, 0]
    observed["square"] -= spread[observed["first"]] + spread[observed["second"]]
    return observed


def _merged(covariance: np.ndarray) -> np.ndarray:
    """From the covariance of nodes to that of their parents and then the splits."""
    for _ in range(2):
        one, other = covariance[:-1:2], covariance[1::2]
        alone = covariance[2 * len(other) :]
        covariance = np.vstack([(one + other) / 2, alone, (other - one) / 2]).T
    return covariance


def _conditional(covariance: np.ndarray, given: int) -> tuple[np.ndarray, np.ndarray]:
    """The rest = mean @ the first `given` + noise @ standard normal numbers."""
    factor = np.linalg.cholesky(covariance)
    mean = solve_triangular(factor[:given, :given], factor[given:, :given].T, trans="T", lower=True)
    return mean.T, factor[given:, given:]


def _stitched(fitted: list[tuple[Window, np.ndarray]], nodes: np.ndarray) -> np.ndarray:
    """One covariance of these nodes: each window's own, given the earlier ones that it sees."""
    result = np.zeros((len(nodes), len(nodes)))
    for window, covariance in fitted:
        start, stop = nodes.searchsorted([window.start, window.stop])
        if start < stop:
            given = np.flatnonzero(np.isin(nodes[:start], window.parents))
            rows = window.parents.searchsorted(np.r_[nodes[given], nodes[start:stop]])
            mean, noise = _conditional(covariance[np.ix_(rows, rows)], len(given))
            result[start:stop, :start] = mean @ result[given, :start]
            result[:start, start:stop] = result[start:stop, :start].T
            result[start:stop, start:stop] = mean @ result[given, start:stop] + noise @ noise.T
    return result


class Chromosome(NamedTuple):
    prior: np.ndarray  # of its blocks, as from `Level.known_of`
    observed: np.ndarray
    spread: np.ndarray
    levels: list[list[Tile]]  # from the beads up

    def flattened(self) -> dict[str, Any]:
        """As a checkpoint holds it."""
        tiles = [tile for level in self.levels for tile in level]
        parts = {f"{i}.{name}": v for i, t in enumerate(tiles) for name, v in t._asdict().items()}
        return self._asdict() | parts | {"levels": list(map(len, self.levels))}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Chromosome":
        levels = [
            [Tile(*(saved[f"{i}.{name}"] for name in Tile._fields)) for i in range(*ends)]
            for ends in pairwise(np.cumsum([0, *saved["levels"]]))
        ]
        return cls(saved["prior"], saved["observed"], saved["spread"], levels)


def learn(targets: Targets, chrom: int, penalty: float, hold_out: bool) -> Chromosome:
    level, levels = Level.of_beads(targets, chrom), []
    while level.index < targets.top(chrom):
        level, tiles = level.learn(penalty, hold_out)
        levels.append(tiles)
    return Chromosome(*level.known_of(np.arange(len(level.spread))), level.spread, levels)


def refine(levels: list[list[Tile]], blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An exact draw of the beads given the blocks, both as (node, anything x axis)."""
    xyz = blocks
    for tiles in reversed(levels):
        splits, done = np.zeros_like(xyz), 0
        for parents, known, weights in tiles:
            noise = rng.standard_normal((len(weights), xyz.shape[1]), np.float32)
            splits[done : done + len(weights)] = weights @ np.vstack(
                [xyz[parents], splits[known], noise]
            )
            done += len(weights)
        children = np.stack([xyz - splits, xyz + splits], axis=1).reshape(-1, xyz.shape[1])
        xyz = children[: len(xyz) + done]
    return xyz
