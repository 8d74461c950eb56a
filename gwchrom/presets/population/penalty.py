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
    sums: np.ndarray  # per group, of the products of 1, the weight, observed and predicted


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
    terms = np.c_[np.ones(len(rows)), 1 / rows["error"], seen, predicted]
    groups = (terms[rows["group"] == group] for group in range(len(GROUPS)))
    return Trial(fit.shapes, np.array([own.T @ own for own in groups]))


def points_of(penalty: float, trials: list[Trial]) -> list[Point]:
    points = []
    for group, sums in enumerate(np.sum([t.sums for t in trials], axis=0)):
        if (pairs := sums[0, 0]) >= FEWEST_PAIRS:
            centred = sums[2:, 2:] - np.outer(sums[1, 2:], sums[1, 2:]) / sums[1, 1]
            correlation = float(centred[0, 1] / (np.sqrt(np.abs(centred.diagonal().prod())) or 1))
            points.append(Point(group, penalty, correlation, (1 - correlation**2) / pairs**0.5))
    return points


def _scores(points: list[Point]) -> np.ndarray:
    """Per rung so far, the mean of the groups' correlations and its standard error."""
    rungs = np.array(points).reshape(len({point.penalty for point in points}), -1, 4)
    return np.array([rungs[..., 2].mean(1), np.linalg.norm(rungs[..., 3], axis=1) / len(rungs[0])])


def settled(points: list[Point]) -> bool:
    """Whether a lower penalty is not worth trying."""
    return not points or bool((np.diff(_scores(points)[0]) < _LEAST_GAIN).any())


def best(points: list[Point]) -> float:
    """The highest penalty that is not clearly worse than the best."""
    if not points:
        return _BLIND
    score, error = _scores(points)
    return RUNGS[np.argmax(score >= score.max() - max(error[score.argmax()], _LEAST_GAIN))]


def curve_table(points: list[Point], chosen: float) -> dict[str, np.ndarray]:
    group, penalty, correlation, error = np.reshape(sorted(points, key=lambda p: p[0]), (-1, 4)).T
    return {
        "pairs": np.array(GROUPS, object)[group.astype(int)],
        "penalty": penalty,
        "correlation": correlation,
        "error": error,
        "chosen_penalty": np.full(len(group), chosen),
    }
