"""Whole runs of both MCMC5C presets on tables with a known structure."""

import numpy as np
import pytest
from fivec_tables import WIDTH, curve, saved, table
from scipy.spatial.distance import pdist

import gwchrom
from gwchrom.config import Settings
from gwchrom.contacts import read_contacts
from gwchrom.diagnostics import convergence
from gwchrom.presets.mcmc5c import exponent, original, tempered
from gwchrom.presets.mcmc5c.model import build_model
from gwchrom.store import open_store

QUICK = {"mcmc5c": {"hops": 20, "tune": 40}, "mcmc5c-original": {}}


def run(frame, folder, preset, name="run", **options):
    path = saved(frame, folder / "5C.tsv")
    options = QUICK[preset] | {"preset": preset, "progress": False} | options
    return gwchrom.sample(path, folder / f"{name}.zarr", **options)


def distances(result):
    """(pair, chain, draw)."""
    xyz = open_store(result).read_positions()
    return np.array([[pdist(draw) for draw in chain] for chain in xyz]).transpose(2, 0, 1)


def test_each_chain_recovers_a_known_structure_and_its_scale(serial, tmp_path):
    truth = curve(20)
    result = run(table(truth, alternate=True, sd=0.02), tmp_path, "mcmc5c", hops=60)
    assert result.mixed
    # Only adjacent fragments are tested within 5 kb, and they are one unit apart.
    expected = pdist(truth) * WIDTH / 130
    for found in distances(result).mean(axis=2).T:
        assert np.median(np.abs(found / expected - 1)) < 0.02
    assert result.open().attrs["c_nm"] == pytest.approx(WIDTH / 130 * np.sqrt(2000), rel=0.02)


def test_the_two_samplers_agree(serial, tmp_path):
    frame = table(curve(6), depth=150)
    runs = [run(frame, tmp_path, preset, preset, draws=400) for preset in QUICK]
    assert runs[1].open().attrs["burn_in"]["passed"]
    for power in (1, 2):
        values = [distances(one) for one in runs]
        middle = values[0].mean(axis=(1, 2), keepdims=True) * (power - 1)
        values = [np.abs(v - middle) for v in values]
        ess = [convergence(v.astype("f4"))["ess_bulk"] for v in values]
        assert np.min(ess) > 100
        error = np.sqrt(sum(v.var(axis=(1, 2)) / n for v, n in zip(values, ess, strict=True)))
        assert (np.abs((values[0] - values[1]).mean(axis=(1, 2))) < 4 * error).all()


def test_lp_is_the_log_likelihood_of_the_stored_draw(serial, tmp_path):
    frame = table(curve(9))
    for preset in QUICK:
        result = run(frame, tmp_path, preset, preset, draws=25, chains=2)
        mean = (result.open().attrs["c_nm"] / distances(result)) ** 2
        miss = mean - frame["count"].to_numpy()[:, None, None]
        expected = -0.5 * (miss**2 / (mean + 10) + np.log(mean + 10)).sum(axis=0)
        np.testing.assert_allclose(
            open_store(result).read_stats()["lp"][..., 0], expected, atol=0.01
        )


@pytest.mark.parametrize(
    ("preset", "module"), [("mcmc5c", tempered), ("mcmc5c-original", original)]
)
def test_dask_and_an_interrupted_run_give_the_same_draws(
    preset, module, tmp_path, monkeypatch, request
):
    frame, options = table(curve(8)), {"chains": 2, "draws": 50}
    whole = run(frame, tmp_path, preset, "whole", nproc=1, **options)
    request.getfixturevalue("serial")
    write = module.write_segment

    def fail(job, *rest):
        if (job.chain, job.segment) == (1, 1):
            raise KeyboardInterrupt
        write(job, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, "write_segment", fail)
        run(frame, tmp_path, preset, **options)
    resumed = gwchrom.resume(tmp_path / "run.zarr", progress=False)
    np.testing.assert_array_equal(distances(resumed), distances(whole))


def test_a_step_too_short_to_mix_fails_the_rule_and_the_verdict(serial, tmp_path):
    options = {"step_radius": 0.01, "max_sweeps": 1280}
    result = run(table(curve(8)), tmp_path, "mcmc5c-original", **options)
    attributes = result.open().attrs
    assert not result.diagnostics.succeeded
    assert (attributes["burn_in"]["sweeps"], attributes["burn_in"]["passed"]) == (1280, False)
    assert attributes["plan"]["thinning"] == 1280 // 20


@pytest.mark.parametrize("alpha", [1.5, 3.0])
def test_held_out_pairs_find_the_exponent(alpha, serial, tmp_path, monkeypatch):
    monkeypatch.setattr(exponent, "_HOPS", 0)
    frame = table(curve(30), alpha=alpha, depth=20_000)
    tree = run(frame, tmp_path, "mcmc5c", alpha="auto", chains=1, draws=1).open()
    assert tree.attrs["alpha"] == tree["alpha_curve"]["log_score"].idxmax() == alpha


@pytest.mark.parametrize(("beads", "folds"), [(28, 378), (29, 10)])
def test_small_tables_leave_one_pair_out(beads, folds, tmp_path):
    contacts = read_contacts(saved(table(curve(beads)), tmp_path / "5C.tsv"))
    found = exponent.folds(build_model(contacts, Settings(), beads))
    assert len(found) == folds
    assert sorted(map(tuple, np.hstack(found).T)) == list(
        zip(*np.triu_indices(beads, 1), strict=True)
    )


def test_zeros_of_a_map_are_data_and_chromosomes_share_lp(serial, tmp_path):
    path = tmp_path / "map.cool"
    gwchrom.simulate(
        path, chromosomes=[3_000_000] * 2, resolution=200_000, contacts=3000, gaps=False
    )
    model = build_model(read_contacts(path, ignore_diags=2), Settings(), 30)
    assert np.count_nonzero(np.triu(model.gain)) == 30 * 29 // 2 - 2 * 14
    assert (model.observed[model.gain > 0] == 0).any()
    result = gwchrom.sample(path, tmp_path / "run.zarr", preset="mcmc5c", hops=5, draws=2, chains=1)
    assert open_store(result).read_stats()["lp"].shape == (1, 2, 2)


def test_too_many_beads_or_too_few_chains_are_refused_before_a_store_is_made(tmp_path):
    path = tmp_path / "map.cool"
    gwchrom.simulate(path, chromosomes=[70_000_000], resolution=100_000, gaps=False)
    with pytest.raises(gwchrom.InputError, match=r"700 beads.*limit.* is 600"):
        gwchrom.sample(path, tmp_path / "run.zarr", preset="mcmc5c")
    with pytest.raises(gwchrom.InputError, match="two chains"):
        gwchrom.sample(path, tmp_path / "run.zarr", preset="mcmc5c-original", chains=1)
    assert not (tmp_path / "run.zarr").exists()


@pytest.mark.parametrize(
    "options",
    [{"preset": "mcmc5c", "weight": 0.5}, {"step_radius": 1}, {"alpha": "auto"}, {"reuse": 3}],
)
def test_a_setting_of_another_preset_is_refused(options):
    with pytest.raises(gwchrom.InputError, match=list(options)[-1]):
        Settings(**options)
