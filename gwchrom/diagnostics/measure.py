"""Measures of chosen distances, read from the store by tasks of bounded size."""

import numpy as np
import pandas as pd

from gwchrom.diagnostics import _kernels
from gwchrom.diagnostics.estimators import MEASURES, convergence
from gwchrom.executor import Executor
from gwchrom.store import Store

TASK_VALUES = 16_000_000  # distances that one task holds: 64 MB
TASK_PAIRS = (500, 4000)  # too few repeat the reading; too many hold a segment's bins in memory


def snapshot_draws(draws: int) -> np.ndarray:
    """MCMC5C's eleven structures of a chain: at 10/20, 11/20, ... 20/20 of its length."""
    return np.unique(np.arange(10, 21) * draws // 20 - 1) if draws > 1 else np.arange(0)


def measure_task(
    store: Store, draws: int, first: np.ndarray, second: np.ndarray, tail: bool
) -> dict[str, np.ndarray]:
    """Each pair's measures, and its distances in the snapshots as (pair, chain, snapshot)."""
    bins, ends = np.unique([first, second], return_inverse=True)
    ends = ends.reshape(2, -1)
    distances = np.empty((first.size, store.chains, draws), np.float32)
    for chain, place, xyz in store.iter_positions(slice(draws), bins):
        _kernels.pair_distances(xyz, ends[0], ends[1], distances[:, chain, place])
    return convergence(distances, tail=tail) | {"snapshots": distances[..., snapshot_draws(draws)]}


def measure(
    store: Store, executor: Executor, draws: int, pairs: pd.DataFrame, *, tail: bool
) -> tuple[pd.DataFrame, np.ndarray]:
    """`pairs` with their measures, and their snapshots. How the work is split changes nothing."""
    # Sorted, so that a task reads one stretch of the genome; a repeated pair is measured once.
    unique, back = np.unique(pairs[["first", "second"]].to_numpy(), axis=0, return_inverse=True)
    even = int(np.clip(-(-len(unique) // max(1, executor.cores())), *TASK_PAIRS))
    size = max(1, min(even, TASK_VALUES // max(1, store.chains * draws)))
    futures = [
        executor.submit(measure_task, store, draws, part[:, 0], part[:, 1], tail)
        for part in np.array_split(unique, max(1, -(-len(unique) // size)))
    ]
    parts = [future.result() for future in futures]
    found = {
        name: np.concatenate([part[name] for part in parts])[back.ravel()] for name in parts[0]
    }
    return pairs.assign(**{name: found[name] for name in MEASURES}), found["snapshots"]
