"""How much a map knows: its depth in contacts, and the resolution which that supports."""

import numpy as np

from gwchrom.contacts.scan import Scan

CONTACTS_PER_BIN = 200  # off the diagonal, for the median bin
_ROW_PAIRS = 500
_FAR = 8  # nearer the diagonal, neighbouring rows differ by distance decay and not by noise
_LARGEST_COUNT = 1e6


def is_counts(found: Scan) -> bool:
    """Whole numbers are counts, unless many different ones share a factor: those were scaled."""
    return found.divisor is not None and (found.divisor == 1 or found.largest < 20 * found.divisor)


def contact_unit(found: Scan, modelled: np.ndarray) -> float:
    """The stored value that is as noisy as one contact. It scales with the map.

    Neighbouring rows have nearly the same profile, so in raw counts each column splits between
    them binomially, and Pearson's statistic is 1 a column at any depth. In a map multiplied by u
    it is u. Real differences between the rows add to it, which errs towards less depth.
    """
    candidates = np.flatnonzero(modelled[:-1] & modelled[1:])
    candidates = candidates[:: max(1, len(candidates) // _ROW_PAIRS)]
    far = min(_FAR, max(2, int(modelled.sum()) // 4))
    statistics, smallest = [], np.inf
    for first, rows in found.strips:
        smallest = min(smallest, float(rows.data.min(initial=np.inf)))
        for row in candidates[(candidates >= first) & (candidates < first + rows.shape[0] - 1)]:
            pair = rows[row - first : row - first + 2].toarray().astype(float)
            pair = pair[:, row + far :][:, modelled[row + far :]]
            pair = pair[:, pair.any(axis=0)]
            if pair.shape[1] >= 3 and pair.any(axis=1).all():
                expected = np.outer(pair.sum(axis=1), pair.sum(axis=0)) / pair.sum()
                statistics.append(((pair - expected) ** 2 / expected).sum() / (pair.shape[1] - 1))
    # A map too sparse to compare rows is made of single contacts.
    unit = float(np.median(statistics)) if statistics else smallest
    return max(unit, found.largest / _LARGEST_COUNT)  # a computed map may have no noise at all


def supported_resolution(
    found: Scan, *, stored: float, working: float, per_bin: float, choices: list[int], most: float
) -> int | None:
    """The finest choice at which the median bin has enough contacts; None if there is none.

    `per_bin` is that median at the `working` bin width, and `stored` is the width in the file.
    Widths over `most` leave too few bins to be of use.
    """
    separations = np.flatnonzero(found.cis_counts)

    def off_diagonal(width: float) -> float:
        # A pair s stored bins apart falls in two wider bins with this chance.
        apart = np.minimum(1, separations * stored / max(width, stored))
        return float(found.cis_counts[separations] @ apart) + found.trans

    for width in sorted(choices):
        expected = per_bin * width / working * off_diagonal(width) / off_diagonal(working)
        if expected >= CONTACTS_PER_BIN and width <= max(most, working):
            return width
    return None


def round_multiples(resolution: int | None, width: float) -> list[int]:
    """Round bin widths that a map can be coarsened to."""
    steps = [int(m * 10**power) for power in range(10) for m in (1, 2, 2.5, 5)]
    if resolution is None:
        return [step for step in steps if step > width]
    rounded = [step for step in steps if step % resolution == 0]
    return sorted({resolution, *(rounded or [resolution * step for step in steps])})
