"""Build and submit the batch jobs of workers, and of the driver itself."""

import asyncio
import shlex
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gwchrom.cluster.spec import ClusterSpec, read_spec
from gwchrom.errors import InputError

_ENVIRONMENT = ("NUMBA_NUM_THREADS=1", "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]")


def worker_job(spec: ClusterSpec, scheduler: str, name: str, key_file: Path) -> Any:
    """A job whose workers speak only TLS and serve no web page."""
    options = dict(spec.worker)
    python = options.get("python", shlex.quote(sys.executable))
    # exec, because a worker that hangs as it closes would outlive a shell that the queue kills.
    options["python"] = f"exec env {shlex.join(_ENVIRONMENT)} {python}"
    arguments = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--protocol", "tls"]
    for flag in ("--tls-ca-file", "--tls-cert", "--tls-key"):
        arguments += [flag, shlex.quote(str(key_file))]
    options["worker_extra_args"] = [*options.get("worker_extra_args", []), *arguments]
    # Relative paths, the store's among them, must mean what they mean to the driver.
    options["job_script_prologue"] = _prologue(options)
    return _job(spec, options, scheduler, name)


def driver_job(spec: ClusterSpec, argv: Sequence[str]) -> Any:
    options = spec.driver | {"job_script_prologue": _prologue(spec.driver)}
    job = _job(spec, options, "", "gwchrom-driver")
    command = f"exec {shlex.join(argv)}"  # exec, so that the queue's SIGTERM reaches the driver
    if spec.system == "htcondor":  # its script is one line of a submit file, where $ is special
        if "\n" in command:
            raise InputError("HTCondor cannot pass an argument that contains a line break.")
        command = "; ".join([*options["job_script_prologue"], command.replace("$", "$(DOLLAR)")])
    job._command_template = command
    return job


def submit_driver(cluster: str | Path, argv: Sequence[str]) -> str:
    """Run the command `argv` as a batch job in the current directory, and return the job's id."""
    spec = read_spec(cluster)
    job = driver_job(spec, argv)
    with ThreadPoolExecutor(1) as thread:  # the caller's thread may have a running event loop
        thread.submit(asyncio.run, submit(spec, job)).result()
    return str(job.job_id)


async def submit(spec: ClusterSpec, job: Any) -> None:
    try:
        await job.start()
    except FileNotFoundError as error:
        raise InputError(
            f"{spec.path} is for {spec.system}, but {error.filename} was not found. "
            "Run this on a host that can submit jobs."
        ) from error
    except (RuntimeError, ValueError, OSError) as error:
        cause = " ".join((str(error).rpartition("stderr:")[2].strip() or str(error)).split())
        raise InputError(f"{spec.system} refused a job from {spec.path}: {cause}") from error


def _prologue(options: dict[str, Any]) -> list[str]:
    return [f"cd {shlex.quote(str(Path.cwd()))} || exit", *options.get("job_script_prologue", [])]


def _job(spec: ClusterSpec, options: dict[str, Any], scheduler: str, name: str) -> Any:
    try:
        return spec.job_class(scheduler, name=name, **options)
    except (ValueError, KeyError, OSError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{spec.path} does not make a {spec.system} job: {cause}") from error
