"""Inner loops of R-hat and ESS, after Vehtari et al. (2021), Bayesian Analysis 16:667."""

import numpy as np

from gwchrom._jit import kernel


@kernel
def ranked_distances(
    xyz: np.ndarray, ends: np.ndarray, counts: np.ndarray, ranks: np.ndarray, out: np.ndarray
) -> None:
    """Fill out[k, draw] with the ranks[k]-th shortest distance, from 0, of the k-th group of pairs.

    xyz is (bead, draw, axis), and `counts` cuts the pairs of ends[side, pair] into groups.
    """
    draws, pair = xyz.shape[1], 0
    ordered = np.empty((counts.max(), draws), np.float32)
    for k in range(counts.size):
        for filled in range(counts[k]):
            a, b, new = xyz[ends[0, pair]], xyz[ends[1, pair]], ordered[filled]
            pair += 1
            for t in range(draws):
                x, y, z = a[t, 0] - b[t, 0], a[t, 1] - b[t, 1], a[t, 2] - b[t, 2]
                new[t] = x * x + y * y + z * z
            for earlier in range(filled):
                old = ordered[earlier]
                for t in range(draws):
                    old[t], new[t] = min(old[t], new[t]), max(old[t], new[t])
        for t in range(draws):
            out[k, t] = np.sqrt(ordered[ranks[k], t])


@kernel
def _assign_scores(
    values: np.ndarray, places: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """Give sorted values their normal scores. Ties share their mean rank, so ranks go in halves."""
    size, ties = out.size, 0
    for i in range(size):
        out[places[i]] = table[2 * i]
    later = values[1:size]
    for i in range(size - 1):
        ties += later[i] == values[i]
    low = 0
    while ties:
        while values[low + 1] != values[low]:
            low += 1
        high = low + 1
        while high + 1 < size and values[high + 1] == values[low]:
            high += 1
        for i in range(low, high + 1):
            out[places[i]] = table[low + high]
        ties -= high - low
        low = high + 1


@kernel
def _fold(
    values: np.ndarray, places: np.ndarray, folded: np.ndarray, folded_places: np.ndarray
) -> None:
    """Sort by distance from the median. Each half is in order already, so this is a merge."""
    half = folded.size // 2
    median = 0.5 * (values[half - 1] + values[half])
    gaps = np.abs(values[: 2 * half] - median).view(np.int64)  # integers compare sooner
    # Merging from both ends at once overlaps two chains of dependent loads, and after `half`
    # steps neither has left its halves. Unsigned indices skip the check for negative ones.
    one = np.uint64(1)
    down, up, left, right = (
        np.uint64(half - 1),
        np.uint64(half),
        np.uint64(0),
        np.uint64(2 * half - 1),
    )
    folded_bits = folded.view(np.int64)
    for i in range(half):
        inner = np.uint64(gaps[down] < gaps[up])
        source = up + inner * (down - up)
        folded_bits[i], folded_places[i] = gaps[source], places[source]
        down, up = down - inner, up + one - inner

        outer = np.uint64(gaps[left] >= gaps[right])
        source, last = right + outer * (left - right), np.uint64(2 * half - 1 - i)
        folded_bits[last], folded_places[last] = gaps[source], places[source]
        left, right = left + outer, right + outer - one


@kernel
def rank_series(keys: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Fill out[series, scalar]: normal scores, folded scores and, if out has room, both tails.

    keys[scalar] is sorted, with a float32 value in each high word and its place in the low word.
    A place beyond the end of `out` marks a middle draw, which splitting the chains drops.
    """
    size, total = out.shape[2], keys.shape[1]
    values, places = np.empty(total), np.empty(total, np.uint32)
    folded, folded_places = np.empty(size), np.empty(size, np.uint32)
    for k in range(keys.shape[0]):
        floats, words = keys[k].view(np.float32), keys[k].view(np.uint32)
        kept = np.uint64(0)
        for i in range(total):
            values[kept], places[kept] = floats[2 * i + 1], words[2 * i]
            kept += np.uint64(words[2 * i] < size)
        _assign_scores(values, places, table, out[0, k])
        _fold(values, places, folded, folded_places)
        _assign_scores(folded, folded_places, table, out[1, k])

        for tail in range(out.shape[0] - 2):
            limit = floats[2 * int((0.05, 0.95)[tail] * (total - 1)) + 1]
            for i in range(size):
                out[2 + tail, k, places[i]] = values[i] <= limit


@kernel
def centre(series: np.ndarray, within: np.ndarray, between: np.ndarray) -> None:
    """Subtract each chain's mean from series[scalar, chain, draw], and give the two variances."""
    scalars, chains, draws = series.shape
    means = np.empty(chains)
    for k in range(scalars):
        squares = 0.0
        for c in range(chains):
            row, total = series[k, c], 0.0
            for t in range(draws):
                total += row[t]
            mean = total / draws
            for t in range(draws):
                row[t] -= mean
                squares += row[t] * row[t]
            means[c] = mean
        within[k] = squares / (chains * (draws - 1))
        between[k] = means.var() * chains / (chains - 1)


@kernel
def _autocovariance(series: np.ndarray, known: np.ndarray, lag: int) -> float:
    if known.size:
        return known[lag]
    total = 0.0
    for c in range(series.shape[0]):
        early, late = series[c, : series.shape[1] - lag], series[c, lag:]
        for t in range(early.size):
            total += early[t] * late[t]
    return total / series.size


@kernel
def geyer_ess(
    series: np.ndarray,
    within: np.ndarray,
    between: np.ndarray,
    known: np.ndarray,
    max_lag: int,
    out: np.ndarray,
) -> None:
    """ESS of centred series by Geyer's initial monotone sequence; -1 if it runs past `max_lag`.

    known[scalar] holds the autocovariances, or is empty to have each summed when it is needed.
    """
    scalars, chains, draws = series.shape
    size = chains * draws
    for k in range(scalars):
        variance = within[k] * (draws - 1) / draws + between[k]
        if variance == 0:
            out[k] = size
            continue
        even, odd = 1.0, 1 - (within[k] - _autocovariance(series[k], known[k], 1)) / variance
        total, smallest, lag = 0.0, np.inf, 1
        while lag < draws - 3 and even + odd > 0 and lag <= max_lag:
            smallest = min(smallest, even + odd)
            total += smallest
            even = 1 - (within[k] - _autocovariance(series[k], known[k], lag + 1)) / variance
            odd = 1 - (within[k] - _autocovariance(series[k], known[k], lag + 2)) / variance
            lag += 2
        last = even if even > 0 or even + odd >= 0 else 0.0
        tau = max(2 * total + last - 1, 1 / np.log10(size))
        out[k] = -1.0 if lag > max_lag else size / tau
