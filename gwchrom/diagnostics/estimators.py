"""R-hat and ESS of many distances at once. The values are ArviZ's, about ten times as fast."""

from functools import lru_cache

import numpy as np

from gwchrom.diagnostics import _kernels

MEASURES = ("rhat", "ess_bulk", "ess_tail", "spread")
# Below this, a distance varies only by float32 rounding, which would pass for perfect mixing.
CONSTANT_SPREAD = 1e-4
_BATCH_VALUES = 65_536  # keeps a batch in the CPU's cache
_DIRECT_LAGS = 64  # beyond this, an FFT is cheaper than summing lag by lag


def convergence(distances: np.ndarray, *, tail: bool = True) -> dict[str, np.ndarray]:
    """Rank-normalised split R-hat, bulk and tail ESS, and SD / mean, of (scalar, chain, draw).

    Values must not be negative. A scalar that is constant or not finite, or has fewer than four
    draws, gets an infinite R-hat and an ESS of 0. With `tail=False`, tail ESS is NaN.
    """
    distances = np.ascontiguousarray(distances, np.float32)
    scalars, chains, draws = distances.shape
    result = {
        "rhat": np.full(scalars, np.inf),
        "ess_bulk": np.zeros(scalars),
        "ess_tail": np.full(scalars, 0.0 if tail else np.nan),
        "spread": np.full(scalars, np.nan),
    }
    if draws < 4:
        return result
    step = max(1, _BATCH_VALUES // (chains * draws))
    scratch = np.empty((4 if tail else 2) * step * chains * draws)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for start in range(0, scalars, step):
            batch = distances[start : start + step].reshape(-1, chains * draws)
            spread = batch.std(axis=1) / batch.mean(axis=1)
            result["spread"][start : start + step] = spread
            usable = np.flatnonzero(spread > CONSTANT_SPREAD)
            series = _series(batch[usable], chains, 4 if tail else 2, scratch)
            for name, values in _measures(series).items():
                result[name][start + usable] = values
    return result


@lru_cache(maxsize=1)
def _ranking(chains: int, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's place in the split chains, and the normal score of every half rank."""
    from scipy.special import ndtri

    half = draws // 2
    size = chains * 2 * half
    places = np.full((chains, draws), size, np.uint32)
    places[:, :half], places[:, -half:] = np.arange(size).reshape(2, chains, half)
    ranks = np.arange(2 * size - 1) / 2 + 1
    return places.ravel(), ndtri((ranks - 3 / 8) / (size + 1 / 4))


def _series(batch: np.ndarray, chains: int, count: int, scratch: np.ndarray) -> np.ndarray:
    """Transforms of the split chains, as (series, scalar, half chain, draw)."""
    draws = batch.shape[1] // chains
    places, table = _ranking(chains, draws)
    # Non-negative floats sort as their bits do, and one sort of (value, place) beats an argsort.
    words = np.empty((*batch.shape, 2), np.uint32)
    words[..., 0], words[..., 1] = places, batch.view(np.uint32)
    keys = words.view(np.uint64)[..., 0]
    keys.sort(axis=1)
    shape = (count, len(batch), 2 * chains, draws // 2)
    series = scratch[: np.prod(shape)].reshape(shape)
    _kernels.rank_series(keys, table, series.reshape(*shape[:2], shape[2] * shape[3]))
    return series


def _measures(series: np.ndarray) -> dict[str, np.ndarray]:
    draws = series.shape[3]
    within, between = np.empty((2, *series.shape[:2]))
    for moments in zip(series, within, between, strict=True):
        _kernels.centre(*moments)
    rhat = np.sqrt(between[:2] / within[:2] + (draws - 1) / draws)
    ess = [_ess(series[k], within[k], between[k]) for k in (0, *range(2, len(series)))]
    tail = {"ess_tail": np.minimum(ess[1], ess[2])} if len(ess) > 1 else {}
    return {"rhat": np.fmax(rhat[0], rhat[1]), "ess_bulk": ess[0], **tail}


def _ess(series: np.ndarray, within: np.ndarray, between: np.ndarray) -> np.ndarray:
    scalars, _, draws = series.shape
    ess = np.empty(scalars)
    _kernels.geyer_ess(series, within, between, np.empty((scalars, 0)), _DIRECT_LAGS, ess)
    slow = np.flatnonzero(ess < 0)
    if slow.size:
        length = 1 << (2 * draws - 1).bit_length()
        spectrum = np.fft.rfft(series[slow], length)
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
        known, again = np.fft.irfft(power, length) / draws, np.empty(slow.size)
        _kernels.geyer_ess(series[slow], within[slow], between[slow], known, draws, again)
        ess[slow] = again
    return ess
