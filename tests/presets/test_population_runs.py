"""Whole runs of the population preset on small simulated maps."""

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.stats import spearmanr

import gwchrom
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.analysis.prediction import contact_law
from gwchrom.presets.population import cells, penalty, targets, tasks
from gwchrom.reporting import methods
from gwchrom.simulation import simulate
from gwchrom.store import open_store

SHORT = {"preset": "population", "chains": 2, "draws": 50, "tune": 0, "ploidy": 2, "force": True}


def sample(uri, output, **options):
    return gwchrom.sample(uri, output, progress=False, **options)


def draws(run):
    return open_store(run).read_positions()


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    for seed in (1, 2):
        simulate(folder / f"{seed}.cool", chromosomes="9M,7M", resolution=200_000, seed=seed)
    return folder / "1.cool", folder / "2.cool"


@pytest.fixture
def whole(maps, serial, tmp_path, monkeypatch):
    """An uninterrupted run, with so few blocks that it has every stage."""
    monkeypatch.setattr(targets, "_MOST_BLOCKS", 24)
    return sample(maps[0], tmp_path / "whole.zarr", **SHORT)


def test_a_run_killed_in_each_stage_resumes_to_the_same_draws(whole, maps, tmp_path, monkeypatch):
    path, states = tmp_path / "killed.zarr", []
    kills = [(penalty, "trial", 2), (tasks, "learn", 1), (tasks, "correct", 2), (tasks, "draw", 3)]
    for module, name, calls in kills:
        real, left = getattr(module, name), iter(range(calls))

        def dying(*arguments, real=real, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return real(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(module, name, dying)
            gwchrom.resume(path, progress=False) if states else sample(maps[0], path, **SHORT)
        states.append(open_store(path).attributes()["state"])
    assert len(set(states)) == 4
    np.testing.assert_array_equal(draws(gwchrom.resume(path, progress=False)), draws(whole))
    curves = [open_store(run).read_table("learning_curves") for run in (path, whole)]
    assert len(curves[0]) and curves[0].equals(curves[1])


def test_dask_gives_the_same_draws_even_over_another_run(whole, maps, tmp_path, monkeypatch):
    monkeypatch.undo()  # of `serial`
    monkeypatch.setattr(targets, "_MOST_BLOCKS", 24)
    ports = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with (
        LocalCluster(
            n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", **ports
        ) as own,
        Client(own, set_as_default=False) as client,
    ):
        for uri in reversed(maps):
            run = sample(uri, tmp_path / "run.zarr", client=client, **SHORT)
    np.testing.assert_array_equal(draws(run), draws(whole))


def test_the_report_speaks_of_this_method(whole):
    assert contact_law(Ensemble(whole)) == (cells.CONTACT_EXPONENT, cells.CORE2)
    chosen = open_store(whole).read_table("learning_curves")["chosen_penalty"][0]
    for words in ("power -3.5", f"penalty ({chosen:g})", "eased apart", "one cell", "density"):
        assert words in methods(whole)


@pytest.mark.parametrize(
    "options",
    [
        {"region": "chr1:0-600k", "ploidy": 1},
        {"region": "chr2", "circular": True, "ploidy": 1, "nuclear_radius": 700},
        {"copies": "chr1=3,chr2=1", "ignore_diags": 2, "chains": 1},
    ],
    ids=["three bins", "ring", "trisomy"],
)
def test_odd_genomes_neither_collapse_nor_escape(maps, serial, tmp_path, options):
    store = open_store(sample(maps[0], tmp_path / "run.zarr", **SHORT | options))
    xyz = store.read_positions() / store.attributes()["nuclear_radius_nm"]
    assert (np.linalg.norm(xyz, axis=-1) > 1.25).mean() < 0.02
    assert 0.05 < np.median(np.linalg.norm(np.diff(xyz, axis=2), axis=-1)) < 0.6
    assert store.read_stats()["acceptance"].mean() > 0.6


def test_a_mixture_of_folds_is_recovered_better_than_by_one_structure(serial, tmp_path):
    size = {"chromosomes": "8M,6M", "resolution": 200_000}
    folds = [simulate(tmp_path / f"{k}.cool", kind="structure", seed=k, **size) for k in (1, 2)]
    uri = tmp_path / "mixture.cool"
    truth = simulate(uri, positions=[fold.positions for fold in folds], fractions=[1, 1], **size)
    errors = {}
    for preset in ("default", "population"):
        run = sample(uri, tmp_path / f"{preset}.zarr", preset=preset, draws=50, tune=25)
        xyz, bins = draws(run), open_store(run).read_table("posterior")["bin_id"].to_numpy()
        i, j = np.triu_indices(len(bins), 1)
        found = np.linalg.norm(xyz[:, :, i] - xyz[:, :, j], axis=-1).mean(axis=(0, 1))
        errors[preset] = np.log(found / truth.mean_distance(bins[i], bins[j])).std()
    assert errors["population"] < errors["default"]


# So short a default run scores 0.5 to 0.75, by seed.
@pytest.mark.parametrize(("preset", "least"), [("default", 0.4), ("population", 0.7)])
def test_radial_positions_of_a_diploid_genome_are_recovered(serial, tmp_path, preset, least):
    uri = tmp_path / "diploid.cool"
    truth = simulate(uri, chromosomes="60M,50M,40M,30M,20M,15M", resolution="2Mb", ploidy=2)
    run = sample(uri, tmp_path / "run.zarr", preset=preset, ploidy=2, draws=50, tune=25)
    beads = open_store(run).read_table("posterior")
    found = beads.assign(r2=(draws(run) ** 2).sum(-1).mean((0, 1))).groupby("bin_id")["r2"].mean()
    assert spearmanr(found, truth.bins["radial"][found.index]).statistic > least
