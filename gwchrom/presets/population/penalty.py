"""Choosing the penalty: lower it until held-out pairs are predicted no better."""

from typing import NamedTuple

import numpy as np

from gwchrom.model.heldout import FEWEST_PAIRS
from gwchrom.presets.population.levels import Level
from gwchrom.presets.population.network import Network
from gwchrom.presets.population.targets import Targets

GROUPS = ("cis", "trans")
RUNGS = (300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_BLIND = 100.0  # for a map too small to hold out enough pairs
_LEAST_GAIN = 0.002  # in correlation
_ENOUGH_PAIRS, _MOST_WINDOWS = 100_000, 24


class Point(NamedTuple):
    group: int
    penalty: float
    correlation: float
    error: float


class Trial(NamedTuple):
    shapes: np.ndarray
    sums: np.ndarray  # per group: pairs, then observed², predicted² and observed x predicted


def sample_windows(targets: Targets) -> list[tuple[int, int]]:
    """(chromosome, window) of some windows of beads, spread evenly through the genome."""
    every = [
        (chrom, index)
        for chrom in targets.chromosomes
        for index in range(len(Level.of_beads(targets, chrom).windows()))
    ]
    pairs = sum(len(targets.own(chrom, 0)) for chrom in targets.chromosomes)
    count = min(-(-_ENOUGH_PAIRS * len(every) // max(pairs, 1)), _MOST_WINDOWS, len(every))
    return [every[(2 * index + 1) * len(every) // (2 * count)] for index in range(count)]


def window_network(targets: Targets, chrom: int, window: int) -> Network:
    level = Level.of_beads(targets, chrom)
    return level.network(level.windows()[window])


def trial(network: Network, penalty: float, previous: Trial | None) -> Trial:
    """Held-out pairs are judged in units of their errors, beyond what the prior says of them."""
    fit = network.fit(penalty, previous.shapes if previous else None, hold_out=True)
    held = network.observed["held_out"]
    rows, prior = network.observed[held], network.prior_squares[held]
    seen, predicted = ((s - prior) / rows["error"] for s in (rows["square"], fit.squares[held]))
    terms = (None, seen**2, predicted**2, seen * predicted)
    sums = [np.bincount(rows["group"], term, len(GROUPS)) for term in terms]
    return Trial(fit.shapes, np.transpose(sums))


def points_of(penalty: float, trials: list[Trial]) -> list[Point]:
    points = []
    for group, (pairs, seen, predicted, product) in enumerate(np.sum([t.sums for t in trials], 0)):
        if pairs >= FEWEST_PAIRS:
            correlation = float(product / np.sqrt(seen * predicted)) if product else 0.0
            points.append(Point(group, penalty, correlation, (1 - correlation**2) / pairs**0.5))
    return points


def best(points: list[Point]) -> float:
    """The last penalty that raised the mean of the groups' correlations."""
    chosen, so_far = _BLIND, -np.inf
    for rung in RUNGS:
        correlations = [point.correlation for point in points if point.penalty == rung]
        if not correlations or np.mean(correlations) < so_far + _LEAST_GAIN:
            break
        chosen, so_far = rung, float(np.mean(correlations))
    return chosen


def curve_table(points: list[Point], chosen: float) -> dict[str, np.ndarray]:
    group, penalty, correlation, error = np.reshape(sorted(points, key=lambda p: p[0]), (-1, 4)).T
    return {
        "pairs": np.array(GROUPS, object)[group.astype(int)],
        "penalty": penalty,
        "correlation": correlation,
        "error": error,
        "chosen_penalty": np.full(len(group), chosen),
    }
