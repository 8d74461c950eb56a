"""Choose where tasks run."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from distributed import Client

from gwchrom.cluster.executor import DaskExecutor
from gwchrom.cluster.jobqueue import jobqueue_executor
from gwchrom.cluster.local import local_executor
from gwchrom.cluster.remote import client_executor, scheduler_executor
from gwchrom.errors import InputError

logger = logging.getLogger("gwchrom")


def connect(
    *,
    nproc: int | None = None,
    scheduler: str | None = None,
    cluster: str | Path | None = None,
    client: Client | None = None,
) -> AbstractContextManager[DaskExecutor]:
    """A context that yields an executor once it has a worker, and stops its tasks on leaving.

    Parameters
    ----------
    nproc
        Threads of the default, in-process cluster. By default, every core this process may use.
    scheduler
        The address or scheduler file of a running Dask scheduler.
    cluster
        A YAML file that describes batch jobs, which are submitted now and cancelled on leaving.
    client
        A Dask client, which is left open.
    """
    places = {"scheduler": scheduler, "cluster": cluster, "client": client}
    given = [name for name, value in places.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each say where to run. Give only one.")
    if given and nproc is not None:
        logger.warning("nproc has no effect with a %s: its workers set the cores.", given[0])
    if client is not None:
        return client_executor(client)
    if scheduler is not None:
        return scheduler_executor(str(scheduler))
    if cluster is not None:
        return jobqueue_executor(cluster)
    return local_executor(nproc)
