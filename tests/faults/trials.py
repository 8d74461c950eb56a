"""The faults. Each strikes while one write is held, at a place that its seed chooses."""

import errno
import os
import random
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import numpy as np
from cluster_tasks import until
from services import await_no_jobs, jobs, output, write_cluster_file

from faults.rig import FINISHED, PRELOAD, PROFILES, assert_same_files, assert_same_run
from faults.trap import Trap
from gwchrom.errors import InputError
from gwchrom.scheduling.tasks import checkpoint_name
from gwchrom.store import open_store, schema

WARM_UP, SAMPLING, CHECK = "warm-up", "sampling", "check"


class Trial(ExitStack):
    """One run of a profile, to be disturbed in a stage. A fault is a function of a trial."""

    def __init__(self, rig, profile, stage, seed):
        super().__init__()
        self.rig, self.profile, self.stage = rig, profile, stage
        self.folder, self.reference = rig.new_folder(), rig.reference(profile)
        self.store, self.resumes = self.folder / "run.zarr", 0
        self._random = random.Random(seed)

    def on_slurm(self, **changes):
        self.rig.start_slurm()
        return "--cluster", write_cluster_file(self.folder, *PRELOAD, **changes)

    def start(self, where, writer="worker", trap=None):
        """Run until a write of a worker or of the driver is held."""
        self.where, self.trap = where, trap or self._aim(writer)
        self.driver = self.rig.sample(self.profile, self.folder, self.store, *where)
        self.writer, self.partial = self.driver.reaches(self.trap.caught)
        self.held = self.partial.name.rsplit(".", 2)[0]
        if self.stage == CHECK:
            assert open_store(self.store).draws() < self.reference.draws(), "it is never extended"

    def _aim(self, writer):
        saved, pick = self.reference.attributes(), self._random.choice
        last = saved["plan"]["round"]
        first = last - saved["segments"]  # the checkpoint that sampling starts from
        chain = pick(range(self.reference.chains))
        round = pick(range(1, first + 1) if self.stage == WARM_UP else range(first + 1, last + 1))
        checkpoint = f"{schema.CHECKPOINTS}/{checkpoint_name(chain, round)}.npz"
        segment, arm = round - first - 1, partial(Trap, self.rig.traps)
        if self.stage == SAMPLING and PROFILES[self.profile].segments > 1:
            checkpoint = self.reference.layout.key(chain, segment, 0)  # not every round has one
        if self.stage == CHECK:
            return arm("run.zarr/zarr.json", holding='"verdict"')
        if writer == "driver":
            later = [f"{schema.STATS}/lp/c.0.0.0", f"{schema.POSITION}/zarr.json"]
            targets = ["run.zarr/zarr.json", *later * (self.stage == SAMPLING)]
            return arm(pick(targets), after=self.store / checkpoint)
        if self.stage == WARM_UP:
            return arm(checkpoint)
        draws = self.reference.layout.key(chain, segment, 0)
        return arm(pick([checkpoint, draws, f"{schema.STAGED_STATS}/{chain}.{segment}.npz"]))

    def worker(self, *, writing=True):
        return next(w for w in self.rig.workers if (w.pid == self.writer) == writing)

    def tear(self):
        """Leave the held file as a kill half-way through writing it would."""
        os.truncate(self.partial, self.partial.stat().st_size // 2)

    def resume(self, where=None):
        """First, what the stopped run shows must be the start of the undisturbed one."""
        shown = open_store(self.store).read_positions()
        np.testing.assert_array_equal(shown, self.reference.read_positions(slice(shown.shape[1])))
        self.where, self.resumes = where or self.where, self.resumes + 1
        self.driver = self.rig.command(self.profile, self.folder, "resume", self.store, *self.where)

    def conclude(self):
        """The run must finish as the undisturbed one did."""
        self.driver.ends(*FINISHED)
        assert_same_run(self.store, self.reference)
        assert_same_files(self.store, self.reference)
        self.assert_nothing_left()

    def assert_nothing_left(self):
        if "--cluster" in self.where:
            await_no_jobs(self.folder)
            assert not list(self.folder.glob("*.pem"))
        else:
            self.rig.await_idle()


def _kill(process):
    process.kill()
    process.wait()


def kill_writing_worker(trial):
    trial.start(trial.rig.scheduler())
    _kill(trial.worker())
    trial.tear()
    trial.trap.release()


def kill_other_worker(trial):
    trial.start(trial.rig.scheduler())
    _kill(trial.worker(writing=False))
    trial.trap.release()


def kill_scheduler(trial):
    trial.start(trial.rig.scheduler())
    trial.rig.client.close()
    _kill(trial.rig.cluster.scheduler)
    trial.trap.release()
    assert "Continue with: gwchrom resume" in trial.driver.ends(1)
    for worker in trial.rig.workers:
        worker.wait(120)
    trial.rig.stop_cluster()
    trial.resume(trial.rig.scheduler())


def kill_writing_driver(trial):
    trial.start(trial.rig.scheduler(), "driver")
    _kill(trial.driver.process)
    trial.tear()
    trial.trap.release()
    trial.resume()


def kill_driver(trial):
    """Its workers live on, and one finishes a write."""
    trial.start(trial.rig.scheduler())
    _kill(trial.driver.process)
    trial.trap.release()
    trial.resume()


def kill_driver_on_s3(trial):
    """An upload cannot be held, so this strikes after the first commit. The lease must lapse."""
    trial.enter_context(trial.rig.s3())
    trial.store, trial.held, trial.where = "s3://runs/run.zarr", "none", trial.rig.scheduler()
    trial.driver = trial.rig.sample(trial.profile, trial.folder, trial.store, *trial.where)

    def has_draws():
        time.sleep(0.1)  # the mock shares this process
        with suppress(InputError):
            return open_store(trial.store).draws()

    trial.driver.reaches(has_draws)
    _kill(trial.driver.process)
    assert open_store(trial.store).draws() < trial.reference.draws()
    trial.resume()


def run_task_twice(trial):
    """A worker freezes and is given up. It wakes, and writes, when the run has moved on."""
    trial.start(trial.rig.scheduler())
    client, frozen = trial.rig.client, trial.worker()
    address = trial.rig.addresses()[frozen.pid]
    frozen.send_signal(signal.SIGSTOP)
    client.sync(client.scheduler.unregister, address=address, stimulus_id="frozen")
    later = Trap(trial.rig.traps, "diagnostics/zarr.json")  # after the last draw
    trial.trap.release()
    trial.driver.reaches(later.caught)
    frozen.send_signal(signal.SIGCONT)
    until(lambda: not trial.partial.exists())
    _kill(frozen)
    later.release()


@contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill_disk(trial):
    disk = trial.enter_context(small_disk(trial.folder / "disk"))
    trial.store = disk / "run.zarr"
    trial.start(trial.rig.scheduler())

    def fill():  # again and again, since the run frees a little as it replaces files
        try:
            with (disk / "ballast").open("ab", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(65_536))
        except OSError as error:
            assert error.errno == errno.ENOSPC

    fill()
    trial.trap.release()
    until(lambda: fill() or trial.driver.process.poll() is not None)
    said = trial.driver.ends(1)
    assert "is full" in said and "Continue with: gwchrom resume" in said
    trial.assert_nothing_left()
    (disk / "ballast").unlink()
    trial.resume()


def cancel_job(trial):
    trial.start(trial.on_slurm())
    cancelled = jobs()
    output("scancel", *cancelled)
    trial.driver.reaches(lambda: set(jobs()) - set(cancelled))
    trial.trap.release()


def kill_driver_of_jobs(trial):
    """The scheduler dies with it. Its jobs must end by themselves."""
    trial.start(trial.on_slurm(nanny=True))
    _kill(trial.driver.process)
    trial.trap.release()
    await_no_jobs(trial.folder, 120)
    assert list(trial.folder.glob("*.pem"))
    trial.resume()


def stop_driver(trial, number, where):
    trial.start(where)
    trial.driver.process.send_signal(number)
    said = trial.driver.ends(1)
    assert f"Interrupted.\nContinue with: gwchrom resume {trial.store} {where[0]} " in said
    trial.trap.release()
    trial.assert_nothing_left()
    trial.resume()


def press_ctrl_c(trial):
    stop_driver(trial, signal.SIGINT, trial.rig.scheduler())


def terminate_driver(trial):
    stop_driver(trial, signal.SIGTERM, trial.rig.scheduler())


def terminate_driver_of_jobs(trial):
    stop_driver(trial, signal.SIGTERM, trial.on_slurm())
