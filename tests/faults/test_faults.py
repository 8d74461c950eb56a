"""A quick subset of benchmarks/faults.py, and what users do to runs that are live or finished."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from cluster_tasks import until
from services import S3_SECRET, jobs, needs_slurm

import gwchrom
from faults import trials
from faults.rig import FINISHED, PATIENCE, Rig, assert_same_run
from faults.trap import Trap
from faults.trials import CHECK, SAMPLING, WARM_UP, Trial
from gwchrom.errors import InputError
from gwchrom.store import StoreBusy, open_ensemble, open_store, status

# The tests share servers and undisturbed runs, which are most of their cost.
pytestmark = pytest.mark.xdist_group("faults")


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults")) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig, request):
    failed = request.session.testsfailed
    yield shared_rig
    if request.session.testsfailed > failed:
        shared_rig.reset()


def survives(rig, fault, profile, stage):
    with Trial(rig, profile, stage, seed=0) as trial:
        fault(trial)
        trial.conclude()


@pytest.mark.parametrize(
    ("fault", "profile", "stage"),
    [
        (trials.kill_writing_driver, "open-ended", CHECK),
        (trials.press_ctrl_c, "short", WARM_UP),
        (trials.terminate_driver, "short", SAMPLING),
        (trials.run_task_twice, "fixed", SAMPLING),
        (trials.kill_writing_worker, "short split", SAMPLING),
    ],
)
def test_a_fault_changes_no_draw(rig, fault, profile, stage):
    survives(rig, fault, profile, stage)


def test_a_full_disk_stops_a_run_that_then_resumes(rig, tmp_path):
    try:
        with trials.small_disk(tmp_path / "probe"):
            pass
    except subprocess.CalledProcessError:
        pytest.skip("needs the right to mount a tmpfs")
    survives(rig, trials.fill_disk, "short", WARM_UP)


@needs_slurm
def test_a_submitted_run_on_slurm_leaves_no_job_or_key(rig):
    with Trial(rig, "short", SAMPLING, seed=0) as trial:
        trial.where = trial.on_slurm(driver={"cores": 1, "memory": "1GB"})
        rig.sample("short", trial.folder, trial.store, *trial.where, "--submit").ends(0)
        until(lambda: not jobs(), PATIENCE)
        assert_same_run(trial.store, trial.reference)
        trial.assert_nothing_left()


def test_a_live_run_can_be_read_but_not_driven_twice(rig):
    with Trial(rig, "fixed", SAMPLING, seed=0) as trial:
        # Held just after the first commit.
        trial.start(rig.scheduler(), trap=Trap(rig.traps, "lp/zarr.json"))
        seen, live = status(trial.store), open_ensemble(trial.store).posterior.position
        assert seen.state == SAMPLING and str(trial.driver.process.pid) in seen.driver
        assert 0 < seen.draws < trial.reference.draws()
        np.testing.assert_array_equal(live, trial.reference.read_positions(slice(seen.draws)))
        with pytest.raises(StoreBusy):
            gwchrom.resume(trial.store)
        with pytest.raises(StoreBusy):
            gwchrom.sample(rig.map, trial.store, force=True)
        trial.trap.release()
        trial.conclude()


def test_added_draws_equal_a_longer_run_unless_the_input_has_changed(rig):
    folder = rig.new_folder()
    store, changed = folder / "run.zarr", shutil.copy(rig.map, folder)
    rig.sample("fixed", folder, store, "--draws", 30, "-p", 1).ends(*FINISHED)
    with h5py.File(changed, "r+") as file:
        file["pixels/count"][1] += 1
    with pytest.raises(InputError, match="checksum differs"):
        gwchrom.resume(store, input=changed, draws=70, progress=False)
    assert open_store(store).draws() == 30
    rig.command("fixed", folder, "resume", store, "--draws", 70, "-p", 2).ends(*FINISHED)
    assert_same_run(store, rig.reference("fixed"))


def test_a_run_to_s3(rig):
    folder, url = rig.new_folder(), "s3://runs/run.zarr"
    with rig.s3() as s3:
        said = rig.sample("short", folder, url, *rig.scheduler([{}])).ends(*FINISHED)
        assert_same_run(url, rig.reference("short"))
        stored = b"".join(s3.cat(s3.find("runs")).values())
    assert S3_SECRET.encode() not in stored and S3_SECRET not in said
    assert "Unclosed" not in said and not list(folder.iterdir())
