"""Find contacts between chromosomes that look like a translocation or an assembly error."""

import numpy as np
import pandas as pd

from gwchrom.contacts.source import listing
from gwchrom.contacts.table import Contacts

_BLOCKS = 600
_MIN_COUNT = 30
_MIN_ENRICHMENT = 5
_MIN_LINKAGE = 0.15  # a fusion of one copy in four gives about a quarter
_COLUMNS = ["chrom1", "start1", "end1", "chrom2", "start2", "end2"]
_COLUMNS += ["count", "enrichment", "linkage"]


def find_rearrangements(contacts: Contacts) -> pd.DataFrame:
    """The strongest pair of blocks for each two chromosomes that seem joined, strongest first.

    `linkage` is the blocks' balanced contact relative to neighbouring blocks of one chromosome.
    `enrichment` is relative to what either block has with its best partner on a typical third
    chromosome. That clears clustered centromeres and telomeres, which touch every chromosome.
    """
    if not contacts.has_trans:
        return pd.DataFrame([], columns=_COLUMNS)
    bins = contacts.bins
    bias = bins["bias"].to_numpy()
    size = max(2, np.count_nonzero(bias) // _BLOCKS)
    members, chroms = [], []
    for number, span in enumerate(contacts.spans):
        rows = span.start + np.flatnonzero(bias[span.start : span.stop])
        members += np.array_split(rows, max(1, len(rows) // size))
        chroms += [number] * (len(members) - len(chroms))
    chrom = np.array(chroms)
    counts = _block_counts(contacts, members)
    exposure = np.array([bias[rows].sum() for rows in members])
    contact = counts / np.outer(exposure, exposure)

    trans = chrom[:, None] != chrom
    adjacent = np.diag(contact, 1)[~np.diag(trans, 1)]
    if not adjacent.any():
        return pd.DataFrame([], columns=_COLUMNS)
    linkage = contact * trans / np.median(adjacent[adjacent > 0])
    best = np.maximum.reduceat(linkage, np.flatnonzero(np.diff(chrom, prepend=-1)), axis=1)
    background = linkage[trans].mean()
    found: dict[tuple[int, int], list[object]] = {}
    first, second = np.nonzero(np.triu((linkage >= _MIN_LINKAGE) & (counts >= _MIN_COUNT)))
    for at in np.argsort(-linkage[first, second], kind="stable"):
        pair = [first[at], second[at]]
        key = chrom[pair[0]], chrom[pair[1]]
        if key in found:
            continue
        third = np.delete(best[pair], key, axis=1)
        usual = max(background, np.median(third, axis=1).max() if third.size else 0)
        strength = linkage[pair[0], pair[1]]
        found[key] = []
        if strength >= _MIN_ENRICHMENT * usual:
            for block in pair:
                rows = members[block]
                name = contacts.spans[chrom[block]].name
                found[key] += [name, bins["start"].iat[rows[0]], bins["end"].iat[rows[-1]]]
            found[key] += [counts[pair[0], pair[1]], strength / usual, strength]
    return pd.DataFrame([row for row in found.values() if row], columns=_COLUMNS)


def rearrangement_notes(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    loci = ("{}:{}-{} with {}:{}-{}".format(*row) for row in table.itertuples(index=False))
    return [
        f"These loci touch as if they were joined: {listing(loci, 5)}. If the genome is "
        "rearranged there, the model, which follows the reference, will only hold them close."
    ]


def _block_counts(contacts: Contacts, members: list[np.ndarray]) -> np.ndarray:
    size = len(members)
    block = np.zeros(len(contacts.bins), dtype=np.intp)
    block[np.concatenate(members)] = np.repeat(np.arange(size), list(map(len, members)))
    counts = np.zeros(size * size)
    for first, second, count in contacts.pixels():
        part = np.bincount((block * size).take(first) + block.take(second), count)
        counts[: len(part)] += part
    upper = counts.reshape(size, size)
    return upper + upper.T
