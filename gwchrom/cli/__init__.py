"""The `gwchrom` command. Commands import what is heavy when they run, so that help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from gwchrom.cli import (
    analyse,
    compare,
    demo,
    diagnose,
    domains,
    export,
    inspect,
    report,
    resume,
    sample,
    simulate,
    status,
    validate,
)
from gwchrom.cli._options import logging_options
from gwchrom.cli._session import Session

_BLAS_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_OBJECTS_PER_COLLECTION = 50_000


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(
    None, "-V", "--version", package_name="gwchrom", message="%(prog)s %(version)s"
)
def cli() -> None:
    """Sample ensembles of 3D genome structure from Hi-C.

    Exit status: 0 mixed, 3 stored but not mixed, 2 bad input or options, 1 anything else.
    """


logging_options(cli)
for _command in (
    sample.sample,
    resume.resume,
    status.status,
    diagnose.diagnose,
    report.report,
    export.export,
    domains.domains,
    analyse.analyse,
    compare.compare,
    validate.validate,
    inspect.inspect,
    simulate.simulate,
    demo.demo,
):
    cli.add_command(logging_options(_command))


def _collect_less_garbage() -> None:
    """Imports make half a million lasting objects, which each full collection would walk again."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or Python walks them several more times as it exits


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    # Dask's threads already fill the cores, and BLAS reads these once, when NumPy loads.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    if arguments is None:  # the process is ours
        _collect_less_garbage()
    session = Session(list(sys.argv[1:] if arguments is None else arguments))
    with session.active():
        try:
            return cli.main(session.arguments, "gwchrom", standalone_mode=False, obj=session) or 0
        except (Exception, KeyboardInterrupt) as error:
            return session.report(error)
