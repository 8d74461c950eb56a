"""A tiny map, its undisturbed runs, and a cluster to repeat them on."""

import itertools
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
from cluster_tasks import until
from distributed import Client
from services import Cluster, import_path, s3_server, slurm_server

from faults import trap
from gwchrom.simulation import simulate
from gwchrom.store import open_ensemble, open_store

PATIENCE = 300  # seconds; a first run compiles its kernels, perhaps on a loaded machine
FINISHED = (0, 3)
PRELOAD = ("--preload", "faults.trap")


class Profile(NamedTuple):
    options: str
    crew_work: int = 0
    segments: int = 1  # per job


PROFILES = {
    "fixed": Profile("--chains 2 --draws 70 --tune 10"),
    # It fails a check and is extended, within a budget that ends it soon after.
    "open-ended": Profile("--chains 4 --max-sweeps 450 --tune 10", segments=2),
    # A crew per chromosome, and fewer chains than the cluster has cores.
    "split": Profile("--chains 2 --draws 50 --tune 10", crew_work=1),
    "short split": Profile("--chains 1 --draws 25 --tune 2", crew_work=1),
    "short": Profile("--chains 1 --draws 30 --tune 2"),
}


class Command:
    """One `gwchrom` command, in a process of its own."""

    def __init__(self, arguments, folder, log):
        self._log = log
        with log.open("w") as file:
            command = [sys.executable, "-m", "faults.driver", *map(str, arguments)]
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": import_path()},
                stdout=file,
                stderr=file,
            )

    @property
    def said(self):
        return self._log.read_text()

    def ends(self, *statuses):
        status = self.process.wait(PATIENCE)
        assert status in statuses and "Traceback" not in self.said, f"{status}: {self.said}"
        return self.said

    def reaches(self, condition):
        """Wait for a condition that must come before the command ends."""
        until(lambda: condition() or self.process.poll() is not None, PATIENCE)
        value = condition()
        assert value, f"It ended first: {self.said}"
        return value


class Rig(ExitStack):
    """Servers start when first needed and serve many runs, as a site's would."""

    def __init__(self, folder, host="127.0.0.1", **scheduler_variables):
        super().__init__()
        self.folder, self.map, self.traps = folder, folder / "map.cool", folder / "traps"
        self.traps.mkdir()
        simulate(self.map, kind="structure", chromosomes="6M,4M", resolution=200_000, contacts=2e4)
        self.cluster, self.client, self.workers = None, None, []
        self._commands = []
        self._host, self._variables = host, scheduler_variables
        self._numbers, self._references, self._has_slurm = itertools.count(), {}, False
        os.environ[trap.VARIABLE] = str(self.traps)
        self.callback(os.environ.pop, trap.VARIABLE)

    def new_folder(self):
        (folder := self.folder / f"run{next(self._numbers)}").mkdir()
        return folder

    def command(self, profile, folder, *arguments):
        log = self.folder / f"{folder.name}-{next(self._numbers)}.log"
        command = Command([*PROFILES[profile][1:], *arguments], folder, log)
        self._commands.append(command)
        return command

    def sample(self, profile, folder, store, *options):
        own = PROFILES[profile].options.split()
        return self.command(profile, folder, "sample", self.map, "-o", store, *own, *options)

    def reference(self, profile):
        """The store of an undisturbed run, made by one thread."""
        if profile not in self._references:
            folder = self.new_folder()
            self.sample(profile, folder, "run.zarr", "-p", 1).ends(*FINISHED)
            self._references[profile] = open_store(folder / "run.zarr")
        return self._references[profile]

    def scheduler(self, places=({}, {})):
        """Options to run on a scheduler with a worker of two threads in each of the places."""
        if self.cluster is None:
            self.cluster = Cluster(self.folder, self._host, **self._variables)
            self.client = Client(self.cluster.address, set_as_default=False)
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for place in places[len(self.workers) :]:
            self.workers.append(self.cluster.worker(*PRELOAD, threads=2, **place))
        alive = {worker.pid for worker in self.workers}
        until(lambda: set(self.addresses()) == alive, PATIENCE)
        return "--scheduler", self.cluster.address

    def addresses(self):
        """The workers that answer, by process id."""
        return {pid: where for where, pid in self.client.run(os.getpid, on_error="ignore").items()}

    def stop_cluster(self):
        if self.cluster:
            self.client.close()
            self.cluster.close()
        self.cluster = None

    def reset(self):
        """Stop whatever a failed trial left, so that it cannot spoil the next."""
        for command in self._commands:
            command.process.kill()
            command.process.wait()
        self.stop_cluster()
        for file in self.traps.iterdir():
            file.unlink()

    def __exit__(self, *exception):
        self.reset()
        return super().__exit__(*exception)

    @contextmanager
    def s3(self):
        """Workers take the endpoint from their own environment, so they are started anew."""
        self.stop_cluster()
        with s3_server(self.new_folder()) as client:
            try:
                yield client
            finally:
                self.stop_cluster()

    def start_slurm(self):
        if not self._has_slurm:
            self.enter_context(slurm_server(self.new_folder()))
        self._has_slurm = True

    def await_idle(self):
        """Wait until the scheduler has no task and no shared value of any run."""

        def holdings(dask_scheduler):
            return len(dask_scheduler.tasks) + len(dask_scheduler.plugins["gwchrom"]._runs)

        until(lambda: not self.client.run_on_scheduler(holdings))


def assert_same_run(path, reference):
    """The same bits in every array that a user can read, and the same decisions."""
    found, wanted = open_ensemble(path), open_ensemble(reference.path)
    assert found.posterior.position.size and set(found.groups) == set(wanted.groups)
    for group in wanted.groups:
        assert set(found[group].variables) == set(wanted[group].variables)
        for name, variable in wanted[group].variables.items():
            np.testing.assert_array_equal(found[group][name], variable, f"{group}/{name}")
    for name in ("plan", "weights", "diagnostics", "state"):
        assert found.attrs[name] == wanted.attrs[name], name


def assert_same_files(path, reference):
    found, wanted = ({key for key, _ in s.files.walk()} for s in (open_store(path), reference))
    assert found <= wanted, f"Left in the store: {sorted(found - wanted)}"
