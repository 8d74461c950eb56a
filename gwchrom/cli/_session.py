"""One run of the command: its log, its signals, and how a failure is told."""

import logging
import shlex
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import click

from gwchrom.errors import ClusterError, InputError

MIXED, FAILED, BAD_INPUT, NOT_MIXED = 0, 1, 2, 3

logger = logging.getLogger("gwchrom")


@dataclass
class Session:
    arguments: list[str]
    debug: bool = False
    quiet: bool = False
    submitted: bool = False  # this process is the batch job of a --submit
    resume_command: Callable[[], list[str] | None] = lambda: None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Log to stderr, and treat SIGTERM as Ctrl-C."""
        handler, level = logging.StreamHandler(), logger.level
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        previous = signal.signal(signal.SIGTERM, _interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)
            logger.removeHandler(handler)
            logger.setLevel(level)

    def report(self, error: BaseException) -> int:
        """Say what went wrong and how to go on, and return the exit status."""
        if isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.show()
            return BAD_INPUT
        if self.debug:
            traceback.print_exception(error)
        if isinstance(error, click.UsageError | InputError):
            _say(f"Error: {self._cause(error)}")
            return BAD_INPUT
        stopped = isinstance(error, click.Abort | KeyboardInterrupt)
        _say("Interrupted." if stopped else f"Error: {self._cause(error)}")
        # Looking for the store may fail as the run did, which has been said already.
        with suppress(Exception, KeyboardInterrupt):
            if command := self.resume_command():
                click.echo(f"Continue with: {shlex.join(command)}", err=True)
        return FAILED

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, click.MissingParameter) and "--circular" in self.arguments[:-1]:
            return f"{error.format_message()} If it follows --circular, write --circular=all."
        if isinstance(error, click.UsageError):
            command = error.ctx.command_path if error.ctx else "gwchrom"
            return f"{error.format_message()} See `{command} --help`."
        if isinstance(error, InputError | ClusterError | OSError):
            return str(error)
        if isinstance(error, MemoryError):
            return "Out of memory. Use a larger machine, a coarser --resolution or a --region."
        return f"{type(error).__name__}: {error}. Add --debug to see where."


def _say(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


def _interrupt(number: int, frame: Any) -> None:
    # A queue may send it twice, and the second would cut short the cancelling of jobs.
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    raise KeyboardInterrupt
