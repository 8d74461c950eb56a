"""What a worker process keeps for a run: shared values, passed checks and running tasks."""

import asyncio
import ctypes
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from distributed import get_worker
from threadpoolctl import ThreadpoolController

_GRACE_SECONDS = 2.0
_runs: dict[str, "Run"] = {}
_ended: set[str] = set()
_lock = threading.Lock()


@dataclass(frozen=True)
class Ticket:
    """Stands for a shared value in a task's arguments."""

    name: str


@dataclass(frozen=True)
class Slot:
    """Stands for the result of another task."""

    index: int


class _Stopped(BaseException):
    """Raised inside the tasks of a run that has ended."""


class Run:
    def __init__(self, name: str) -> None:
        self.name = name
        self.values: dict[str, Any] = {}
        self.threads: set[int] = set()
        self.pools = ThreadpoolController()
        # Of runs that overlap, only the first sees the limits that must be put back.
        self.limits: Any = next((run.limits for run in _runs.values()), None)
        self.limits = self.limits or self.pools.limit(limits=1)
        self._passed: set[Ticket] = set()
        self._fetching = threading.RLock()

    def resolve(self, argument: Any, inputs: Sequence[Any] = ()) -> Any:
        if isinstance(argument, list):
            return [self.resolve(item, inputs) for item in argument]
        if isinstance(argument, Slot):
            return inputs[argument.index]
        if not isinstance(argument, Ticket):
            return argument
        if argument.name not in self.values:
            with self._fetching:
                if argument.name not in self.values:
                    self._fetch(argument.name)
        return self.values[argument.name]

    def check(self, checks: Sequence[Ticket]) -> None:
        if not self._passed.issuperset(checks):
            with self._fetching:
                for ticket in checks:
                    if ticket not in self._passed:
                        function, args = self.resolve(ticket)
                        function(*args)
                        self._passed.add(ticket)

    def _fetch(self, name: str) -> None:
        worker = get_worker()

        async def download() -> Any:
            return await worker.scheduler.gwchrom_fetch(run=self.name, name=name)

        loop = worker.loop.asyncio_loop  # type: ignore[attr-defined]
        reply = asyncio.run_coroutine_threadsafe(download(), loop).result()
        for dropped in self.values.keys() - set(reply["live"]):
            self.values.pop(dropped, None)
        self.values[name] = pickle.loads(reply["value"])


def join(name: str) -> Run:
    """This process's record of a run."""
    with _lock:
        if name in _ended:
            raise RuntimeError("the run has ended")
        if name not in _runs:
            _runs[name] = Run(name)
        return _runs[name]


def execute(name: str, checks: Sequence[Ticket], call: bytes, *inputs: Any) -> Any:
    """Run one task. The call comes pickled, so Dask neither walks nor imports its contents."""
    run, thread = join(name), threading.get_ident()
    try:
        try:
            with _lock:
                if name in _ended:
                    return None
                run.threads.add(thread)
                run.pools.limit(limits=1)  # OpenMP keeps its limit per thread
            try:
                return _call(run, checks, call, inputs)
            except SystemError as error:
                # Python 3.11 can fail so when one thread compiles a kernel while another parses.
                if "AST constructor" not in str(error):
                    raise
                return _call(run, checks, call, inputs)  # every task is safe to run twice
        finally:
            with _lock:
                run.threads.discard(thread)
                # Only if one may have been sent: in Python 3.11 this call leaves a flag set, which
                # slows every thread, and spins for ever under a profiler or a debugger.
                if name in _ended:
                    _raise_in(thread, None)
    except _Stopped:
        run.threads.discard(thread)
        return None


def _call(run: Run, checks: Sequence[Ticket], call: bytes, inputs: Sequence[Any]) -> Any:
    run.check(checks)
    function, args = pickle.loads(call)
    return function(*run.resolve(args, inputs))


async def leave(name: str) -> None:
    """Stop a run's tasks in this process and free what it holds.

    Dask cannot cancel a running task. The exception sent here lets the call in progress, such
    as a write, finish. A task still inside a kernel after the grace period meets the exception
    as the kernel returns, so it writes nothing more.
    """
    with _lock:
        _ended.add(name)
        if (run := _runs.pop(name, None)) is None:
            return
    for tick in range(100):
        with _lock:
            if not run.threads:
                break
            if tick % 33 == 0:  # again, because a destructor or a C callback can swallow it
                for thread in list(run.threads):
                    _raise_in(thread, _Stopped)
        await asyncio.sleep(_GRACE_SECONDS / 100)
    run.values.clear()
    with _lock:
        if not _runs:
            run.limits.restore_original_limits()


def _raise_in(thread: int, error: type[BaseException] | None) -> None:
    """Have a thread raise `error` at its next Python instruction; None withdraws it."""
    pending = ctypes.py_object(error) if error else None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), pending)
