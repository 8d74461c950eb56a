"""Job queues, against a real Slurm on loopback."""

import json
import os
import signal
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path

import cluster_tasks as tasks
import psutil
import pytest
from cluster_tasks import until
from distributed import Client, Security
from services import (
    ROOT,
    await_no_jobs,
    import_path,
    jobs,
    needs_slurm,
    output,
    slurm_server,
    write_cluster_file,
)

from gwchrom.cluster import connect, fleet, jobqueue, submit_driver
from gwchrom.errors import ClusterError, InputError

pytestmark = needs_slurm


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_server(tmp_path_factory.mktemp("slurm")):
        yield


@pytest.fixture
def cluster_file(slurm, tmp_path, monkeypatch):
    """Writes a cluster file; afterwards nothing may be left behind."""
    folder = tmp_path / "my run"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", import_path())
    monkeypatch.setattr(fleet, "TICK_SECONDS", 0.1)
    monkeypatch.setattr(fleet, "QUEUE_SECONDS", 0.2)
    yield partial(write_cluster_file, folder)
    assert not list(folder.glob("*.pem"))
    await_no_jobs(folder)


def test_workers_use_tls_and_a_cancelled_job_is_replaced(cluster_file, tmp_path):
    with connect(cluster=cluster_file(nanny=True)) as executor:
        (key,) = Path.cwd().glob("*.pem")
        assert stat.S_IMODE(key.stat().st_mode) == 0o600
        listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        assert [f"tls://127.0.0.1:{c.laddr.port}" for c in listening] == [executor._address]
        with pytest.raises(OSError):
            Client(executor._address, security=Security.temporary(), timeout=0.3)

        shared = executor.share(tasks.Counted(tmp_path / "arrivals"))
        held = executor.submit(tasks.hold, tmp_path / "gate")
        first = psutil.Process(tasks.holder(tmp_path / "gate"))
        assert {c.laddr.ip for c in first.net_connections()} == {"127.0.0.1"}
        output("scancel", *jobs())
        until(lambda: not first.is_running() or first.status() == psutil.STATUS_ZOMBIE)
        (tmp_path / "gate").touch()
        assert held.result() != first.pid
        assert executor.submit(tasks.weigh, shared).result() == 5_000_000


def test_a_silent_worker_loses_its_tasks(cluster_file, tmp_path, monkeypatch):
    monkeypatch.setattr(jobqueue, "WORKER_SILENCE_SECONDS", 1)
    monkeypatch.setattr(fleet, "RESTART_SECONDS", 0.2)
    with connect(cluster=cluster_file()) as executor:
        held = executor.submit(tasks.hold, tmp_path / "gate")
        frozen = tasks.holder(tmp_path / "gate")
        os.kill(frozen, signal.SIGSTOP)
        (tmp_path / "gate").touch()
        assert held.result() != frozen


def test_jobs_follow_the_amount_of_work(cluster_file, tmp_path, monkeypatch):
    with connect(cluster=cluster_file(jobs=2, cores=2, processes=2, nanny=True)) as executor:
        until(lambda: executor.cores() == 4)
        monkeypatch.setattr(fleet, "IDLE_SECONDS", 0.3)
        until(lambda: len(jobs()) == 1)
        held = [executor.submit(tasks.hold, tmp_path / "gate") for _ in range(9)]
        until(lambda: len(jobs()) == 2)
        assert not any(task.done() for task in held)


def test_jobs_that_never_start_a_worker_end_the_run(cluster_file):
    path = cluster_file(job_script_prologue=["exit 1"])
    with pytest.raises(ClusterError, match=r"3 jobs ended .*gwchrom-logs"), connect(cluster=path):
        pass


def test_a_refused_job_is_bad_input(cluster_file):
    path = cluster_file(queue="absent")
    with pytest.raises(InputError, match=r"refused.*invalid partition"), connect(cluster=path):
        pass
    with pytest.raises(InputError, match=r"refused.*invalid partition"):
        submit_driver(path, ["true"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_leaves_no_job_or_key(cluster_file, number):
    path = cluster_file(job_extra_directives=["--hold"])
    script = f"""
import signal
from gwchrom.cluster import connect
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with connect(cluster={str(path)!r}):
        pass
except KeyboardInterrupt:
    raise SystemExit(130)
"""
    driver = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True)
    try:
        until(jobs)
        assert list(Path.cwd().glob("*.pem"))
        driver.send_signal(number)
        assert (driver.communicate(timeout=60)[1], driver.returncode) == ("", 128 + number)
    finally:
        driver.kill()


def test_the_driver_runs_as_a_job_and_submits_its_own_workers(cluster_file):
    script = """
import json, pathlib, sys
from gwchrom.cluster import connect
with connect(cluster="cluster.yaml") as executor:
    arguments = executor.submit(list, sys.argv[1:]).result()
pathlib.Path("out.json").write_text(json.dumps(arguments))
"""
    awkward = ["a b", "it's", '"$HOME"', "100%s", "*", ""]
    job = submit_driver(cluster_file(), [sys.executable, "-c", script, *awkward])
    assert job in jobs()
    until(lambda: job not in jobs())
    assert json.loads(Path("out.json").read_text()) == awkward


def test_the_batch_script_samples_and_then_resumes(cluster_file, monkeypatch):
    stand_in = Path("gwchrom").absolute()
    stand_in.write_text('#!/bin/sh\nmkdir -p "a run.zarr"\nprintf "%s|" "$@" >> calls\n')
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    for _ in range(2):
        output("sbatch", ROOT / "deploy/slurm.sbatch", "x.cool", "a run.zarr", "--seed", "1")
        until(lambda: not jobs())
    assert Path("calls").read_text() == (
        "sample|x.cool|-o|a run.zarr|-p|8|--seed|1|resume|a run.zarr|-p|8|"
    )
