import errno
import json
import os
import pickle
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from stored_runs import genome, new_store, stored, write_segments

from gwchrom.errors import InputError
from gwchrom.store import (
    MissingCheckpoint,
    StorageError,
    check_visible,
    lock_store,
    open_ensemble,
    open_store,
    read_tree,
    schema,
    shards,
    stats,
    status,
    tree_bed,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


def draws(n=50, bins=70, chains=2):
    rng = np.random.default_rng(0)
    values = rng.random((chains, n, 2))
    xyz = rng.normal(size=(chains, n, bins, 3)).astype("f4")
    return xyz, {"lp": values, "diverging": values > 0.5}


def unconsolidated_positions(path):
    return xr.open_zarr(path, group="posterior", consolidated=False, chunks=None)["position"].values


def test_xarray_reads_the_documented_layout(path):
    xyz, values = draws(bins=68)
    stored(path, xyz, values, masked=(0, 45))
    run = xr.open_datatree(path)
    position = run["posterior/position"]
    assert position.dims == ("chain", "draw", "bin", "axis")
    assert (position.dtype, position.attrs["units"]) == (np.float32, "nm")
    np.testing.assert_array_equal(position, xyz)
    np.testing.assert_array_equal(position["bin_id"], np.delete(np.arange(70), [0, 45]))
    assert (position["chrom"].values[39], position["start"][0], position["end"][0]) == (
        "chr2",
        1000,
        2000,
    )
    assert run["bins/mask"].values[45] == "low coverage"
    np.testing.assert_array_equal(
        run["sample_stats/lp"].sel(chromosome="chr2"), values["lp"][..., 1]
    )
    assert run["sample_stats/diverging"].dtype == bool
    assert (run.attrs["seed"], run.attrs["checksum"], run.attrs["notes"]) == (7, "abc", ["a note"])
    assert run.attrs["versions"]["numpy"] == np.__version__


def test_readers_see_only_committed_draws(path):
    xyz, values = draws()
    with new_store(path, chains=2) as writer:
        write_segments(writer.store, xyz, values)
        writer.store.write_checkpoint("state", {"x": np.ones(3)})
        for shown in (0, 30, 50):
            writer.commit(shown)
            for run in (open_ensemble(path), xr.open_datatree(path, consolidated=False)):
                np.testing.assert_array_equal(run["posterior/position"], xyz[:, :shown])
                assert not any("private" in group for group in run.groups)
            np.testing.assert_array_equal(writer.store.read_positions(), xyz[:, :shown])
            if shown:
                np.testing.assert_array_equal(
                    writer.store.read_stats()["lp"], values["lp"][:, :shown]
                )
                assert writer.segments == 2


def test_the_rest_of_a_segment_can_be_shown_by_a_later_driver(path):
    xyz, values = draws()
    with new_store(path, chains=2) as writer:
        write_segments(writer.store, xyz, values)
        writer.commit(30, state="finished")
    with lock_store(path) as writer:
        assert (writer.draws, writer.attributes["state"]) == (30, "finished")
        writer.commit(50)
    np.testing.assert_array_equal(open_ensemble(path)["sample_stats/lp"], values["lp"])


def test_an_incomplete_segment_cannot_be_committed(path):
    xyz, values = draws(25)
    with new_store(path, chains=2) as writer:
        write_segments(writer.store, xyz[:1], values)
        with pytest.raises(StorageError, match="Chain 1 has not written segment 0"):
            writer.commit(25)
        writer.store.write_draws(1, 0, xyz[1])
        with pytest.raises(StorageError, match="chain 1 has the statistics"):
            writer.commit(25)
        assert writer.store.draws() == 0


def test_several_files_and_chunks_agree_with_zarr(path, monkeypatch):
    monkeypatch.setattr(shards, "CHUNK_BINS", 50)
    monkeypatch.setattr(shards, "FILE_BINS", 300)
    xyz, _ = draws(bins=703)
    with new_store(path, chains=2, sizes=(400, 303), domain=100) as writer:
        store, cut = writer.store, writer.store.bin_ranges[1][0]
        assert len(store.bin_ranges) == 3
        for chain, segment in np.ndindex(2, 2):
            block = xyz[chain, 25 * segment : 25 * segment + 25]
            store.write_draws(chain, segment, block[:, cut:], start=cut)
            store.write_draws(chain, segment, block[:, :cut])
        with pytest.raises(ValueError, match="not whole files"):
            store.write_draws(0, 0, block[:, : cut + 1])
        writer.commit(50)
    np.testing.assert_array_equal(unconsolidated_positions(path), xyz)
    for chosen, bins in [
        (slice(20, 31), [702, 0, 0, 200, cut - 1, cut]),
        (slice(None, None, -7), slice(100, 600, 3)),
        (slice(49, 99), slice(0)),
    ]:
        np.testing.assert_array_equal(
            store.read_positions(chosen, bins), xyz[:, chosen][:, :, bins]
        )


@pytest.mark.parametrize("bins", [1, 100, 2800, 65_537, 300_000])
def test_files_are_few_small_and_hardly_padded(bins):
    layout = shards.Layout.plan(bins)
    assert len(layout.ranges) == -(-bins // 65_536)
    assert layout.file_bins * shards.BIN_BYTES < 20e6
    assert bins <= layout.file_bins * len(layout.ranges) <= 1.01 * bins


def test_statistics_run_on_across_their_files(path):
    n = stats.CHUNK_DRAWS + 50
    xyz, values = draws(n, chains=1)
    with new_store(path, chains=1) as writer:
        write_segments(writer.store, xyz, values)
        for shown in (25, n - 25, n):
            writer.commit(shown)
    np.testing.assert_array_equal(open_ensemble(path)["sample_stats/lp"], values["lp"])
    np.testing.assert_array_equal(writer.store.read_stats()["diverging"], values["diverging"])
    assert not list((path / schema.STAGED_STATS).iterdir())


def test_non_finite_positions_are_refused(path):
    with new_store(path) as writer, pytest.raises(ValueError, match="non-finite"):
        writer.store.write_draws(0, 0, np.full((25, 70, 3), np.nan))


def test_a_task_may_run_again_while_its_draws_are_read(path):
    xyz, values = draws(25)
    store = stored(path, xyz, values)
    with ThreadPoolExecutor(2) as pool:
        repeats = [pool.submit(write_segments, store, xyz, values) for _ in range(10)]
        for repeat in repeats:
            np.testing.assert_array_equal(store.read_positions(), xyz)
            repeat.result()


def fail_write(patch, number, error):
    """Make the write with this number, and all later ones, fail before their rename."""
    calls = count()

    def fsync(_):
        if next(calls) >= number:
            raise error

    patch.setattr(os, "fsync", fsync)


def test_a_disk_that_fills_at_any_write_leaves_a_run_that_resumes(path, tmp_path):
    xyz, values = draws(chains=1)

    def finish(writer):
        write_segments(writer.store, xyz, values)
        writer.commit(50)
        writer.write_table("curve", {"score": [3.0, 4.0, 5.0]})

    with new_store(tmp_path / "start.zarr", chains=1) as writer:
        write_segments(writer.store, xyz[:, :25], values)
        writer.commit(25)
        writer.write_table("curve", {"score": [1.0, 2.0]})
    for number in count():
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(tmp_path / "start.zarr", path)
        with lock_store(path) as writer, pytest.MonkeyPatch.context() as patch:
            fail_write(patch, number, OSError(errno.ENOSPC, "No space left on device"))
            try:
                finish(writer)
                break
            except StorageError as error:
                assert "is full. Free some space, then resume" in str(error)
        run = open_ensemble(path)
        shown = run["posterior"].sizes["draw"]
        assert shown in (25, 50)
        np.testing.assert_array_equal(run["posterior/position"], xyz[:, :shown])
        np.testing.assert_array_equal(run["sample_stats/lp"], values["lp"][:, :shown])
        assert "curve" not in run or run["curve/score"].values.tolist() == [1, 2]
        assert unconsolidated_positions(path).shape[1] <= shown
        with lock_store(path) as writer:
            assert unconsolidated_positions(path).shape[1] == shown
            finish(writer)
        np.testing.assert_array_equal(writer.store.read_stats()["lp"], values["lp"])
    assert number > 12


@pytest.mark.parametrize("number", [2, 3, 20])
def test_a_half_created_store_is_refused_and_can_be_replaced(path, number):
    stored(path, *draws())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_write(patch, number, KeyboardInterrupt())
        new_store(path, force=True)
    with pytest.raises(InputError, match="not fully created"):
        open_store(path)
    with new_store(path, force=True) as writer:
        assert writer.draws == 0


def test_the_next_driver_removes_half_written_files(path):
    stored(path, *draws())
    leftover = path / schema.POSITION / f"c.0.2.0.0.{'a' * 32}.partial"
    leftover.write_bytes(b"half")
    lock_store(path).close()
    assert not leftover.exists()


def test_a_damaged_file_is_an_error_not_data(path):
    store = stored(path, *draws())
    os.truncate(path / store.layout.key(1, 1, 0), 1000)
    with pytest.raises(StorageError, match="segment 1 of chain 1 is cut short"):
        store.read_positions()


def test_checkpoints_round_trip_without_pickle(path):
    generator = np.random.default_rng(1).bit_generator.state
    plain = {"rng": generator, "step": np.float32(0.1), "best": -np.inf, "json": None}
    with new_store(path) as writer:
        store = writer.store
    store.write_checkpoint("../chain/0", {"file": np.arange(6, dtype="i2").reshape(2, 3), **plain})
    assert store.checkpoints() == ["../chain/0"]
    content = store.read_checkpoint("../chain/0")
    array = content.pop("file")
    assert (array.dtype, array.tolist(), content) == ("i2", [[0, 1, 2], [3, 4, 5]], plain)
    for unsafe in (np.array([{}]), object(), [np.ones(2)]):
        with pytest.raises(TypeError):
            store.write_checkpoint("../chain/0", {"x": unsafe})
    assert store.has_checkpoint("../chain/0")
    store.delete_checkpoint("../chain/0")
    store.delete_checkpoint("../chain/0")
    assert not store.has_checkpoint("../chain/0")
    with pytest.raises(MissingCheckpoint):
        store.read_checkpoint("../chain/0")


def test_tables_are_labelled_and_replaced_whole(path):
    with new_store(path) as writer:
        writer.write_table("weights/cis", {"weight": [1.0, 0.1], "old": [1, 2]})
        table = {"weight": [1.0, 0.1, 0.01], "score": [-2, np.nan, -3], "note": ["", "é", "b"]}
        writer.write_table("weights/cis", table, dim="weight", attributes={"chosen": 0.1})
        writer.write_table("rearrangements", {"chrom": np.array([], str)})
        for name in ("posterior", "../up"):
            with pytest.raises(ValueError, match="Cannot save"):
                writer.write_table(name, table)
    for run in (open_ensemble(path), xr.open_datatree(path, consolidated=False)):
        assert set(run["weights/cis"].data_vars) == {"score", "note"}
        assert run["weights/cis/score"].sel(weight=0.01) == -3
    frame = writer.store.read_table("weights/cis")
    assert (frame["note"].tolist(), frame.attrs) == (["", "é", "b"], {"chosen": 0.1})
    assert writer.store.read_table("rearrangements").empty
    assert not writer.store.has_table("weights")


def test_attributes_are_strict_json_without_secrets(path):
    with new_store(path, uri="https://me:hunter2@host/a.mcool?sig=hunter2::/res/1") as writer:
        writer.update(timings={"a": np.float32(1.5), "b": np.nan}, to="tls://me:hunter2@host:1")
        with pytest.raises(ValueError, match="format_version"):
            writer.update(format_version=2)
    text = (path / "zarr.json").read_text()
    attributes = json.loads(text, parse_constant=pytest.fail)["attributes"]
    assert attributes["timings"] == {"a": 1.5, "b": None}
    assert attributes["input"] == "https://host/a.mcool::/res/1"
    assert "hunter2" not in text


def test_the_tree_comes_back_as_nodes_and_as_bed(path):
    with new_store(path, sizes=(25, 10)) as writer:
        assert read_tree(writer.store) == genome(sizes=(25, 10))[1]
    lines = list(tree_bed(writer.store))
    assert lines[0] == "chr1\t0\t25000\tchr1\t1\n"
    assert lines[3:5] == ["chr1\t20000\t25000\tchr1.3\t2\n", "chr2\t0\t10000\tchr2\t1\n"]


def test_the_handle_is_small_and_independent_of_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = pickle.dumps(stored("run.zarr", *draws()))
    monkeypatch.chdir(tmp_path.parent)
    assert len(data) < 600
    assert pickle.loads(data).draws() == 50


def test_a_worker_notices_a_missing_or_replaced_store(path):
    xyz, values = draws()
    old = stored(path, xyz, values)
    check_visible(old)
    new_store(path, force=True).close()
    with pytest.raises(InputError, match="does not see this run's store"):
        old.write_draws(0, 0, xyz[0, :25])
    shutil.rmtree(path)
    with pytest.raises(InputError, match="all workers share"):
        check_visible(old)


def test_what_is_not_a_store_gives_one_line(path, tmp_path):
    (tmp_path / "file").write_text("text")
    (tmp_path / "zarr.json").write_text("[]")
    for other in (path, tmp_path / "file", tmp_path):
        with pytest.raises(InputError, match="no gwchrom store"):
            open_ensemble(other)
    new_store(path).close()
    root = path / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="format version 2"):
        open_ensemble(path)


def test_a_run_goes_on_after_xarray_adds_a_group(path):
    xyz, values = draws()
    with new_store(path, chains=2) as writer:
        write_segments(writer.store, xyz, values)
        writer.commit(25)
    with warnings.catch_warnings(action="ignore"):  # of consolidated metadata, on some Zarrs
        xr.Dataset({"x": ("n", [1, 2])}).to_zarr(path, group="mine", mode="a")
    with lock_store(path) as writer:
        writer.commit(50)
        writer.write_table("curve", {"x": [1]})
    run = open_ensemble(path)
    np.testing.assert_array_equal(run["posterior/position"], xyz)
    assert run["mine/x"].values.tolist() == [1, 2]
    with pytest.raises(InputError, match="holds mine/"):
        new_store(path, force=True)


def test_status_of_a_live_and_an_ended_run(path):
    with new_store(path, chains=2) as writer:
        write_segments(writer.store, *draws())
        writer.commit(25, state="sampling")
        assert str(os.getpid()) in status(path).driver
    summary = status(path)
    assert (summary.driver, summary.state) == (None, "sampling")
    assert "2 chains x 25 draws x 70 bins" in str(summary)
    assert json.loads(json.dumps(summary.to_json()))["size"] > 2 * 50 * 70 * 12


def test_the_manual_lists_every_variable_and_attribute(path):
    manual = (Path(__file__).parents[1] / "docs" / "store.md").read_text()
    with new_store(path) as writer:
        names = [*writer.attributes, *schema.GROUPS, *schema.TABLES]
    names += [name for group in schema.GROUPS.values() for name in group.variables]
    assert [name for name in names if f"`{name}`" not in manual] == []
