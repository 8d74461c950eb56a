"""How well an ensemble predicts the pairs that it was not shown."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from gwchrom.model.genome import FAR, STRATA, TRANS, Model

FEWEST_PAIRS = 30  # a stratum with fewer held-out pairs cannot choose a weight
# Beads of different chromosomes come close more often than their blocks' moments say.
_CHANCE_ENCOUNTERS = 1.15
_MOST_BLUR = 0.3  # of a prediction's variance; beyond it, the correction is mostly noise
_DISPERSIONS = np.geomspace(0.25, 256, 31)


def log_distances(model: Model, xyz: np.ndarray) -> np.ndarray:
    """One structure's log sqrt(d² + core²) at the held-out pairs.

    For several copies, it is the one distance that would give their mean contact.
    """
    first, second, core2, place = model.held_out_ends
    apart = xyz.take(first, axis=1) - xyz.take(second, axis=1)
    logs = np.log(np.einsum("ap,ap->p", apart, apart) + core2) / 2
    if not model.repeats.size:
        return logs
    contact = np.bincount(place, np.exp(-model.alpha * logs)) / model.ways[model.held_out]
    return np.log(contact, dtype=np.float32) / -model.alpha


def _mean_power(moments: np.ndarray, exponent: float) -> np.ndarray:
    """The ensemble's mean of distance^-exponent, from the first two moments of `log_distances`.

    A plain mean rests on rare close encounters, and takes many times more draws to know as well.
    """
    mean, square = moments.astype(float)
    return np.exp(-exponent * mean + exponent**2 * (square - mean**2) / 2)


@dataclass(frozen=True)
class Score:
    pairs: int
    correlation: float  # of log observed with log predicted, beyond what separation explains
    error: float  # its standard error
    dispersion: float  # of the counts about the ensemble's mean contacts


def score(model: Model, moments: np.ndarray) -> list[Score | None]:
    """Per stratum, from the moments of each (chain, half); None where too few are held out."""
    strata = model.stratum[model.held_out]
    return [
        _score(model, model.held_out[chosen], moments[..., chosen])
        if chosen.sum() >= FEWEST_PAIRS
        else None
        for chosen in strata == np.arange(len(STRATA))[:, None]
    ]


def _score(model: Model, pairs: np.ndarray, by_half: np.ndarray) -> Score:
    count, baseline = model.count[pairs].astype(float), model.baseline[pairs].astype(float)
    # Pairs of about the same separation form a ring, whose mean level is not judged.
    ring = np.unique(np.round(4 * np.log2(model.separation[pairs] + 0.1)), return_inverse=True)[1]

    def pattern(logs: np.ndarray) -> np.ndarray:
        return logs - (np.bincount(ring, logs) / np.bincount(ring))[ring]

    def prediction(moments: np.ndarray) -> np.ndarray:
        return pattern(
            np.log(_mean_power(moments, 1) ** model.alpha * model.exposure[pairs] / baseline)
        )

    moments = by_half.mean(axis=(0, 1))
    observed, predicted = pattern(np.log((count + 1) / (baseline + 1))), prediction(moments)
    # A few sweeps blur a loose ensemble's mean the most, which would favour high weights. A
    # chain's two halves tell how much that is. What more sweeps would not remove still counts.
    gaps = np.array([prediction(early) - prediction(late) for early, late in by_half])
    blur = (gaps**2).sum() / (2 * len(by_half)) ** 2
    signal = max(predicted @ predicted - blur, (1 - _MOST_BLUR) * (predicted @ predicted))
    scale = np.sqrt((observed @ observed) * signal)
    correlation = float(np.clip(observed @ predicted / scale, -1, 1)) if scale else 0.0
    mean = _mean_power(moments, model.alpha) * model.exposure[pairs].astype(float)
    mean *= ((np.bincount(ring, count) + 0.5) / np.bincount(ring, mean))[ring]
    error = (1 - correlation**2) / np.sqrt(len(pairs))
    return Score(len(pairs), correlation, float(error), _dispersion(count, mean))


def _dispersion(count: np.ndarray, mean: np.ndarray) -> float:
    """The negative binomial's most likely k, from at most a few thousand pairs."""
    few = slice(None, None, max(1, len(count) // 2000))
    c, mean, k = count[few], mean[few], _DISPERSIONS[:, None]
    fit = gammaln(c + k) - gammaln(k) + c * np.log(mean / (mean + k)) - k * np.log1p(mean / k)
    return float(_DISPERSIONS[fit.sum(axis=1).argmax()])


def excess(model: Model, moments: np.ndarray) -> dict[str, tuple[float, float]]:
    """For near, far and trans pairs: log(predicted / observed), and their mean log separation."""
    pairs = model.held_out
    stratum, log_separation = model.stratum[pairs], np.log(np.maximum(model.separation[pairs], 1))
    predicted = _mean_power(moments, model.alpha) * model.exposure[pairs]
    observed = model.count[pairs].astype(float)
    predicted[stratum == TRANS] *= _CHANCE_ENCOUNTERS
    groups = {"near": stratum < FAR, "far": stratum == FAR, "trans": stratum == TRANS}
    return {
        name: (
            float(np.log(predicted[chosen].sum() / observed[chosen].sum())),
            float(np.average(log_separation[chosen], weights=observed[chosen])),
        )
        for name, chosen in groups.items()
        if min(chosen.sum(), observed[chosen].sum()) >= FEWEST_PAIRS
    }
