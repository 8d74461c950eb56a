"""Small maps with known answers, written by cooler itself."""

import cooler
import numpy as np
import pandas as pd
import pytest

from gwchrom.contacts import read_contacts
from gwchrom.errors import InputError

WIDTH = 1000
SIZES = {"chr1": 40, "chr2": 30, "chr3": 20}  # in bins


def bin_table(sizes=SIZES):
    return cooler.binnify(pd.Series(sizes) * WIDTH, WIDTH).astype({"chrom": str})


def chrom_ids(sizes=SIZES):
    return np.repeat(np.arange(len(sizes)), list(sizes.values()))


def separation(sizes=SIZES):
    """In bins, and -1 between chromosomes."""
    chrom = chrom_ids(sizes)
    index = np.arange(len(chrom))
    return np.where(chrom[:, None] == chrom, abs(index[:, None] - index), -1)


def rates(sizes=SIZES, depth=300):
    apart = separation(sizes)
    return depth * np.where(apart < 0, 0.01, 1 / (1 + abs(apart)))


def draw(rate, seed=0):
    upper = np.triu(np.random.default_rng(seed).poisson(rate))
    return upper + np.triu(upper, 1).T


def write(path, matrix, sizes=SIZES, *, bins=None, square=False):
    first, second = np.nonzero(matrix if square else np.triu(matrix))
    cooler.create_cooler(
        str(path),
        bin_table(sizes) if bins is None else bins,
        pd.DataFrame({"bin1_id": first, "bin2_id": second, "count": matrix[first, second]}),
        dtypes={"count": matrix.dtype},
        symmetric_upper=not square,
        triucheck=not square,
    )
    return path


def dense(contacts):
    matrix = np.zeros((len(contacts.bins),) * 2)
    for first, second, count in contacts.pixels():
        assert (first.dtype, second.dtype, count.dtype) == (np.int32, np.int32, np.float32)
        assert (first < second).all() and (count > 0).all()
        assert not matrix[first, second].any()
        assert (np.diff(first.astype(np.int64) * len(matrix) + second) > 0).all()
        matrix[first, second] = count
    return matrix + matrix.T


def off_diagonal(matrix):
    return matrix - np.diag(np.diag(matrix))


def notes(contacts):
    return "\n".join(contacts.notes)


def refused(match, uri, **options):
    with pytest.raises(InputError, match=match) as caught:
        read_contacts(uri, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)
