"""Run tasks on Dask: in this process, on a running scheduler, or through a job queue."""

from gwchrom.cluster.batch import submit_driver
from gwchrom.cluster.connection import connect
from gwchrom.cluster.executor import DaskExecutor

__all__ = ["DaskExecutor", "connect", "submit_driver"]
