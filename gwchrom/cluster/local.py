"""A scheduler and one threaded worker inside this process. It opens no socket."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
import dask.system
import distributed
from distributed import Client, Scheduler, Worker
from distributed.comm import inproc
from distributed.utils import LoopRunner, silence_logging_cmgr, sync

from gwchrom.cluster import worker
from gwchrom.cluster.executor import DaskExecutor
from gwchrom.errors import InputError

logger = logging.getLogger("gwchrom")

# Read once, as the servers start; the user's own settings are back before any task runs.
_SETTINGS = {
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-saturation": "inf",  # the worker's own queue keeps priorities
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class SchedulerWithoutHttp(Scheduler):
    """Dask otherwise opens an unauthenticated port even with the dashboard off."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


class _WorkerWithoutHttp(Worker):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


class LocalExecutor(DaskExecutor):
    """Values and results are in this process already, so neither is copied."""

    def __init__(self, client: Client, server: Worker) -> None:
        super().__init__(client)
        self._server = server
        self._values = worker.join(self._run).values

    def cores(self) -> int:
        return self._server.state.nthreads

    def close(self) -> None:
        self._release_tasks()
        sync(self._client.loop, worker.leave, self._run)  # type: ignore[arg-type]

    def _put(self, name: str, value: Any) -> None:
        self._values[name] = value

    def _drop(self, name: str) -> None:
        self._values.pop(name, None)

    def _check_now(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        function(*args)

    def _result(self, future: distributed.Future) -> Any:
        if future.status == "finished":
            return self._server.data[future.key]
        return super()._result(future)


@contextmanager
def local_executor(nproc: int | None) -> Iterator[LocalExecutor]:
    usable = dask.system.cpu_count()  # respects CPU affinity and cgroup quotas
    if nproc is not None and nproc < 1:
        raise InputError(f"nproc is {nproc}. Give 1 or more, or leave it out to use every core.")
    if nproc is not None and nproc > usable:
        logger.warning("Using %d cores, not %d: this process may use no more.", usable, nproc)
    # In-process addresses are only labels, but Dask would look up a route to the internet for one.
    inproc.global_manager._ip = inproc.global_manager._ip or "127.0.0.1"

    async def start() -> tuple[Scheduler, Worker]:
        scheduler = await SchedulerWithoutHttp(protocol="inproc://", dashboard=False)
        server = await _WorkerWithoutHttp(
            scheduler.address, nthreads=min(nproc or usable, usable), memory_limit=0
        )
        return scheduler, server

    async def rest() -> None:
        # Heartbeats and monitors guard against failures that one process cannot have.
        for node in (scheduler, server):
            for callback in node.periodic_callbacks.values():
                callback.stop()
            node.periodic_callbacks.clear()

    async def stop() -> None:
        await server.close(executor_wait=False)
        await scheduler.close()

    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        runner = LoopRunner()  # a thread of its own, whether or not the caller has a loop
        runner.start()
        stack.callback(runner.stop)
        with dask.config.set(_SETTINGS):
            scheduler, server = sync(runner.loop, start)
        stack.callback(sync, runner.loop, stop)
        client = Client(
            scheduler.address, loop=runner.loop, set_as_default=False, heartbeat_interval="1h"
        )
        stack.callback(client.close)
        sync(runner.loop, rest)
        executor = LocalExecutor(client, server)
        stack.callback(executor.close)
        yield executor
