"""A scheduler in this process whose workers are batch jobs, with TLS between them."""

import asyncio
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Scheduler, Security
from distributed.utils import LoopRunner, silence_logging_cmgr, sync

from gwchrom.cluster.fleet import Fleet
from gwchrom.cluster.keys import key_file
from gwchrom.cluster.local import SchedulerWithoutHttp
from gwchrom.cluster.remote import RemoteExecutor
from gwchrom.cluster.spec import ClusterSpec, read_spec
from gwchrom.errors import InputError

WORKER_SILENCE_SECONDS = 60.0  # then its tasks go to other workers
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.profile.enabled": False,  # the scheduler reads this one too
}


@contextmanager
def jobqueue_executor(path: str | Path) -> Iterator[RemoteExecutor]:
    spec = read_spec(path)
    security = Security.temporary()
    with ExitStack() as stack:
        stack.enter_context(_unwind_on_signals())
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        key = stack.enter_context(key_file(spec, security))
        runner = LoopRunner()
        runner.start()
        stack.callback(runner.stop)
        with dask.config.set(_SETTINGS):
            scheduler = sync(runner.loop, _start_scheduler, spec, security)
        stack.callback(sync, runner.loop, scheduler.close)
        client = Client(
            scheduler.address, loop=runner.loop, security=security, set_as_default=False
        )
        stack.callback(client.close)
        fleet = Fleet(spec, scheduler, key)
        stack.callback(sync, runner.loop, fleet.close)
        executor = RemoteExecutor(client)
        stack.callback(executor.close)

        async def supervise() -> None:
            try:
                await fleet.run()
            except Exception as error:
                executor.fail(error)

        asyncio.run_coroutine_threadsafe(supervise(), runner.loop.asyncio_loop)
        executor.start()
        yield executor


async def _start_scheduler(spec: ClusterSpec, security: Security) -> Scheduler:
    interface = None if spec.host else spec.worker.get("interface")
    host = None if interface else spec.host or socket.gethostname()
    try:
        return await SchedulerWithoutHttp(
            protocol="tls://",
            security=security,
            host=host,
            interface=interface,
            port=spec.port,
            dashboard=False,
            worker_ttl=WORKER_SILENCE_SECONDS,
            allowed_failures=5,  # an expiring job counts against whichever tasks it held
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot listen on {host or interface} ({error.__cause__ or error}). "
            f"Set 'interface' or 'host' in {spec.path} to one that compute nodes can reach."
        ) from error


@contextmanager
def _unwind_on_signals() -> Iterator[None]:
    """Unless the caller handles them, these signals would leave the jobs and the key behind."""

    def leave(number: int, frame: Any) -> None:
        signal.signal(number, signal.SIG_IGN)  # a repeat must not cut the clean-up short
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) is signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, leave))
        yield
