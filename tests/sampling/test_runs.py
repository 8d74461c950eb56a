"""Whole runs of tiny simulated maps, through the public function."""

import os
import subprocess
import sys
from contextlib import nullcontext
from itertools import combinations

import cooler
import h5py
import numpy as np
import pytest

import gwchrom
from gwchrom import api
from gwchrom.cluster import DaskExecutor
from gwchrom.contacts import read_contacts
from gwchrom.executor import SerialExecutor
from gwchrom.scheduling import default, plan, tasks, warmup
from gwchrom.scheduling.default import DefaultMethod
from gwchrom.store import open_store

OPTIONS = {"chains": 2, "draws": 10, "tune": 10, "seed": 3, "progress": False}
BEADS, RESOLUTION = (60, 45, 20), 200_000


class Serial(SerialExecutor):
    def require(self, check, *arguments):
        check(*arguments)


def positions(run):
    return gwchrom.open_ensemble(run).posterior.position.load()


def sample_serially(uri, output, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "_connect", lambda **_: nullcontext(Serial()))
        return positions(gwchrom.sample(uri, output, **OPTIONS | options))


def rewrite(source, path, change):
    old = cooler.Cooler(str(source))
    pixels = change(old.pixels()[:])
    bins, dtypes = old.bins()[:][["chrom", "start", "end"]], {"count": pixels["count"].dtype}
    cooler.create_cooler(str(path), bins, pixels, dtypes=dtypes)
    return path


def distances(position):
    """(chain and draw, bin, bin)."""
    x = position.to_numpy().reshape(-1, *position.shape[2:])
    return np.linalg.norm(x[:, :, None] - x[:, None], axis=3)


@pytest.fixture(scope="module")
def cool(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "map.cool"
    lengths = [beads * RESOLUTION for beads in BEADS]
    gwchrom.simulate(path, chromosomes=lengths, resolution=RESOLUTION, gaps=False)
    return path


@pytest.fixture(scope="module")
def serial(cool):
    return sample_serially(cool, cool.with_name("serial.zarr"))


def test_one_worker_gives_the_serial_draws(cool, serial, tmp_path):
    run = gwchrom.sample(cool, tmp_path / "run.zarr", nproc=1, **OPTIONS)
    np.testing.assert_array_equal(positions(run), serial)


def test_two_workers_in_an_unguarded_script_give_the_serial_draws(cool, serial, tmp_path):
    script = tmp_path / "script.py"
    call = f"gwchrom.sample({str(cool)!r}, 'run.zarr', nproc=2, **{OPTIONS})"
    script.write_text(f"import gwchrom\nprint('began')\n{call}\n")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "began\n"), done.stderr
    np.testing.assert_array_equal(positions(tmp_path / "run.zarr"), serial)


def test_tasks_per_sweep_and_crew_give_the_draws_of_batched_rounds(cool, tmp_path, monkeypatch):
    shapes, submit_round = set(), tasks.submit_round

    def spy(executor, engine, job, *, batched):
        if not isinstance(executor, SerialExecutor):
            shapes.add((len(engine.crews), batched))
        return submit_round(executor, engine, job, batched=batched)

    monkeypatch.setattr(plan, "CREW_WORK", 1)
    monkeypatch.setattr(tasks, "submit_round", spy)
    monkeypatch.setattr(warmup, "sweeps", lambda *_: 4)
    monkeypatch.setattr(DaskExecutor, "cores", lambda _: 64)
    batched = sample_serially(cool, tmp_path / "batched.zarr", chains=1)
    split = gwchrom.sample(cool, tmp_path / "split.zarr", nproc=2, **OPTIONS | {"chains": 1})
    assert shapes == {(len(BEADS), False)}
    np.testing.assert_array_equal(positions(split), batched)


def test_the_run_that_compiles_gives_the_draws_of_later_ones(cool, serial, tmp_path):
    own_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for run in (tmp_path / "first.zarr", tmp_path / "later.zarr"):
        call = f"import gwchrom; gwchrom.sample({str(cool)!r}, {str(run)!r}, **{OPTIONS})"
        subprocess.run([sys.executable, "-c", call], env=own_cache, check=True)
        np.testing.assert_array_equal(positions(run), serial)


def test_the_number_of_segments_in_a_job_changes_nothing(cool, tmp_path, monkeypatch):
    stores = []
    for segments in (1, 2):
        monkeypatch.setattr(default, "MOST_SEGMENTS", segments)
        sample_serially(cool, tmp_path / f"{segments}.zarr", draws=70)
        stores.append(open_store(tmp_path / f"{segments}.zarr"))
    one, two = ((s.read_positions(), s.read_stats(), s.checkpoints()) for s in stores)
    np.testing.assert_equal(one, two)


def test_seeds_chains_and_draws_all_differ(cool, serial, tmp_path):
    other = sample_serially(cool, tmp_path / "run.zarr", seed=OPTIONS["seed"] + 1)
    draws = np.concatenate([serial, other]).reshape(-1, serial[0, 0].size)
    assert all((one != another).any() for one, another in combinations(draws, 2))


def test_no_random_stream_is_used_twice(cool, tmp_path, monkeypatch):
    # SeedSequence pads short keys with zeros, so unequal keys can name one stream.
    streams = []

    def spy(make):
        def seeded(seed):
            if isinstance(seed, list):
                streams.append(tuple(np.random.SeedSequence(seed).generate_state(4)))
            return make(seed)

        return seeded

    monkeypatch.setattr(plan, "CREW_WORK", 1)
    monkeypatch.setattr(warmup, "sweeps", lambda *_: 4)
    for name in ("default_rng", "SFC64"):
        monkeypatch.setattr(np.random, name, spy(getattr(np.random, name)))
    for seed in (0, 2**32):
        sample_serially(cool, tmp_path / f"{seed}.zarr", seed=seed)
    assert len(set(streams)) == len(streams) > 100


