import asyncio
import copy
import gc
import subprocess
import sys
import threading
import weakref

import dask.config
import dask.system
import numpy as np
import psutil
import pytest
from cluster_tasks import blas_threads, echo, hold, holder, until, write_for_ever
from distributed import default_client

from gwchrom.cluster import connect, worker
from gwchrom.errors import ClusterError, InputError

CALLS = []


def record(label):
    CALLS.append(label)


def fail_once(message):
    CALLS.append(message)
    if CALLS.count(message) == 1:
        raise SystemError(message)
    return "done"


def test_a_task_is_repeated_only_after_pythons_own_race_in_parsing():
    with connect(nproc=1) as executor:
        assert executor.submit(fail_once, "AST constructor recursion depth").result() == "done"
        with pytest.raises(SystemError, match="another"):
            executor.submit(fail_once, "another").result()


def test_futures_arrive_as_their_results():
    with connect(nproc=1) as executor:
        first, shared = executor.submit(abs, -1), executor.share("big")
        task = executor.submit(echo, first, [shared, [first]], (len, "x"), {"a": None})
        assert task.result() == (1, ["big", [1]], (len, "x"), {"a": None})
        assert shared.done() and shared.result() == "big"


def test_a_shared_value_is_not_copied_and_outlives_its_handle():
    value = np.zeros(3)
    with connect(nproc=1) as executor:
        assert executor.submit(id, executor.share(value)).result() == id(value)


def test_equal_calls_are_separate_tasks_and_higher_priority_runs_first(tmp_path):
    CALLS.clear()
    with connect(nproc=1) as executor:
        blocker = executor.submit(hold, tmp_path / "gate")
        holder(tmp_path / "gate")
        tasks = [executor.submit(record, rank, priority=rank) for rank in (1, 3, 0.5, 3, 9, 2)]
        until(lambda: len(executor._server.state.ready) == len(tasks))
        executor.wait_any([blocker, *tasks], timeout=0.01)
        assert not blocker.done()
        (tmp_path / "gate").touch()
        for task in tasks:
            task.result()
    assert CALLS == [9, 3, 3, 2, 1, 0.5]


def test_dropping_a_future_frees_its_value():
    with connect(nproc=1) as executor:
        futures = [executor.submit(np.zeros, 10), executor.share(np.zeros(10))]
        values = [weakref.ref(future.result()) for future in futures]
        assert all(value() is not None for value in values)
        del futures
        until(lambda: (gc.collect(), all(value() is None for value in values))[1], seconds=10)


def test_a_tasks_error_is_raised_as_itself(tmp_path):
    with connect(nproc=1) as executor:
        failed = executor.submit(open, tmp_path / "absent")
        for task in (failed, executor.submit(echo, failed)):
            with pytest.raises(FileNotFoundError, match="absent"):
                task.result()
        with pytest.raises(FileNotFoundError):
            executor.require(open, tmp_path / "absent")
    with pytest.raises(ClusterError, match="closed"):
        executor.submit(echo)


def test_it_opens_no_socket_and_leaves_the_process_as_it_was():
    config, blas = copy.deepcopy(dask.config.config), blas_threads()
    sockets, threads = psutil.Process().net_connections(), set(threading.enumerate())
    with connect() as executor:
        assert executor.submit(blas_threads).result() == {1}
        assert executor.cores() == dask.system.cpu_count()
        assert set(psutil.Process().net_connections()) <= set(sockets)
        assert dask.config.config == config
        with pytest.raises(ValueError, match="No clients found"):
            default_client()
    assert dask.config.config == config
    assert blas_threads() == blas
    until(lambda: set(threading.enumerate()) <= threads, seconds=10)


def test_it_works_inside_a_running_event_loop():
    async def cell():
        with connect(nproc=1) as executor:
            return executor.submit(abs, -2).result()

    assert asyncio.run(cell()) == 2


def test_threads_are_not_oversubscribed(caplog):
    with connect(nproc=10_000) as executor:
        assert executor.cores() == dask.system.cpu_count()
    assert "not 10000" in caplog.text


@pytest.mark.parametrize("options", [{"nproc": 0}, {"scheduler": "a:1", "cluster": "b.yaml"}])
def test_bad_options(options):
    with pytest.raises(InputError), connect(**options):
        pass


def test_running_tasks_have_stopped_when_the_context_is_left(tmp_path):
    with connect(nproc=1) as executor:
        task = executor.submit(write_for_ever, tmp_path / "out")
        until((tmp_path / "out").exists)
        run = worker.join(executor._run)
        assert run.threads and not task.done()
    assert not run.threads


STUCK = threading.Event(), threading.Event()


def write_after_a_long_call(path):
    STUCK[0].set()
    STUCK[1].wait()  # like a kernel, this cannot be interrupted
    path.touch()


def test_a_task_that_outlasts_the_context_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_GRACE_SECONDS", 0.1)
    with connect(nproc=1) as executor:
        task = executor.submit(write_after_a_long_call, tmp_path / "out")
        assert STUCK[0].wait(30) and not task.done()
        run = worker.join(executor._run)
    assert run.threads
    STUCK[1].set()
    until(lambda: not run.threads)
    assert not (tmp_path / "out").exists()


def test_ctrl_c_in_an_unguarded_script_is_quiet(tmp_path):
    (tmp_path / "script.py").write_text("""
import os, signal, time
from gwchrom.cluster import connect

def task():
    os.kill(os.getpid(), signal.SIGINT)
    while True:
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with connect(nproc=1) as executor:
        executor.submit(task).result()
except KeyboardInterrupt:
    print("stopped")
""")
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "stopped\n", "")
