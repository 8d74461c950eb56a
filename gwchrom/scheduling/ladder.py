"""Choosing the likelihood weights: double them, and watch how well held-out pairs are predicted.

Mixing plays no part in the choice, since random walks mix perfectly and fit nothing.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from gwchrom.model.genome import ADJACENT, FAR, NEAR, STRATA, TRANS, Model
from gwchrom.model.heldout import Score

# One rung: per stratum, the tried `Weights.dispersion` and its `Score` as a dict, or None.
Rung = dict[str, list[Any]]

# Strata that `auto` moves together. Chosen apart, near pairs gain a little at far pairs' expense.
GROUPS = {"cis": (ADJACENT, NEAR, FAR), "trans": (TRANS,)}
_LOWEST_CIS = (0.15, 0.06, 0.06)  # adjacent pairs are few, and hold the chain together
_LOWEST_TRANS = 2.0  # summed over one block's partners
_BLIND_RUNG = 2  # for a map too small to hold out enough pairs
_BLIND_DISPERSION = 10.0
_TOLERANCE = 0.016  # a correlation this much below the best, relatively, is not clearly worse
_FEWEST_RUNGS, _MOST_RUNGS = 3, 14
_NEAR_ONE = 1.3  # a weight within this factor of 1 is the top of the ladder


def lowest(model: Model) -> np.ndarray:
    """The first rung. Copies share each count, so it binds them as it would bind a lone copy."""
    blocks = np.array(list(map(len, model.layout.blocks)))
    mapped = blocks[model.copy == 0].sum()
    return np.array([*_LOWEST_CIS, _LOWEST_TRANS / mapped]) * blocks.sum() / mapped


def rung(tried: tuple[float, ...], scores: list[Score | None]) -> Rung:
    return {"tried": list(tried), "scores": [score and asdict(score) for score in scores]}


def dispersions(rungs: list[Rung]) -> np.ndarray:
    """Per stratum, the counts' own dispersion: that about the ensemble that explains them best."""
    found = np.array([[s["dispersion"] if s else 0 for s in r["scores"]] for r in rungs]).max(0)
    return np.where(found > 0, found, found.max() or _BLIND_DISPERSION)


def climb(model: Model, rungs: list[Rung], weight: float | str) -> tuple[np.ndarray, bool]:
    """The next `Weights.dispersion` to try, and whether it is the choice."""
    tried, top = np.array(rungs[-1]["tried"]), dispersions(rungs)
    higher = np.minimum(2 * tried, top)
    at_top = (tried * _NEAR_ONE >= top) | (len(rungs) == _MOST_RUNGS)
    if weight != "auto":
        # The climb anneals the chains, and the dispersion shows only near a weight of 1.
        done = bool(at_top[np.unique(model.stratum[model.exposure > 0])].all())
        return float(weight) * top if done else higher, done
    done = True
    for group, members in GROUPS.items():
        strata = list(members)
        levels, correlations, errors = curve(rungs, strata)
        if not len(levels):
            higher[strata] = lowest(model)[strata] * 2**_BLIND_RUNG
            continue
        rising = len(levels) < _FEWEST_RUNGS or _has_risen(correlations, errors)
        has_stopped = len(levels) < len(rungs) or at_top[strata[-1]]
        if rising and not has_stopped:
            done = False
            continue
        level = _lowest_good(levels, correlations, errors, _tolerance(model, group))
        higher[strata] = np.minimum(lowest(model) * level / lowest(model)[strata[-1]], top)[strata]
    return higher, done


def _tolerance(model: Model, group: str) -> float:
    """Trans pairs share the places of a few chromosomes, and so tell less than their number says.

    Near the flat top of so noisy a curve, seeds would choose unlike weights.
    """
    chromosomes = model.kind.max() + 1
    return _TOLERANCE if group == "cis" else float(np.clip(0.24 / chromosomes**0.5, 0.05, 0.1))


def _lowest_good(
    levels: np.ndarray, correlations: np.ndarray, errors: np.ndarray, tolerance: float
) -> float:
    """On a smooth curve through the rungs, so that a near tie does not set two seeds far apart."""

    def first_good(values: np.ndarray) -> int:
        best = max(values.max(), correlations.max())
        return int((values >= best - max(tolerance * best, errors[correlations.argmax()])).argmax())

    if not (first := first_good(correlations)):
        return float(levels[0])
    start = max(min(first - 1, len(levels) - 3), 0)
    logs, near = np.log(levels[start : first + 3]), correlations[start : first + 3]
    fine = np.interp(np.arange(0, len(logs) - 0.99, 1 / 64), range(len(logs)), logs)
    smooth = np.polynomial.Polynomial.fit(logs, near, len(logs) - 1)(fine)
    return float(np.exp(fine[first_good(smooth)]))


def _has_risen(correlations: np.ndarray, errors: np.ndarray) -> bool:
    """Whether the last rung is better than all before it, by enough to try another."""
    gain = correlations[-1] - correlations[:-1].max()
    return bool(gain > max(_TOLERANCE * correlations[-1], errors[-1]))


def curve(rungs: list[Rung], strata: list[int]) -> np.ndarray:
    """Rows of the tried level, the correlation and its error, pooled over strata, while it rose."""
    points: list[tuple[float, float, float]] = []
    for step in rungs:
        level, scores = step["tried"][strata[-1]], [step["scores"][s] for s in strata]
        if points and level <= points[-1][0]:
            break
        if any(scores):
            pairs, correlation, error = np.array(
                [(s["pairs"], s["correlation"], s["error"]) for s in scores if s]
            ).T
            share = pairs / pairs.sum()
            points.append((level, share @ correlation, float(np.linalg.norm(share * error))))
    return np.reshape(points, (-1, 3)).T


def curve_table(rungs: list[Rung], chosen: tuple[float, ...]) -> dict[str, np.ndarray]:
    """The held-out curves, for the store. A group's weight is that of its farthest stratum."""
    top = dispersions(rungs)
    curves = [curve(rungs, list(strata)) for strata in GROUPS.values()]
    lengths, last = [len(levels) for levels, _, _ in curves], [s[-1] for s in GROUPS.values()]
    levels, correlation, error = np.hstack(curves)
    return {
        "pairs": np.repeat(np.array(list(GROUPS), object), lengths),
        "weight": levels / np.repeat(top[last], lengths),
        "correlation": correlation,
        "error": error,
        "chosen_weight": np.repeat((np.array(chosen) / top)[last], lengths),
    }


def summary(model: Model, rungs: list[Rung], chosen: tuple[float, ...]) -> dict[str, Any]:
    """For each stratum that has counts: its weight and its dispersion."""
    top = dispersions(rungs)
    return {
        STRATA[stratum]: {"weight": chosen[stratum] / top[stratum], "dispersion": top[stratum]}
        for stratum in np.unique(model.stratum[model.exposure > 0])
    }
