"""Measures of chosen distances, read from the store by tasks of bounded size."""

import numpy as np
import pandas as pd

from gwchrom.diagnostics import _kernels
from gwchrom.diagnostics.estimators import MEASURES, convergence
from gwchrom.diagnostics.pairs import HOMOLOG, Genome
from gwchrom.executor import Executor
from gwchrom.store import Store

TASK_VALUES = 16_000_000  # distances that one task holds: 64 MB
TASK_PAIRS = (500, 4000)  # too few repeat the reading; too many hold a segment's bins in memory


def snapshot_draws(draws: int) -> np.ndarray:
    """MCMC5C's eleven structures of a chain: at 10/20, 11/20, ... 20/20 of its length."""
    return np.unique(np.arange(10, 21) * draws // 20 - 1) if draws > 1 else np.arange(0)


def measure_task(
    store: Store, draws: int, ranks: np.ndarray, counts: np.ndarray, ends: np.ndarray, tail: bool
) -> dict[str, np.ndarray]:
    """Each pair's measures, and its distances in the snapshots as (pair, chain, snapshot)."""
    beads, ends = np.unique(ends, return_inverse=True)
    ends = ends.reshape(2, -1)
    distances = np.empty((ranks.size, store.chains, draws), np.float32)
    for chain, place, xyz in store.iter_positions(slice(draws), beads) if ranks.size else ():
        _kernels.ranked_distances(xyz, ends, counts, ranks, distances[:, chain, place])
    return convergence(distances, tail=tail) | {"snapshots": distances[..., snapshot_draws(draws)]}


def measure(
    store: Store, executor: Executor, genome: Genome, draws: int, pairs: pd.DataFrame, *, tail: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """`pairs` with their measures, and their snapshots. How the work is split changes nothing."""
    # Sorted, so that a task reads one stretch of the genome; a repeated pair is measured once.
    keys = np.c_[pairs[["first", "second", "rank"]], pairs["stratum"] == HOMOLOG]
    unique, back = np.unique(keys, axis=0, return_inverse=True)
    even = int(np.clip(-(-len(unique) // max(1, executor.cores())), *TASK_PAIRS))
    size = max(1, min(even, TASK_VALUES // max(1, store.chains * draws)))
    futures = []
    for part in np.array_split(unique, max(1, -(-len(unique) // size))):
        first, second, ranks, homologs = np.ascontiguousarray(part.T)
        counts, ends = genome.bead_pairs(first, second, homologs > 0)
        futures.append(executor.submit(measure_task, store, draws, ranks, counts, ends, tail))
    parts = [future.result() for future in futures]
    found = {
        name: np.concatenate([part[name] for part in parts])[back.ravel()] for name in parts[0]
    }
    return pairs.assign(**{name: found[name] for name in MEASURES}), found["snapshots"]
