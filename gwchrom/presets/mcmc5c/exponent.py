"""The choice of alpha: fit a structure without some pairs, and see how well it predicts them."""

from dataclasses import replace

import numpy as np

from gwchrom.errors import InputError
from gwchrom.presets.mcmc5c import search
from gwchrom.presets.mcmc5c.model import PairModel

ALPHAS = (1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0)
_LEAVE_ONE_OUT = 400  # measured pairs, at most: the size of the paper's tables
_FOLDS, _HOPS, _MOST_BEADS = 10, 30, 600
TASKS = _FOLDS  # per alpha


def folds(model: PairModel) -> list[np.ndarray]:
    """The (2, pair) beads of each fold. They are the same at every seed, as is the choice."""
    pairs = np.random.default_rng(0).permutation(np.argwhere(np.triu(model.gain) > 0)).T
    count = pairs.shape[1]
    return np.array_split(pairs, count if count <= _LEAVE_ONE_OUT else _FOLDS, axis=1)


def errors(model: PairModel, alpha: float, task: int) -> np.ndarray:
    """For this task's folds, each pair's squared error and its log score, as (2, pair)."""
    found, wall = [np.empty((2, 0))], model.wall(alpha)
    for index, (i, j) in list(enumerate(folds(model)))[task::TASKS]:
        gain = model.gain.copy()
        gain[i, j] = gain[j, i] = 0
        terms = replace(model, gain=gain).terms(alpha, wall)
        shape = search.deepest_minima(terms, _HOPS, np.random.default_rng(index))[0][0]
        mean = model.gain[i, j] * np.linalg.norm(shape[i] - shape[j], axis=1) ** -alpha
        square, variance = (
            (mean - model.observed[i, j]) ** 2,
            model.floor[i, j] + model.slope * mean,
        )
        found.append(np.array([square, -(square / variance + np.log(2 * np.pi * variance)) / 2]))
    return np.hstack(found)


def curve(parts: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The table of the results of `errors`, which are in order of alpha, then task."""
    values = np.hstack(parts).reshape(2, len(ALPHAS), -1)
    mean, error = values.mean(axis=2), values.std(axis=2) / np.sqrt(values.shape[2])
    return {
        "alpha": np.array(ALPHAS),
        "mse": mean[0],
        "mse_error": error[0],
        "log_score": mean[1],
        "log_score_error": error[1],
    }


def check_size(model: PairModel) -> None:
    if model.beads > _MOST_BEADS:
        raise InputError(
            f"--alpha auto takes at most {_MOST_BEADS} beads, not {model.beads:,}. "
            "Give a number, or choose alpha on a --region."
        )
