"""Outputs that must survive, and drivers that must not meet, on a file system and on S3."""

import errno
import fcntl
import gc
import json
import socket
import subprocess
import sys
import threading
import time
import uuid

import numpy as np
import pytest
from services import S3_SECRET, s3_server
from stored_runs import new_store, stored, write_segments

from gwchrom.errors import InputError
from gwchrom.store import (
    StorageError,
    StoreBusy,
    bundles,
    check_output,
    lock,
    lock_store,
    open_ensemble,
    open_store,
    schema,
    status,
)

XYZ = np.random.default_rng(0).normal(size=(1, 50, 70, 3)).astype("f4")
STATS = {"lp": np.ones((1, 50, 2))}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 1.0)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_store_is_replaced_only_with_force(path):
    store = stored(path, XYZ, STATS)
    store.write_checkpoint("state", {"x": 1})
    with lock_store(path) as writer:
        writer.write_table("weights/cis", {"x": [1]})
    before = contents(path)
    for attempt in (check_output, new_store):
        with pytest.raises(InputError, match=r"already exists.*--force"):
            attempt(path)
    check_output(path, force=True)
    assert contents(path) == before
    new_store(path, force=True).close()
    new_store(path.with_name("fresh")).close()
    replaced, fresh = (
        {f.relative_to(p) for f in contents(p)} for p in (path, path.with_name("fresh"))
    )
    assert replaced == fresh


@pytest.mark.parametrize(
    "name",
    ["notes.txt", "posterior/position/plot.png", "mine/zarr.json", f"{schema.CHECKPOINTS}/a.txt"],
)
def test_force_refuses_a_store_that_holds_a_foreign_file(path, name):
    new_store(path).close()
    (path / name).parent.mkdir(exist_ok=True)
    (path / name).write_text("mine")
    before = contents(path)
    with pytest.raises(InputError, match=name):
        new_store(path, force=True)
    assert contents(path) == before


@pytest.mark.parametrize("name", ["", "data.txt", "zarr.json"])
def test_force_refuses_what_is_not_a_store(path, tmp_path, name):
    (path / name).parent.mkdir(exist_ok=True)
    (path / name).write_text('{"zarr_format": 3, "node_type": "group", "attributes": {}}')
    before = sorted(tmp_path.rglob("*")), contents(tmp_path)
    with pytest.raises(InputError, match="not a gwchrom store"):
        new_store(path, force=True)
    assert (sorted(tmp_path.rglob("*")), contents(tmp_path)) == before


def test_force_does_not_follow_a_link_out_of_the_store(path, tmp_path):
    new_store(path).close()
    (path / "bins").rename(tmp_path / "elsewhere")
    (path / "bins").symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="holds bins"):
        new_store(path, force=True)
    assert contents(tmp_path / "elsewhere") == before


def test_an_output_that_is_a_link_stands_for_its_target(path, tmp_path):
    (tmp_path / "scratch").mkdir()
    path.symlink_to(tmp_path / "scratch")
    stored(path, XYZ)
    new_store(path, force=True).close()
    assert path.is_symlink()
    assert open_store(tmp_path / "scratch").draws() == 0


@pytest.mark.parametrize("url", ["s3://key:hunter2@bucket/a", "s3://bucket", "gs://hunter2/a"])
def test_unusable_urls_are_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="s3://") as caught:
        check_output(url)
    assert "hunter2" not in str(caught.value)


def test_a_live_driver_blocks_and_a_killed_one_does_not(path):
    new_store(path).close()
    script = "import sys, gwchrom.store as s; w = s.lock_store(sys.argv[1]); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script, str(path)], **pipes) as driver:
        try:
            driver.stdout.readline()
            with pytest.raises(StoreBusy, match=f"process {driver.pid}"):
                lock_store(path)
            with pytest.raises(StoreBusy):
                new_store(path, force=True)
        finally:
            driver.kill()
    assert status(path).driver is None
    start = time.monotonic()
    lock_store(path).close()
    assert time.monotonic() - start < lock.PATIENCE_SECONDS / 2


