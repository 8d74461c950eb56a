"""What the contact map says without any model of structure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gwchrom.analysis.ensemble import Ensemble
from gwchrom.contacts import Contacts
from gwchrom.contacts.table import Pixels
from gwchrom.store.copies import spread_out
from gwchrom.validation.loci import middles

_POOLED = 4  # a wide locus pools up to this many bins on each side of its middle
_PRIOR_COUNT = 0.5  # gives a pair without contacts a finite distance


def contact_frequency(
    ensemble: Ensemble, contacts: Contacts, loci: pd.DataFrame, pairs: pd.DataFrame
) -> np.ndarray:
    """The balanced contact of each pair of loci; NaN if the map does not measure it."""
    low, size = _windows(ensemble, loci)
    first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
    pair, place = spread_out(size[first] * size[second])
    beads = np.array([low[first][pair], low[second][pair]]) + np.divmod(place, size[second][pair])
    one, other = np.sort(ensemble.beads["bin_id"].to_numpy()[beads], axis=0)
    if contacts.tested:
        measured = _looked_up(contacts.tested(), one, other)
    else:
        apart, cis = other - one, np.equal(*ensemble.owner[beads])
        in_band = (apart >= contacts.ignore_diags) & (apart <= (contacts.max_separation or np.inf))
        measured = np.where(cis, in_band, contacts.has_trans)
    bias = contacts.bins["bias"].to_numpy()
    exposure = np.bincount(pair, measured * bias[one] * bias[other])
    count = np.bincount(pair, _looked_up(contacts.pixels(), one, other))
    return (count + _PRIOR_COUNT) / np.where(exposure > 0, exposure, np.nan)


def _windows(ensemble: Ensemble, loci: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first bead and the size of each locus's window: its own bead, and neighbours in it."""
    own, steps = loci["bead"].to_numpy()[:, None], np.arange(-_POOLED, _POOLED + 1)
    beads = np.clip(own + steps, 0, len(ensemble.beads) - 1)
    centres, strand = middles(ensemble.beads)[beads], ensemble.copies.strand
    inside = (centres >= loci[["start"]].to_numpy()) & (centres < loci[["end"]].to_numpy())
    inside = inside & (strand[beads] == strand[own]) & (beads == own + steps) | (steps == 0)
    return own[:, 0] + steps[inside.argmax(axis=1)], inside.sum(axis=1)


def _looked_up(pixels: Iterator[Pixels], one: np.ndarray, other: np.ndarray) -> np.ndarray:
    keys, back = np.unique(one << 32 | other, return_inverse=True)
    found = np.zeros(keys.size)
    for rows, columns, values in pixels:
        given = rows.astype(np.int64) << 32 | columns
        place = np.minimum(np.searchsorted(keys, given), keys.size - 1)
        wanted = keys[place] == given
        found[place[wanted]] = values[wanted]
    return found[back]


def trans_share(contacts: Contacts) -> np.ndarray:
    """For each input bin, the share of its counts that are with other chromosomes."""
    size, chrom = len(contacts.bins), pd.factorize(contacts.bins["chrom"])[0]
    trans, total = np.zeros((2, size))
    for one, other, count in contacts.pixels():
        between = count * (chrom[one] != chrom[other])
        for side in (one, other):
            trans += np.bincount(side, between, size)
            total += np.bincount(side, count, size)
    return trans / np.where(total > 0, total, 1)
