"""The seam between the science and whatever runs it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

_WORTH_A_CLUSTER = 4.0  # seconds of work


class Future(Protocol):
    def result(self) -> Any: ...

    def done(self) -> bool: ...


class Executor(Protocol):
    """Runs top-level functions of plain data. A task may run twice, so it must be repeatable."""

    def submit(self, function: Callable[..., Any], *args: Any, priority: float = 0) -> Future:
        """Start a task. Futures among `args`, or in a list there, arrive as their results."""

    def share(self, value: Any) -> Future:
        """Ship a large value once per worker. It survives the loss of any worker."""

    def wait_any(self, pending: Iterable[Future], timeout: float | None = None) -> None:
        """Block until one of the futures is done, or the timeout passes."""

    def cores(self) -> int:
        """How many tasks can run at once, now."""


@dataclass(slots=True)
class _Ready:
    value: Any

    def result(self) -> Any:
        return self.value

    def done(self) -> bool:
        return True


class SerialExecutor:
    """Runs each task at once, in this thread."""

    def submit(self, function: Callable[..., Any], *args: Any, priority: float = 0) -> Future:
        return self.share(function(*map(_resolve, args)))

    def share(self, value: Any) -> Future:
        return _Ready(value)

    def wait_any(self, pending: Iterable[Future], timeout: float | None = None) -> None:
        return

    def cores(self) -> int:
        return 1


def runs_serially(where: Mapping[str, Any], seconds: float) -> bool:
    """Whether these options name no cluster, and local cores would not repay starting one."""
    named = any(value is not None for name, value in where.items() if name != "nproc")
    return not named and (where.get("nproc") == 1 or seconds < _WORTH_A_CLUSTER)


def _resolve(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_resolve(item) for item in argument]
    return argument.result() if isinstance(argument, _Ready) else argument