def test_a_driver_on_another_host_is_seen_where_flock_stays_on_one_host(
    path, short_lease, monkeypatch
):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    monkeypatch.setattr(socket, "gethostname", lambda: uuid.uuid4().hex)
    with new_store(path), pytest.raises(StoreBusy):
        lock_store(path)


def test_a_file_system_without_flock_still_keeps_drivers_apart(path, short_lease, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with new_store(path), pytest.raises(StoreBusy):
        lock_store(path)
    lock_store(path).close()


def foreign_lease(store):
    lease = {"token": "other", "host": "far", "pid": 1, "flock": True, "time": time.time() + 1e6}
    store.files.write(schema.LEASE, json.dumps(lease).encode())


def test_a_dead_lease_expires_whatever_its_clock_said(path, short_lease):
    foreign_lease(stored(path, XYZ))
    with lock_store(path) as writer:
        assert writer.draws == 50


def test_a_driver_that_lost_its_lease_changes_nothing(path):
    with new_store(path) as writer:
        foreign_lease(writer.store)
        with pytest.raises(StorageError, match="no longer holds"):
            writer.update(state="finished")
    assert (status(path).state, status(path).driver) == ("created", "process 1 on far")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("aws")) as client:
        yield client


def test_a_run_on_s3(s3, short_lease):
    url = "s3://runs/a/run.zarr"
    s3.pipe_file("runs/a/run.zarr.txt", b"a neighbour")
    with new_store(url, chains=1) as writer:
        store = writer.store
        write_segments(store, XYZ, STATS)
        store.write_checkpoint("chain/0", {"x": 1})
        writer.commit(30)
        np.testing.assert_array_equal(open_ensemble(url)["posterior/position"], XYZ[:, :30])
        with pytest.raises(StoreBusy):
            lock_store(url)
    foreign_lease(store)
    with lock_store(url) as writer:
        writer.commit(50)
    np.testing.assert_array_equal(open_ensemble(url)["sample_stats/lp"], STATS["lp"])
    np.testing.assert_array_equal(store.read_positions(bins=[69, 3]), XYZ[:, :, [69, 3]])
    assert (store.checkpoints(), store.read_checkpoint("chain/0")) == (["chain/0"], {"x": 1})
    assert not store.has_checkpoint("chain")
    assert not any(S3_SECRET.encode() in data for data in s3.cat(s3.find("runs")).values())

    s3.pipe_file("runs/a/run.zarr/notes.txt", b"mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        new_store(url, force=True)
    s3.rm_file("runs/a/run.zarr/notes.txt")
    new_store(url, force=True).close()
    assert (status(url).draws, store.checkpoints()) == (0, [])
    assert s3.cat_file("runs/a/run.zarr.txt") == b"a neighbour"


def test_a_missing_bucket_or_store_is_bad_input(s3):
    with pytest.raises(InputError, match="bucket absent does not exist"):
        check_output("s3://absent/run.zarr")
    with pytest.raises(InputError, match="no gwchrom store"):
        open_store("s3://runs/absent.zarr")


def test_a_checkpoint_is_read_although_the_collector_lets_another_reader_in():
    data, threshold, others = bundles.pack({"xyz": np.zeros((2, 3))}), gc.get_threshold(), []
    reader = threading.current_thread()

    def give_way(phase, _):  # as the callback in Dask's workers can
        if phase == "start" and threading.current_thread() is reader:
            others.append(threading.Thread(target=bundles.unpack, args=(data,)))
            others[-1].start()
            others[-1].join(0.005)

    gc.callbacks.append(give_way)
    gc.set_threshold(1, 1000, 1000)
    try:
        assert bundles.unpack(data)["xyz"].shape == (2, 3)
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.remove(give_way)
        for other in others:
            other.join()
