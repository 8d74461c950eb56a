"""Find contacts between chromosomes that look like a translocation or an assembly error."""

import numpy as np
import pandas as pd

from gwchrom.contacts.source import listing
from gwchrom.contacts.table import Contacts

_BLOCKS = 600
_MIN_COUNT = 10  # in each block of a patch
_MIN_ENRICHMENT = 3.5
_MIN_LINKAGE = 0.15  # a fusion of one copy in four gives about a quarter
_COLUMNS = ["chrom1", "start1", "end1", "chrom2", "start2", "end2", "enrichment", "linkage"]


def find_rearrangements(contacts: Contacts) -> pd.DataFrame:
    """The strongest patch between each two chromosomes that seem joined, strongest first.

    A patch is two by two blocks, and has the balanced contact of its weakest: a fusion raises
    whole flanks, where a mismapped repeat raises one spot. `linkage` compares it with a patch
    between neighbours on one chromosome. `enrichment` compares it with what either locus has with
    its best partner on a typical third chromosome. That clears clustered centromeres and
    telomeres, which touch every chromosome.
    """
    nothing = pd.DataFrame([], columns=_COLUMNS)
    if not contacts.has_trans or contacts.tested:  # the patches of 5C are mostly unmeasured
        return nothing
    bias = contacts.bins["bias"].to_numpy()
    members, chrom = _blocks(contacts, bias)
    counts = _block_counts(contacts, members)
    exposure = np.array([bias[rows].sum() for rows in members])
    whole = np.flatnonzero(chrom[:-1] == chrom[1:])  # patches start here, inside one chromosome

    def patches(values: np.ndarray) -> np.ndarray:
        values = np.minimum(values[whole], values[whole + 1])
        return np.minimum(values[:, whole], values[:, whole + 1])

    contact, chrom = patches(counts / np.outer(exposure, exposure)), chrom[whole]
    trans = chrom[:, None] != chrom
    neighbours = np.diag(contact, 2)[~np.diag(trans, 2)]
    if not neighbours.any() or not trans.any():
        return nothing
    linkage = contact * trans / np.median(neighbours[neighbours > 0])
    best = np.maximum.reduceat(linkage, np.flatnonzero(np.diff(chrom, prepend=-1)), axis=1)
    third = np.sort(best, axis=1)[
        :, 1:-1
    ]  # without a locus's own chromosome and its likely partner
    background = linkage[trans].mean()
    # With no third chromosome, only a far larger excess can rule out clustering.
    usual = np.median(third, axis=1) if third.size else np.full(len(chrom), 2 * background)
    enrichment = linkage / np.maximum(np.maximum.outer(usual, usual), max(background, 1e-9))
    strong = (linkage >= _MIN_LINKAGE) & (enrichment >= _MIN_ENRICHMENT)
    pairs = np.argwhere(np.triu(strong & (patches(counts) >= _MIN_COUNT)))
    pairs = pairs[np.argsort(-linkage[*pairs.T], kind="stable")]
    _, first = np.unique(chrom[pairs], axis=0, return_index=True)
    found = []
    for pair in pairs[np.sort(first)]:
        loci = [_locus(contacts.bins, members[b][0], members[b + 1][-1]) for b in whole[pair]]
        found.append([*loci[0], *loci[1], enrichment[*pair], linkage[*pair]])
    return pd.DataFrame(found, columns=_COLUMNS)


def rearrangement_notes(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    loci = ("{}:{}-{} with {}:{}-{}".format(*row) for row in table.itertuples(index=False))
    return [
        f"These loci touch as if they were joined: {listing(loci, 5)}. If the genome is "
        "rearranged there, the model, which follows the reference, will only hold them close."
    ]


def _locus(bins: pd.DataFrame, first: int, last: int) -> tuple[str, int, int]:
    return bins["chrom"].iat[first], bins["start"].iat[first], bins["end"].iat[last]


def _blocks(contacts: Contacts, bias: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The modelled bins of each block, and the number of its chromosome."""
    size = max(2, int(np.count_nonzero(bias)) // _BLOCKS)
    members: list[np.ndarray] = []
    chrom: list[int] = []
    for number, span in enumerate(contacts.spans):
        rows = span.start + np.flatnonzero(bias[span.start : span.stop])
        members += np.array_split(rows, max(1, len(rows) // size))
        chrom += [number] * (len(members) - len(chrom))
    return members, np.array(chrom)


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
