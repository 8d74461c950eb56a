"""What the commands that drive a run share: submitting it, resuming it, and its verdict."""

import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from gwchrom.cli._options import flag
from gwchrom.cli._session import MIXED, NOT_MIXED, Session, logger
from gwchrom.errors import InputError

if TYPE_CHECKING:
    from gwchrom.api import Run


def check_submit(scheduler: str | None, cluster: str | None) -> str:
    if cluster is None or scheduler is not None:
        raise InputError("--submit needs --cluster FILE, and no --scheduler.")
    return cluster


def submit_job(session: Session, cluster: str, run: str) -> int:
    """Run this same command line as a batch job."""
    from gwchrom.cluster import submit_driver

    arguments = ["--submitted" if word == "--submit" else word for word in session.arguments]
    click.echo(submit_driver(cluster, [sys.executable, "-m", "gwchrom", *arguments]))
    logger.info("Submitted. Once the job starts, follow it with: %s", _line("status", run))
    return 0


def offer_resume(session: Session, run: str, options: dict[str, Any], *, force: bool) -> None:
    """From now on, a failure prints the command that continues the run, if it has a store."""
    # Until --force has replaced it, the store at this path is another run's.
    replaced = _run_id(run) if force else None
    command = ["gwchrom", "resume", _as_argument(run)]
    for name, value in options.items():
        if value is not None:
            command += [flag(name), str(value)]
    command += ["--submit"] * session.submitted
    session.resume_command = lambda: None if _run_id(run) in (None, replaced) else command


def conclude(run: "Run") -> int:
    """Print the verdict, and return the exit status."""
    click.echo(run.diagnostics.verdict)
    if run.diagnostics.succeeded:
        logger.info("The ensemble is in %s.", run.path)
        return MIXED
    logger.info("The draws are stored. For details: %s", _line("diagnose", str(run.path)))
    if run.diagnostics.extensible:
        logger.info("To go on, add --draws or --max-sweeps to: %s", _line("resume", str(run.path)))
    return NOT_MIXED


def _run_id(run: str) -> str | None:
    from gwchrom.store import StorageError, open_store

    try:
        return open_store(run).run_id
    except (InputError, StorageError):
        return None


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _line(verb: str, run: str) -> str:
    return shlex.join(["gwchrom", verb, _as_argument(run)])
