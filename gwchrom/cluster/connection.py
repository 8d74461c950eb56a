"""Choose where tasks run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from gwchrom.cluster.executor import DaskExecutor
from gwchrom.cluster.local import local_executor


@contextmanager
def connect(
    *,
    nproc: int | None = None,
    scheduler: str | None = None,
    cluster: str | Path | None = None,
    client: Client | None = None,
) -> Iterator[DaskExecutor]:
    with local_executor(nproc) as executor:
        yield executor
