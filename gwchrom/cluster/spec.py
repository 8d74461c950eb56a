"""Read and validate a cluster file."""

import difflib
import importlib
import inspect
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import yaml
from dask.utils import parse_bytes

from gwchrom.errors import InputError

# dask-jobqueue's class, and a command that prints a user's live jobs, each line led by the id.
_SYSTEMS = {
    "slurm": ("SLURMJob", "squeue --noheader --all --format=%i --user"),
    "pbs": ("PBSJob", "qselect -u"),
    "sge": ("SGEJob", "qstat -u"),
    "lsf": ("LSFJob", "bjobs -u"),
    "htcondor": ("HTCondorJob", "condor_q -nobatch"),
}
_OWN = {"system", "jobs", "min_jobs", "host", "port", "shared_temp_directory", "driver"}
# Set by gwchrom, or deprecated in dask-jobqueue.
_WITHHELD = {
    *("self", "scheduler", "name", "protocol", "security", "config_name", "worker_command"),
    *("base_class_kwargs", "extra", "job_extra", "env_extra", "header_skip"),
}
_COUNTS = {"jobs", "min_jobs", "port", "cores", "processes", "job_cpu", "ncpus", "mem"}
_FLAGS = {"nanny", "use_stdin"}
_LISTS = {
    *("worker_extra_args", "job_extra_directives", "job_script_prologue", "job_directives_skip"),
    *("submit_command_extra", "cancel_command_extra"),
}
_DRIVER = {"cores": 2, "memory": "8GB"}


@dataclass(frozen=True)
class ClusterSpec:
    path: Path
    system: str
    job_class: Any
    list_command: str
    jobs: int
    min_jobs: int
    host: str | None
    port: int
    key_folder: Path
    worker: dict[str, Any]  # keywords of job_class
    driver: dict[str, Any]


def read_spec(path: str | Path) -> ClusterSpec:
    path = Path(path).expanduser()
    try:
        # Everything as text: YAML would read the wall time 12:00:00 as the number 43200.
        raw = yaml.load(path.read_text(), yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read the cluster file {path}: {cause}") from error
    try:
        return _parse(path, raw)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(path: Path, raw: Any) -> ClusterSpec:
    if not isinstance(raw, dict) or "system" not in raw:
        raise InputError(f"the key 'system' is missing. Set it to one of {', '.join(_SYSTEMS)}.")
    system = str(raw["system"]).lower()
    if system not in _SYSTEMS:
        raise _unknown("system", system, _SYSTEMS)
    try:
        importlib.import_module("cryptography")
        # Importing dask-jobqueue would make Ctrl-C exit with 0, and fail off the main thread.
        with mock.patch("signal.signal"):
            module = importlib.import_module(f"dask_jobqueue.{system}")
    except ImportError as error:
        raise InputError(
            f"job queues need {error.name}. Install gwchrom with its 'cluster' extra."
        ) from error
    class_name, list_command = _SYSTEMS[system]
    job_class = getattr(module, class_name)
    job_keys = {
        *inspect.signature(job_class.__init__).parameters,
        *inspect.signature(module.Job.__init__).parameters,
    } - _WITHHELD

    values = _section(raw, job_keys | _OWN, system)
    for key in ("jobs", "cores", "memory", *(["disk"] if system == "htcondor" else [])):
        if key not in values:
            raise InputError(f"the key {key!r} is missing.")
    for small, large in (("min_jobs", "jobs"), ("processes", "cores")):
        if values.get(small, 1) > values[large]:
            raise InputError(f"{small!r} must not exceed {large!r}.")
    if values.get("nanny") is False and values.setdefault("processes", 1) > 1:
        raise InputError("'nanny' cannot be false with several 'processes'.")
    if values.get("port", 0) > 65535:
        raise InputError("'port' must not exceed 65535.")

    worker: dict[str, Any] = {"job_name": "gwchrom", "log_directory": "gwchrom-logs"}
    worker |= {key: value for key, value in values.items() if key in job_keys}
    # The driver shares the workers' queue, account and prologue, but not their size.
    sizes = {"processes", "job_cpu", "job_mem", "ncpus", "mem"}
    driver = {key: value for key, value in worker.items() if key not in sizes}
    driver |= {"job_name": "gwchrom-driver", "processes": 1, **_DRIVER}
    driver |= _section(values.get("driver", {}), job_keys, system)
    for options in (worker, driver):
        options["log_directory"] = str(Path(options["log_directory"]).expanduser())
    return ClusterSpec(
        path=path,
        system=system,
        job_class=job_class,
        list_command=list_command,
        jobs=values["jobs"],
        min_jobs=values.get("min_jobs", 1),
        host=values.get("host"),
        port=values.get("port", 0),
        key_folder=Path(values.get("shared_temp_directory", ".")).expanduser().absolute(),
        worker=worker,
        driver=driver,
    )


def _section(raw: dict[str, Any], valid: set[str], system: str) -> dict[str, Any]:
    values = {}
    for written, value in raw.items():
        key = written.replace("-", "_")  # dask-jobqueue's own files use hyphens
        if key not in valid:
            raise _unknown(f"{system} key", written, valid)
        if value not in ("", "null", "~"):
            values[key] = _convert(key, value, system)
    return values


def _convert(key: str, value: Any, system: str) -> Any:
    if key == "driver" or (key == "job_extra_directives" and system == "htcondor"):
        wanted, valid = "a mapping", isinstance(value, dict)
    elif key in _LISTS:
        wanted = "a list of strings"
        valid = isinstance(value, list) and all(isinstance(item, str) for item in value)
    elif key in _COUNTS:
        wanted, valid = "a positive whole number", str(value).isdecimal() and int(value) > 0
        value = int(value) if valid else value
    elif key in _FLAGS:
        wanted, valid = "true or false", str(value).lower() in ("true", "false")
        value = value.lower() == "true" if valid else value
    elif key in ("memory", "disk"):
        wanted = "a size such as 16GB"
        try:
            valid = parse_bytes(str(value)) >= 10**6
        except ValueError:
            valid = False
    else:
        wanted, valid = "a single value", isinstance(value, str)
    if not valid:
        raise InputError(f"{key!r} must be {wanted}, not {value!r}.")
    return value


def _unknown(what: str, name: str, valid: Collection[str]) -> InputError:
    nearest = difflib.get_close_matches(name, valid, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of {', '.join(sorted(valid))}."
    return InputError(f"unknown {what} {name!r}. {hint}")