def test_weight_columns_do_not_change_the_draws(cool, serial, tmp_path):
    path = rewrite(cool, tmp_path / "map.cool", lambda pixels: pixels)
    weights = np.random.default_rng(0).lognormal(size=sum(BEADS))
    weights[5] = np.nan
    with h5py.File(path, "r+") as file:
        file["bins/weight"], file["bins/KR"] = weights, 1 / weights
    np.testing.assert_array_equal(sample_serially(path, tmp_path / "run.zarr"), serial)


def test_the_scale_of_a_normalised_map_changes_neither_shape_nor_spread(
    cool, tmp_path, monkeypatch
):
    # Rounding sets the runs' chains apart. They share warm-up's choices, which are noisy too.
    plans, advance, runs, models = {}, warmup.advance, [], []

    def shared(model, settings, plan, receipts):
        return plans.setdefault(plan.round, advance(model, settings, plan, receipts))

    monkeypatch.setattr(warmup, "advance", shared)
    for scale in (0.0137, 13.7):
        path, output = tmp_path / f"{scale}.cool", tmp_path / f"{scale}.zarr"
        rewrite(cool, path, lambda pixels, by=scale: pixels.assign(count=pixels["count"] * by))
        position = sample_serially(path, output, draws=50, tune=50)
        runs.append(distances(position)[:, *np.triu_indices(sum(BEADS), 1)])
        models.append(open_store(output).read_checkpoint(api._MODEL))
    for name, value in models[0].items():
        np.testing.assert_allclose(models[1][name], value, rtol=1e-3, err_msg=name)
    for summary in (np.mean, np.std):
        # The two chains of a run show how far Monte Carlo error alone would set the runs apart.
        chains = [summary(run.reshape(2, 50, -1), axis=1) for run in runs]
        noise = np.mean([np.diff(np.log(pair), axis=0) ** 2 for pair in chains])
        ratio = np.log(summary(runs[0], axis=0) / summary(runs[1], axis=0))
        assert np.mean(ratio**2) < 2 * noise


def test_a_gap_leaves_no_stray_beads(cool, tmp_path):
    gap = [*range(20, 32), 70]

    def emptied(pixels):
        return pixels[~(pixels["bin1_id"].isin(gap) | pixels["bin2_id"].isin(gap))]

    position = sample_serially(rewrite(cool, tmp_path / "map.cool", emptied), tmp_path / "run.zarr")
    assert position.sizes["bin"] == sum(BEADS) - len(gap)
    mean = distances(position).mean(axis=0)[:48, :48]
    assert mean[19, 20] < 1.5 * np.median(np.diagonal(mean, 13))
    radius = gwchrom.open_ensemble(tmp_path / "run.zarr").attrs["nuclear_radius_nm"]
    assert np.linalg.norm(position, axis=3).max() < 1.5 * radius


@pytest.mark.parametrize(("radius", "warned"), [(5000, True), (700, False)])
def test_a_lone_chromosome_that_would_fill_a_nucleus_is_pointed_out(
    tmp_path, caplog, radius, warned
):
    gwchrom.simulate(tmp_path / "one.cool", chromosomes="6M", resolution=RESOLUTION)
    contacts = read_contacts(tmp_path / "one.cool")
    DefaultMethod.prepare(contacts, gwchrom.Settings(nuclear_radius=radius))
    assert ("give --density" in caplog.text) == warned


def test_a_ring_closes(tmp_path):
    angle = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    ring = 400 * np.c_[np.cos(angle), np.sin(angle), 0.3 * np.sin(3 * angle)]
    path, size = (
        tmp_path / "ring.cool",
        {"chromosomes": [80 * RESOLUTION], "resolution": RESOLUTION},
    )
    gwchrom.simulate(path, kind="structure", positions=ring, **size)
    position = sample_serially(path, tmp_path / "run.zarr", circular=True, draws=50)
    mean = distances(position).mean(axis=0)
    bonds = np.diagonal(mean, 1)
    assert mean[0, -1] == pytest.approx(bonds.mean(), rel=0.3)
    assert mean[0, -1] < np.diagonal(mean, 40).min() / 3


def test_too_few_chains_stop_early_and_a_cooler_object_is_an_input(cool, tmp_path):
    position = sample_serially(cooler.Cooler(str(cool)), tmp_path / "run.zarr", draws=None)
    assert position.sizes["draw"] == 100


def test_radial_positions_of_a_diploid_genome_are_recovered(tmp_path):
    copies = {"ploidy": 2, "copies": {"chr8": 1}}
    path, lengths = tmp_path / "map.cool", [beads * RESOLUTION for beads in range(22, 6, -2)]
    truth = gwchrom.simulate(path, chromosomes=lengths, resolution=RESOLUTION, gaps=False, **copies)
    position = sample_serially(path, tmp_path / "run.zarr", draws=50, **copies)
    bins = truth.beads["bin"].to_numpy()
    np.testing.assert_array_equal(position["bin_id"], bins)
    square = np.bincount(bins, (position**2).sum("axis").mean(("chain", "draw"))) / truth.copies
    assert np.corrcoef(np.sqrt(square), truth.bins["radial"])[0, 1] > 0.6
    one, other = (position.to_numpy()[:, :, bins == 0][:, :, copy] for copy in (0, 1))
    assert np.linalg.norm(one - other, axis=2).mean() > truth.parameters["nucleus_radius"] / 2
    assert open_store(tmp_path / "run.zarr").read_stats()["lp"].shape == (2, 50, len(lengths))
