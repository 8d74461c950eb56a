"""The stage of a run, its R-hat and the time left, on stderr."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_FIRST_GAP, _LONGEST_GAP = 5.0, 300.0  # seconds between plain lines; they thin out as a run ages


@dataclass(frozen=True)
class Reading:
    stage: str
    fraction: float
    rhat: float | None
    elapsed: float  # seconds since the display opened
    left: float | None  # seconds of this stage

    @property
    def detail(self) -> str:
        parts = [f"{math.floor(100 * self.fraction)}%"]
        if self.rhat is not None and math.isfinite(self.rhat):
            parts.append(f"R-hat {self.rhat:.3f}")
        if self.left is not None:
            parts.append(f"about {duration(self.left)} left")
        return ", ".join(parts)


class Progress:
    """Turns counts of work into readings, and hands them to `show`."""

    def __init__(
        self, show: Callable[[Reading], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._show, self._clock = show, clock
        self._opened = clock()
        self._stage: str | None = None
        self._began = (self._opened, 0.0)
        self._rhat: float | None = None

    def update(self, stage: str, done: float, total: float, rhat: float | None = None) -> None:
        """`done` of `total` units of a stage. The total may grow; R-hat stays until replaced."""
        now = self._clock()
        if stage != self._stage or done < self._began[1]:
            # A resumed stage starts part-way, and that work took none of this run's time.
            self._stage, self._began, self._rhat = stage, (now, done), None
        if rhat is not None:
            self._rhat = rhat
        seconds, work = now - self._began[0], done - self._began[1]
        left = (total - done) * seconds / work if work > 0 and done < total else None
        fraction = min(done / total, 1) if total > 0 else 0
        self._show(Reading(stage, fraction, self._rhat, now - self._opened, left))


class PlainLines:
    """For a log file: a line when the stage changes, and ever fewer in between."""

    def __init__(self) -> None:
        self._stage: str | None = None
        self._due = 0.0

    def __call__(self, reading: Reading) -> None:
        if reading.stage == self._stage and reading.elapsed < self._due:
            return
        self._stage = reading.stage
        self._due = reading.elapsed + min(max(reading.elapsed / 4, _FIRST_GAP), _LONGEST_GAP)
        minutes, seconds = divmod(int(reading.elapsed), 60)
        stamp = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        print(f"[{stamp}] {reading.stage}: {reading.detail}", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    """A time in the largest unit that suits it.

    >>> duration(0.2), duration(150), duration(9000)
    ('1 s', '2 min', '2.5 h')
    """
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress_display(enabled: bool = True) -> Iterator[Progress]:
    """A bar on a terminal, one line that renews itself in a notebook, and plain lines elsewhere."""
    if not enabled:
        yield Progress(lambda reading: None)
    elif type(sys.stderr).__module__.startswith("ipykernel"):
        yield Progress(_notebook_line())
    elif sys.stderr.isatty():
        with _terminal_bar() as show:
            yield Progress(show)
    else:
        yield Progress(PlainLines())


def _notebook_line() -> Callable[[Reading], None]:
    from IPython.display import display  # rich's own bar would need ipywidgets

    handle = display({"text/plain": ""}, raw=True, display_id=True)
    shown = ("", 0.0)

    def show(reading: Reading) -> None:
        nonlocal shown
        # Jupyter drops the output of a kernel that sends too many messages.
        if reading.stage != shown[0] or reading.elapsed > shown[1] + 0.5 or reading.fraction == 1:
            shown = (reading.stage, reading.elapsed)
            handle.update({"text/plain": f"{reading.stage}: {reading.detail}"}, raw=True)

    return show


@contextmanager
def _terminal_bar() -> Iterator[Callable[[Reading], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_interactive:  # such as TERM=dumb
        yield PlainLines()
        return
    bar = progress.Progress(
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=None, detail="")

    def show(reading: Reading) -> None:
        # Rich stops its clock for good at 100%, but another stage may follow.
        done = min(reading.fraction, 0.9999)
        bar.update(task, description=reading.stage, total=1, completed=done, detail=reading.detail)

    terminal = sys.stderr
    with bar, _logs_redirected(terminal, sys.stderr):
        yield show


@contextmanager
def _logs_redirected(old: Any, new: Any) -> Iterator[None]:
    """Rich replaces sys.stderr to print above its bar, but handlers hold on to the old stream."""
    handlers = [
        handler
        for logger in (logging.getLogger("gwchrom"), logging.getLogger())
        for handler in logger.handlers
        if isinstance(handler, logging.StreamHandler) and handler.stream is old
    ]
    for handler in handlers:
        handler.setStream(new)
    try:
        yield
    finally:
        for handler in handlers:
            handler.setStream(old)
