"""Beads as separate polymers: one per chromosome, or per copy of one."""

import numpy as np
import pandas as pd

from gwchrom.analysis.ensemble import Ensemble


def strands(ensemble: Ensemble, beads: np.ndarray) -> pd.DataFrame:
    """`name`, `chrom`, half-open places `first` and `stop` in `beads`, and if it is a `ring`."""
    table, owner = ensemble.beads, ensemble.copies.strand
    names = table["chrom"]
    if ensemble.has_copies:
        names = names + "_copy" + table["copy"].astype(str)
    first = np.flatnonzero(np.diff(owner[beads], prepend=-1))
    stop, heads = np.r_[first[1:], beads.size], beads[first]
    spans, chrom = ensemble.store.read_table("spans"), table["chrom"].to_numpy()[heads]
    whole = (stop - first == np.bincount(owner)[owner[heads]]) & (stop - first > 2)
    ring = whole & np.isin(chrom, spans["name"][spans["circular"]])
    return pd.DataFrame(
        {
            "name": names.to_numpy()[heads],
            "chrom": chrom,
            "first": first,
            "stop": stop,
            "ring": ring,
        }
    )


def bonds(polymers: pd.DataFrame) -> np.ndarray:
    """(bond, 2) places of joined beads. A bond bridges any masked bins between its two."""
    following = np.arange(polymers["stop"].iloc[-1]) + 1
    following[polymers["stop"] - 1] = np.where(polymers["ring"], polymers["first"], -1)
    return np.c_[np.flatnonzero(following >= 0), following[following >= 0]]
