"""The Executor protocol on a Dask client."""

import asyncio
import itertools
import threading
import time
import uuid
import weakref
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from concurrent import futures
from typing import Any

import distributed
from distributed import Client, KilledWorker
from distributed.protocol.pickle import dumps

from gwchrom.cluster import worker
from gwchrom.cluster.placement import PREFIX
from gwchrom.errors import ClusterError
from gwchrom.executor import Future

_TICK_SECONDS = 0.25  # how soon a blocked driver notices a failure


class Shared:
    """A value that the driver holds and workers know by its ticket."""

    def __init__(self, value: Any, ticket: worker.Ticket) -> None:
        self._value, self.ticket = value, ticket

    def result(self) -> Any:
        return self._value

    def done(self) -> bool:
        return True


class Task:
    def __init__(
        self, executor: "DaskExecutor", future: distributed.Future, needs: set[Shared]
    ) -> None:
        self._executor, self.future = executor, future
        # Dask may run this task or its ancestors again, so their shared values must outlive it.
        self.needs = needs

    def result(self) -> Any:
        self._executor.wait_any([self])
        try:
            return self._executor._result(self.future)
        except KilledWorker as error:
            raise ClusterError(
                f"{error.allowed_failures + 1} workers in a row died on the same task. "
                "Look in their logs for a memory or time limit."
            ) from error

    def done(self) -> bool:
        return self.future.done()


class DaskExecutor(ABC):
    """What local and remote clusters have in common. Get one from `connect`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._loop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._address = client.scheduler.address  # type: ignore[union-attr]
        self._run = f"{client.id}/{uuid.uuid4().hex}"
        self._token = uuid.uuid4().hex
        self._counter = itertools.count()
        self._checks: list[Shared] = []
        self._tasks: weakref.WeakSet[Task] = weakref.WeakSet()
        self._changed = threading.Condition()
        self._failure: Exception | None = None

    def submit(self, function: Callable[..., Any], *args: Any, priority: float = 0) -> Future:
        self._raise_if_failed()
        needs: set[Shared] = set()
        inputs: list[distributed.Future] = []
        call = dumps((function, _pack(list(args), needs, inputs)))
        # The scheduler learns how long tasks take by the name in their keys.
        name = getattr(function, "__name__", "task")
        future = self._client.submit(
            worker.execute,
            self._run,
            [check.ticket for check in self._checks],
            call,
            *inputs,
            key=(f"{PREFIX}{name}-{self._token}", next(self._counter)),
            priority=priority,
        )
        # add_done_callback would keep a dropped future alive, and costs a thread switch.
        asyncio.run_coroutine_threadsafe(self._announce(future._state), self._loop)
        task = Task(self, future, needs)
        self._tasks.add(task)
        return task

    def share(self, value: Any) -> Shared:
        self._raise_if_failed()
        shared = Shared(value, worker.Ticket(str(next(self._counter))))
        self._put(shared.ticket.name, value)
        weakref.finalize(shared, self._drop, shared.ticket.name).atexit = False
        return shared

    def wait_any(self, pending: Iterable[Future], timeout: float | None = None) -> None:
        waiting = list(pending)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with self._changed:
            while True:
                self._raise_if_failed()
                left = deadline - time.monotonic()
                if left <= 0 or not waiting or any(future.done() for future in waiting):
                    return
                self._changed.wait(min(left, _TICK_SECONDS))

    @abstractmethod
    def cores(self) -> int:
        """How many tasks can run at once, now. At least 1, so that a driver keeps work queued."""

    def require(self, function: Callable[..., Any], *args: Any) -> None:
        """Run a check on every worker, and raise what it raises.

        Workers that join later run it before their first task, which fails if the check does.
        """
        self._check_now(function, args)
        self._checks.append(self.share((function, args)))

    @abstractmethod
    def _put(self, name: str, value: Any) -> None:
        """Put a value where workers will find it."""

    @abstractmethod
    def _drop(self, name: str) -> None:
        """Free a shared value. The garbage collector calls this, so it must not block."""

    @abstractmethod
    def _check_now(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        """Run a check on the workers that are present."""

    def _result(self, future: distributed.Future) -> Any:
        async def gather() -> Any:
            # Returned, not raised: a task's own OSError must not pass for a network failure.
            try:
                return await self._client.gather(future, direct=False, asynchronous=True), None
            except Exception as error:
                if future.status != "error":
                    raise
                return None, error

        value, error = self._call(gather)
        if error:
            raise error
        return value

    def _release_tasks(self) -> None:
        self._failure = self._failure or ClusterError("The connection to the cluster is closed.")
        for task in list(self._tasks):
            task.future.release()

    def _raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure
        if self._client.status != "running":
            self._failure = self._lost()
            raise self._failure

    def _lost(self) -> ClusterError:
        return ClusterError(f"Lost the Dask scheduler at {self._address}.")

    def _call(self, start: Callable[[], Awaitable[Any]]) -> Any:
        """Await something on the client's loop, but give up if the cluster fails meanwhile."""

        async def call() -> Any:
            return await start()

        outcome = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            while not futures.wait([outcome], _TICK_SECONDS).done:
                self._raise_if_failed()
            return outcome.result()
        except (OSError, futures.CancelledError) as error:
            raise self._failure or self._lost() from error
        except Exception:
            self._raise_if_failed()  # a client that has just closed fails in many ways
            raise
        finally:
            outcome.cancel()

    async def _announce(self, state: Any) -> None:
        await state.wait()
        with self._changed:
            self._changed.notify_all()


def _pack(argument: Any, needs: set[Shared], inputs: list[distributed.Future]) -> Any:
    if isinstance(argument, list):
        return [_pack(item, needs, inputs) for item in argument]
    if isinstance(argument, Shared):
        needs.add(argument)
        return argument.ticket
    if isinstance(argument, Task):
        needs.update(argument.needs)
        inputs.append(argument.future)
        return worker.Slot(len(inputs) - 1)
    return argument
