"""Which worker gets a task that has inputs.

Dask looks only at the workers that hold an input, and spreads the rest by stealing once a second.
A sweep's tasks descend from a few inputs and are over sooner, so most workers would stay idle.
"""

from collections.abc import Callable
from typing import Any

from distributed import Scheduler

PREFIX = "gwchrom."  # of our tasks' keys; other tasks are left to Dask
# For an input that the driver holds on to. Many tasks will use the copy, so its size hardly counts.
_COPY_SECONDS = 0.005
_FETCH_SECONDS = 0.002


def place_tasks(scheduler: Scheduler) -> None:
    """From now on, a task goes where it can start first."""
    default: Callable[[Any], Any] = scheduler.decide_worker_non_rootish

    def decide(task: Any) -> Any:
        if not (task.dependencies and scheduler.running and task.prefix.name.startswith(PREFIX)):
            return default(task)
        holders = {worker for source in task.dependencies for worker in source.who_has}
        candidates = (holders & scheduler.running) | {_least_busy(scheduler)}
        return min(candidates, key=lambda worker: _delay(task, worker, scheduler.bandwidth))

    scheduler.decide_worker_non_rootish = decide  # type: ignore[assignment]


def _least_busy(scheduler: Scheduler) -> Any:
    # Always the first, so that a cluster with room to spare keeps using the same copies.
    free = (worker for worker in scheduler.idle.values() if _is_free(worker))
    return next(free, None) or min(scheduler.running, key=_wait)


def _is_free(worker: Any) -> bool:
    return len(worker.processing) < worker.nthreads


def _wait(worker: Any) -> float:
    return 0.0 if _is_free(worker) else worker.occupancy / worker.nthreads


def _delay(task: Any, worker: Any, bandwidth: float) -> float:
    return _wait(worker) + sum(
        _COPY_SECONDS if source.who_wants else _FETCH_SECONDS + source.get_nbytes() / bandwidth
        for source in task.dependencies
        if worker not in source.who_has
    )
