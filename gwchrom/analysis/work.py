"""Where an analysis runs, and the two ways to split it: by draws, or by the beads it needs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from gwchrom.analysis.ensemble import Ensemble
from gwchrom.executor import Executor, Future, SerialExecutor, runs_serially
from gwchrom.store import SEGMENT_DRAWS, Store, check_visible

TASK_VALUES = 4_000_000  # numbers that one task summarises
READ_SECONDS = 3e-8  # rough cost of reading one bead of one structure, and some arithmetic on it


class Where(TypedDict, total=False):
    """The cluster options of `gwchrom.sample`."""

    nproc: int | None
    scheduler: str | None
    cluster: str | Path | None
    client: Any


@contextmanager
def workers(where: Where, seconds: float, *ensembles: Ensemble) -> Iterator[Executor]:
    """The cluster that the user named; else local cores, if this much work would repay them."""
    if unknown := where.keys() - Where.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if runs_serially(where, seconds):
        yield SerialExecutor()
        return
    from gwchrom.cluster import connect  # importing Dask takes longer than most analyses

    with connect(**where) as executor:
        for ensemble in ensembles:
            executor.require(check_visible, ensemble.store)
        yield executor


def in_order(executor: Executor, task: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
    """The task's results, with only enough of them pending to keep the cores busy."""
    pending: deque[Future] = deque()
    for arguments in calls:
        pending.append(executor.submit(task, *arguments))
        if len(pending) >= 2 * executor.cores():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def blocks(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def whole_groups(counts: np.ndarray, step: int) -> list[tuple[slice, slice]]:
    """Blocks of about `step` rows that split no group: the groups of each, and its rows."""
    edges = np.r_[0, np.cumsum(counts)]
    parts = blocks(counts.size, step // counts.max())
    return [(part, slice(edges[part.start], edges[part.stop])) for part in parts]


def by_segment(
    ensemble: Ensemble,
    executor: Executor,
    draws: slice,
    beads: np.ndarray,
    function: Callable[..., np.ndarray],
    *args: Any,
) -> Iterator[np.ndarray]:
    """`function((bin, draw, axis), *args) -> (draw, ...)`, as (chain, draw, ...) per segment."""
    chosen = np.arange(ensemble.draws)[draws]
    parts = np.split(chosen, np.flatnonzero(np.diff(chosen // SEGMENT_DRAWS)) + 1)
    job = executor.share((beads, function, args))
    calls = ((ensemble.store, slice(p[0], p[-1] + 1, draws.step), job) for p in parts)
    return in_order(executor, _segment_task, calls)


def per_draw(*arguments: Any) -> np.ndarray:
    """All of `by_segment`, joined."""
    return np.concatenate(list(by_segment(*arguments)), axis=1)


def _segment_task(store: Store, draws: slice, job: tuple) -> np.ndarray:
    beads, function, args = job
    return np.stack([function(xyz, *args) for _, _, xyz in store.iter_positions(draws, beads)])


def narrowed(weights: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array]:
    """The columns that hold anything, and the matrix of only those."""
    used, columns = np.unique(weights.indices, return_inverse=True)
    shape = weights.shape[0], used.size
    return used, sparse.csr_array((weights.data, columns, weights.indptr), shape=shape)


def combine(xyz: np.ndarray, weights: sparse.csr_array) -> np.ndarray:
    """Weighted sums of beads: (bin, draw, axis) to (draw, row of weights, axis)."""
    sums = weights @ xyz.reshape(len(xyz), -1)
    return sums.reshape(-1, xyz.shape[1], 3).transpose(1, 0, 2)


def centroids(
    ensemble: Ensemble, executor: Executor, draws: slice, weights: sparse.csr_array
) -> np.ndarray:
    """(chain, draw, locus, axis)."""
    beads, weights = narrowed(weights)
    return per_draw(ensemble, executor, draws, beads, combine, weights)


def between(pairs: np.ndarray, beads: int) -> sparse.csr_array:
    """The weights whose `lengths` are the distances of these (pair, 2) beads, of so many in all."""
    signs, edges = np.tile([1, -1], len(pairs)), np.arange(0, pairs.size + 1, 2)
    return sparse.csr_array((signs, pairs.ravel(), edges), (len(pairs), beads), np.float32)


def lengths(store: Store, draws: slice, weights: sparse.csr_array) -> np.ndarray:
    """(row of weights, chain, draw) lengths of weighted sums of beads, such as differences."""
    beads, weights = narrowed(weights)
    result = np.zeros((weights.shape[0], store.chains, len(range(draws.stop)[draws])), np.float32)
    for chain, place, xyz in store.iter_positions(draws, beads) if beads.size else ():
        vectors = combine(xyz, weights)
        result[:, chain, place] = np.sqrt(np.einsum("dra,dra->rd", vectors, vectors))
    return result
