"""Shared values, kept on the scheduler for workers to fetch when they first need them.

As Dask futures they would draw every task to the worker that holds them, and Dask's memory
manager would drop the other copies between tasks, to be shipped again.
"""

from typing import Any

from distributed import Scheduler, SchedulerPlugin
from distributed.protocol.pickle import dumps

from gwchrom.cluster import worker
from gwchrom.cluster.placement import place_tasks


class Shelf(SchedulerPlugin):
    """One per scheduler. A run is named by its client, and cleared if that client dies."""

    name = "gwchrom"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._runs: dict[str, dict[str, Any]] = {}  # values stay serialised
        place_tasks(scheduler)
        scheduler.handlers.update(
            gwchrom_put=self._put,
            gwchrom_fetch=self._fetch,
            gwchrom_drop=self._drop,
            gwchrom_end=self._end,
        )

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for run in [run for run in self._runs if run.startswith(f"{client}/")]:
            scheduler._ongoing_background_tasks.call_soon(self._end, run)

    def _put(self, run: str, name: str, value: Any) -> None:
        self._runs.setdefault(run, {})[name] = value

    def _fetch(self, run: str, name: str) -> dict[str, Any]:
        return {"value": self._runs[run][name], "live": list(self._runs[run])}

    def _drop(self, run: str, name: str) -> None:
        self._runs.get(run, {}).pop(name, None)

    async def _end(self, run: str) -> None:
        self._runs.pop(run, None)
        message = {"op": "run", "function": dumps(worker.leave), "args": dumps((run,))}
        await self._scheduler.broadcast(msg=message, on_error="ignore")
