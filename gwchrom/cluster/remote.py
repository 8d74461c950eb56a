"""Workers in other processes, which may differ from the driver, come and go, or fall silent."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client
from distributed.protocol import to_serialize
from distributed.protocol.pickle import dumps
from distributed.utils import silence_logging_cmgr

from gwchrom.cluster.executor import DaskExecutor
from gwchrom.cluster.shelf import Shelf
from gwchrom.cluster.versions import check_versions, versions
from gwchrom.errors import ClusterError, InputError

logger = logging.getLogger("gwchrom")

CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 120.0  # a scheduler that answers nothing for this long is lost
_POLL_SECONDS = 0.5
_REMINDER_SECONDS = 60.0
_CLOSE_SECONDS = 5.0


class RemoteExecutor(DaskExecutor):
    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._scheduler: Any = client.scheduler
        self._threads = 0
        self._watcher = asyncio.run_coroutine_threadsafe(self._watch(), self._loop)

    def start(self) -> None:
        """Wait for the first worker, and refuse one that would give other draws."""
        try:
            self._call(lambda: self._client.register_plugin(Shelf()))
        except ImportError as error:
            raise _not_installed(f"The scheduler at {self._address}", error) from error
        while not self._threads:
            self._raise_if_failed()
            time.sleep(0.05)
        self.require(check_versions, versions())

    def cores(self) -> int:
        return max(self._threads, 1)

    def fail(self, error: Exception) -> None:
        """Have the driver raise `error` at its next call, or from the one it is blocked in."""
        self._failure = self._failure or error

    def close(self) -> None:
        self._watcher.cancel()
        self._release_tasks()
        if self._client.status == "running":
            futures.wait([self._send("gwchrom_end")], _CLOSE_SECONDS)

    def _put(self, name: str, value: Any) -> None:
        packed = to_serialize(dumps(value))
        self._call(lambda: self._scheduler.gwchrom_put(run=self._run, name=name, value=packed))

    def _drop(self, name: str) -> None:
        if not self._failure and self._client.status == "running":
            self._send("gwchrom_drop", name=name)

    def _send(self, operation: str, **arguments: Any) -> futures.Future[None]:
        async def send() -> None:
            await getattr(self._scheduler, operation)(run=self._run, **arguments)

        return asyncio.run_coroutine_threadsafe(send(), self._loop)

    def _check_now(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        replies = self._call(lambda: self._client.run(_attempt, function, args, on_error="return"))
        for address, reply in replies.items():
            if isinstance(reply, ImportError):
                raise _not_installed(f"The worker at {address}", reply) from reply
            # Any other bare exception is a worker that did not answer. If it comes back, it
            # runs the check before its first task.
            if isinstance(reply, dict) and reply["error"]:
                raise reply["error"]

    async def _watch(self) -> None:
        # Counted in polls, not by the clock, so that a suspended driver blames nobody.
        silent = empty = 0.0
        while silent < SILENCE_SECONDS:
            try:
                async with asyncio.timeout(SILENCE_SECONDS / 4):
                    threads = sum((await self._scheduler.ncores_running()).values())
            except TimeoutError:
                silent += SILENCE_SECONDS / 4
            except OSError:
                silent += CONNECT_SECONDS
            else:
                if not threads and empty % _REMINDER_SECONDS == 0:
                    logger.info("Waiting for a worker to join %s (%d s).", self._address, empty)
                elif threads and threads != self._threads:
                    logger.info("Cores in the cluster: %d.", threads)
                self._threads, silent = threads, 0.0
                empty = 0.0 if threads else empty + _POLL_SECONDS
            await asyncio.sleep(_POLL_SECONDS)
        self.fail(ClusterError(f"The Dask scheduler at {self._address} has stopped answering."))


async def _attempt(function: Callable[..., Any], args: tuple[Any, ...]) -> dict[str, Any]:
    try:
        await asyncio.to_thread(function, *args)  # a slow file system must not stop heartbeats
    except Exception as error:
        return {"error": error}
    return {"error": None}


def _not_installed(who: str, error: ImportError) -> InputError:
    return InputError(f"{who} cannot import gwchrom ({error}). Start it in the same environment.")


@contextmanager
def client_executor(client: Client) -> Iterator[RemoteExecutor]:
    """Borrow a client, and leave it open."""
    if client.status != "running" or client._asynchronous:
        raise InputError("The Dask client is closed or asynchronous. Pass an open, blocking one.")
    executor = RemoteExecutor(client)
    try:
        executor.start()
        yield executor
    finally:
        executor.close()


@contextmanager
def scheduler_executor(scheduler: str) -> Iterator[RemoteExecutor]:
    address = _address(scheduler)
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({cause}). Check that it is running "
                "and, for tls://, that your Dask configuration names the keys."
            ) from error
        try:
            with client_executor(client) as executor:
                yield executor
        finally:
            with suppress(TimeoutError):  # a silent scheduler never says goodbye
                client.close(timeout=_CLOSE_SECONDS)


def _address(scheduler: str) -> str:
    if re.fullmatch(r"(\w+://.+)|([^/]+:\d+)", scheduler):
        return scheduler
    try:  # Dask itself would wait for a missing file for ever
        return str(json.loads(Path(scheduler).expanduser().read_text())["address"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{scheduler!r} is neither an address (tcp://HOST:PORT) nor a readable file from "
            "`dask scheduler --scheduler-file`."
        ) from error
