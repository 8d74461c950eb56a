"""A scheduler and workers in processes of their own, on loopback."""

import logging
import shutil
import signal
import socket
from contextlib import closing
from pathlib import Path

import cluster_tasks as tasks
import pytest
from cluster_tasks import until
from distributed import Client
from services import Cluster

import gwchrom
from gwchrom.cluster import connect, remote
from gwchrom.errors import ClusterError, InputError


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="1")
    yield cluster
    cluster.close()


def test_work_and_shared_values_survive_the_loss_of_workers(cluster, tmp_path, caplog):
    caplog.set_level(logging.INFO, "gwchrom")
    arrivals, gate = tmp_path / "arrivals", tmp_path / "gate"
    first = cluster.worker()
    with connect(scheduler=str(cluster.file)) as executor:
        assert "Waiting for a worker" in caplog.text
        shared = executor.share(tasks.Counted(arrivals))
        for _ in range(5):
            earlier = executor.submit(tasks.weigh, shared)
            assert earlier.result() == 5_000_000
        del shared  # `earlier` still needs it, to be computed again
        held = executor.submit(tasks.hold, gate)
        assert tasks.holder(gate) == first.pid
        first.kill()
        first.wait()
        gate.touch()
        second = cluster.worker(OPENBLAS_NUM_THREADS="2")
        assert executor.submit(tasks.echo, [held, earlier]).result() == ([second.pid, 5_000_000],)
        assert arrivals.read_text().split() == [str(first.pid), str(second.pid)]
        assert executor.submit(tasks.blas_threads).result() == {1}
        with pytest.raises(FileNotFoundError):
            executor.submit(open, tmp_path / "absent").result()

        cluster.worker()
        with pytest.raises(ClusterError, match="2 workers in a row died"):
            executor.submit(tasks.die).result()


def test_tasks_with_one_input_spread_without_being_stolen(tmp_path):
    with closing(Cluster(tmp_path, DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING="False")) as cluster:
        workers = {cluster.worker().pid for _ in range(2)}
        with connect(scheduler=cluster.address) as executor:
            until(lambda: executor.cores() == 2)
            gate = executor.submit(tmp_path.joinpath, "gate")
            held = [executor.submit(tasks.hold, gate) for _ in workers]
            until(lambda: len(list(tmp_path.glob("gate.*"))) == 2)
            (tmp_path / "gate").touch()
            assert {task.result() for task in held} == workers


def test_a_users_client_is_left_open_and_clean(cluster, tmp_path):
    cluster.worker()
    with Client(cluster.address, set_as_default=False) as client:
        with connect(client=client) as executor:
            writer = executor.submit(tasks.write_for_ever, executor.share(tmp_path / "out"))
            until((tmp_path / "out").exists)
            assert not writer.done()
        size = (tmp_path / "out").stat().st_size
        assert client.submit(abs, -1).result(timeout=30) == 1  # so the only thread is free
        assert (tmp_path / "out").stat().st_size == size
        assert not client.run_on_scheduler(
            lambda dask_scheduler: dask_scheduler.plugins["gwchrom"]._runs
        )
    with pytest.raises(InputError, match="closed"), connect(client=client):
        pass


def test_checks_apply_to_present_and_later_workers(cluster):
    first = cluster.worker(STORE="here")
    with connect(scheduler=cluster.address) as executor:
        with pytest.raises(FileNotFoundError, match="OTHER is not visible"):
            executor.require(tasks.needs_variable, "OTHER")
        executor.require(tasks.needs_variable, "STORE")
        assert executor.submit(abs, -1).result() == 1
        first.kill()
        first.wait()
        cluster.worker()
        with pytest.raises(FileNotFoundError, match="STORE is not visible"):
            executor.submit(abs, -1).result()


def test_a_worker_with_other_software_is_refused_early_or_late(cluster, tmp_path):
    other = tmp_path / "other"
    shutil.copytree(Path(gwchrom.__file__).parent, other / "gwchrom")
    (other / "gwchrom" / "patch.py").write_text("changed = True\n")
    (other / "numba-0.1.dist-info").mkdir()
    (other / "numba-0.1.dist-info" / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
    refusal = r"has numba 0\.1 \(the driver has .*gwchrom source"
    first = cluster.worker()
    with connect(scheduler=cluster.address) as executor:
        first.kill()
        first.wait()
        cluster.worker(PYTHONPATH=str(other))
        with pytest.raises(InputError, match=refusal):
            executor.submit(abs, -1).result()
    with pytest.raises(InputError, match=refusal), connect(scheduler=cluster.address):
        pass


def test_a_worker_without_gwchrom_is_refused(cluster, tmp_path):
    (tmp_path / "gwchrom.py").write_text("raise ModuleNotFoundError('no gwchrom')\n")
    cluster.worker(PYTHONPATH=str(tmp_path))
    with pytest.raises(InputError, match="cannot import"), connect(scheduler=cluster.address):
        pass


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler_raises(cluster, tmp_path, monkeypatch, fault):
    cluster.worker()
    with pytest.raises(ClusterError, match="scheduler"):  # noqa: SIM117
        with connect(scheduler=cluster.address) as executor:
            held = executor.submit(tasks.hold, tmp_path / "gate")
            tasks.holder(tmp_path / "gate")
            monkeypatch.setattr(remote, "SILENCE_SECONDS", 0.4)
            monkeypatch.setattr(remote, "_CLOSE_SECONDS", 0.2)
            cluster.scheduler.send_signal(fault)
            held.result()


def test_an_unreachable_scheduler_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    (tmp_path / "empty.json").write_text("{}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for scheduler in (
            *(f"{scheme}127.0.0.1:{port}" for scheme in ("", "tcp://", "tls://", "http://")),
            str(tmp_path / "absent.json"),
            str(tmp_path / "empty.json"),
        ):
            with pytest.raises(InputError) as caught, connect(scheduler=scheduler):
                pass
            assert scheduler in str(caught.value) and "\n" not in str(caught.value)
