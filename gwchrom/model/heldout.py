"""How well an ensemble's mean contacts predict the pairs that it was not shown."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from gwchrom.model import _kernels
from gwchrom.model.genome import FAR, STRATA, TRANS, Model

FEWEST_PAIRS = 30  # a stratum with fewer held-out pairs cannot choose a weight
_DISPERSIONS = np.geomspace(0.25, 256, 21)


def contacts(model: Model, xyz: np.ndarray) -> np.ndarray:
    """One structure's contacts, per unit of exposure, at the held-out pairs."""
    return _kernels.contacts(xyz, *model.held_out_ends, model.alpha)


@dataclass(frozen=True)
class Score:
    """Per held-out pair, in nats, against a prediction from separation alone."""

    gain: float
    error: float  # of the gain
    dispersion: float  # of the counts about the ensemble's mean
    correlation: float = 0


def _log_likelihood(count: np.ndarray, mean: np.ndarray, k: float) -> np.ndarray:
    """Negative binomial, without log(count!)."""
    return (
        gammaln(count + k) - gammaln(k) + count * np.log(mean / (mean + k)) - k * np.log1p(mean / k)
    )


def _best_dispersion(count: np.ndarray, mean: np.ndarray) -> float:
    few = slice(None, None, max(1, len(count) // 2000))
    fits = [_log_likelihood(count[few], mean[few], k).sum() for k in _DISPERSIONS]
    return float(_DISPERSIONS[np.argmax(fits)])


def score(model: Model, chain_means: np.ndarray) -> list[Score | None]:
    """Per stratum, from each chain's mean `contacts`; None where too few pairs are held out."""
    scores: list[Score | None] = []
    for stratum in range(len(STRATA)):
        chosen = model.stratum[model.held_out] == stratum
        enough = chosen.sum() >= FEWEST_PAIRS
        scores.append(
            _score(model, model.held_out[chosen], chain_means[:, chosen]) if enough else None
        )
    return scores


def _score(model: Model, pairs: np.ndarray, chain_means: np.ndarray) -> Score:
    count = model.count[pairs].astype(float)
    ring = np.unique(np.round(2 * np.log2(model.separation[pairs] + 0.1)), return_inverse=True)[1]

    def levelled(mean: np.ndarray) -> np.ndarray:
        # Every prediction is given the mean decay, so that only its pattern is judged.
        return mean * ((np.bincount(ring, count) + 0.5) / np.bincount(ring, mean))[ring]

    baseline = levelled(model.baseline[pairs].astype(float))
    reference = _log_likelihood(count, baseline, _best_dispersion(count, baseline))
    predictions = chain_means * model.exposure[pairs].astype(float)
    pooled, chains = levelled(predictions.mean(axis=0)), len(predictions)
    dispersion = _best_dispersion(count, pooled)
    gains = _log_likelihood(count, pooled, dispersion) - reference
    if chains > 1:
        # Short runs give noisy means, most of all at low weights. The jackknife removes that cost.
        others = (levelled(predictions.sum(axis=0) - own) for own in predictions)
        without = np.mean([_log_likelihood(count, mean, dispersion) for mean in others], axis=0)
        gains = chains * gains - (chains - 1) * (without - reference)
    r = np.corrcoef(np.log(pooled / baseline), np.log((count + 0.5) / (baseline + 0.5)))[0, 1]
    return Score(float(gains.mean()), float(gains.std() / np.sqrt(len(gains))), dispersion, r)


def excess(model: Model, mean: np.ndarray) -> dict[str, tuple[float, float]]:
    """For near, far and trans pairs: log(predicted / observed), and their mean log separation."""
    pairs = model.held_out
    separation, stratum = np.maximum(model.separation[pairs], 1), model.stratum[pairs]
    predicted = mean * model.exposure[pairs] / np.where(separation == 1, model.adjacent_excess, 1)
    predicted = np.where(stratum == TRANS, mean * model.exposure[pairs], predicted)
    result = {}
    for name, chosen in (
        ("near", stratum < FAR),
        ("far", stratum == FAR),
        ("trans", stratum == TRANS),
    ):
        if chosen.sum() >= FEWEST_PAIRS:
            # The baseline has the map's own totals, without the noise of a tenth of its pairs.
            observed = model.baseline[pairs][chosen].astype(float)
            share = 1 / separation[chosen] if name == "near" else np.ones(chosen.sum())
            result[name] = (
                float(np.log(predicted[chosen] @ share / (observed @ share))),
                float(np.average(np.log(separation[chosen]), weights=observed * share)),
            )
    return result
