import importlib.util
import json

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from scipy.spatial.distance import cdist, pdist
from stored_runs import new_store, relabelled, stored

from gwchrom.diagnostics import convergence, diagnose, measure, summaries
from gwchrom.diagnostics.pairs import Genome, domain_pairs, stratum_pairs
from gwchrom.executor import SerialExecutor
from gwchrom.store import lock_store, open_ensemble, status

SIZES = (60, 40, 40)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.zarr"


def autoregressive(shape, rho, seed=0):
    """Stationary unit normals whose lag-one correlation along axis 1 is `rho`."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=1)


def gas(draws=300, rho=0.0, chains=4, bins=140, seed=0):
    return autoregressive((chains, draws, bins, 3), rho, seed)


@pytest.mark.parametrize(("chains", "draws"), [(4, 400), (4, 101), (2, 9), (3, 4), (8, 50)])
def test_estimates_are_those_of_arviz(chains, draws):
    shape = (chains, draws, 4)
    series = [autoregressive(shape, rho, seed) for seed, rho in enumerate((-0.7, 0, 0.6, 0.99))]
    apart = series[1] + np.arange(chains)[:, None, None]
    scaled = series[1] * np.linspace(0.2, 2, chains)[:, None, None]
    values = np.exp(np.concatenate([*series, apart, scaled, series[2].round(1)], axis=2))
    values = values.astype("f4").astype(float)
    ours, axes = convergence(values.transpose(2, 0, 1)), {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(ours["rhat"], array_stats.rhat(values, **axes), rtol=1e-9)
    np.testing.assert_allclose(ours["ess_bulk"], array_stats.ess(values, **axes), rtol=1e-9)
    tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95), **axes)
    np.testing.assert_allclose(ours["ess_tail"], tail, rtol=1e-9)
    np.testing.assert_allclose(ours["spread"], values.std((0, 1)) / values.mean((0, 1)), rtol=1e-5)


def test_constant_and_non_finite_values_have_no_effective_draws():
    values = np.random.default_rng(0).random((6, 4, 100))
    values[0], values[1], values[2, 0, 0], values[3, 0, 0] = 5, 0, np.nan, np.inf
    values[4] = 5 + 1e-6 * values[4]  # a rigid body, seen through rounding
    result = convergence(values)
    assert np.isinf(result["rhat"]).tolist() == [True] * 5 + [False]
    assert (result["ess_bulk"] == 0).tolist() == [True] * 5 + [False]
    assert np.isinf(convergence(values[:2])["rhat"]).all()


def test_independent_draws_are_mixed(path):
    result = diagnose(stored(path, gas(), sizes=SIZES))
    assert result.mixed and result.unmixed == () and result.ten_percent_rule
    assert result.verdict.startswith("Mixed") and result.draws_needed <= 300
    assert result.strata["stratum"].tolist() == ["near", "far", "trans"]
    assert result.chromosomes[["cis_mixed", "trans_mixed"]].all(axis=None)
    assert (result.nodes["pairs"] >= 4).all() and result.nodes["rhat"][0] == result.rhat
    # The distance between two normal points follows Maxwell's law.
    np.testing.assert_allclose(result.strata["spread"], np.sqrt(3 * np.pi / 8 - 1), rtol=0.02)


def test_stuck_chains_fail(path):
    result = diagnose(stored(path, gas(1, seed=1) + 0.1 * gas(100), sizes=SIZES))
    assert not result.mixed and not result.ten_percent_rule
    assert result.unmixed == ("chr1:0-60000", "chr2:0-40000", "chr3:0-40000")
    assert "may be stuck" in result.verdict


def test_a_short_run_fails_and_says_how_long_it_must_be(path):
    store = stored(path, gas(1000, rho=0.6), sizes=SIZES)
    with lock_store(path) as writer:
        writer.commit(150)
        short = diagnose(store, quick=True)
        assert not short.mixed and f"About {short.draws_needed} draws" in short.verdict
        writer.commit(short.draws_needed * 6 // 10)
        assert not diagnose(store, quick=True).mixed
        writer.commit(short.draws_needed * 13 // 10)
        assert diagnose(store, quick=True).mixed


@pytest.mark.parametrize("quick", [False, True])
def test_one_stuck_domain_is_named(path, quick):
    xyz = gas(bins=138)
    xyz[:, :, 68:78] = gas(1, bins=10, seed=1) + 0.1 * xyz[:, :, 68:78]
    result = diagnose(stored(path, xyz, sizes=SIZES, masked=(5, 6)), quick=quick)
    assert not result.mixed and result.unmixed == ("chr2:10000-20000",)
    assert "chr2:10000-20000" in result.verdict
    assert result.chromosomes["cis_mixed"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("bins", "region"), [(slice(20, 30), "chr1:20000-30000"), (slice(100, 140), "chr3:0-40000")]
)
def test_a_part_that_is_stuck_only_in_its_place_is_named(path, bins, region):
    xyz = gas()
    xyz[0, :, bins] += 3
    result = diagnose(stored(path, xyz, sizes=SIZES))
    assert result.unmixed == (region,)
    assert result.chromosomes["cis_mixed"].tolist() == [region.startswith("chr3"), True, True]
    assert not result.chromosomes["trans_mixed"].all()


def test_a_stuck_domain_that_the_strata_miss_is_still_found(path):
    shape = {"sizes": (2000,), "domain": 2}
    with new_store(path, **shape) as writer:
        seen = stratum_pairs(Genome.read(writer.store))[["first", "second"]].to_numpy()
    start = 2 * np.setdiff1d(np.arange(1000), seen // 2)[0]
    xyz = np.random.default_rng(0).standard_normal((4, 250, 2000, 3), dtype="f4")
    xyz[0, :, start] += 5
    result = diagnose(stored(path, xyz, force=True, **shape), quick=True)
    assert result.strata["mixed"].all() and not result.mixed
    assert result.unmixed == (f"chr1:{start * 1000}-{start * 1000 + 2000}",)


@pytest.mark.parametrize(
    ("chains", "draws", "words"),
    [(3, 400, "4 chains"), (1, 1000, "4 chains"), (40, 25, "50 draws"), (4, 0, "50 draws")],
)
def test_too_few_chains_or_draws_are_never_mixed(path, chains, draws, words):
    result = diagnose(stored(path, gas(draws, chains=chains, bins=12), sizes=(12,)))
    assert not result.mixed and f"at least {words}" in result.verdict
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["draws"] == draws


@pytest.mark.parametrize(("bins", "words"), [(12, "never change"), (1, "only one bin")])
def test_a_structure_that_cannot_vary_is_never_mixed(path, bins, words):
    xyz = np.repeat(gas(1, chains=1, bins=bins), 4, axis=0) + gas(200, bins=1)
    result = diagnose(stored(path, xyz, sizes=(bins,)))
    assert not result.mixed and words in result.verdict
    assert result.to_json()["rhat"] is None and result.draws_needed is None


def test_the_result_does_not_depend_on_how_tasks_are_split(path, monkeypatch):
    store, sizes = stored(path, gas(50), sizes=SIZES), []
    whole = diagnose(store).to_json()

    class Counting(SerialExecutor):
        def submit(self, function, *args, priority=0):
            sizes.append(len(args[2]))
            return super().submit(function, *args)

    monkeypatch.setattr(measure, "TASK_VALUES", 300 * 4 * 50)
    assert diagnose(store, Counting()).to_json() == whole
    assert len(sizes) > 5 and max(sizes) <= 300


def test_thousands_of_domains_get_two_pairs_each(path):
    with new_store(path, sizes=(20_000,), domain=4, masked=range(4, 11)) as writer:
        pairs = domain_pairs(Genome.read(writer.store))
    # Masking empties one domain, and leaves a single bin in the next.
    assert (len(pairs), pairs["node"].nunique()) == (2 * 4999, 4999)


def test_the_ten_percent_rule_is_that_of_the_paper():
    xyz = gas(11, chains=2, bins=8) * np.array([1, 1.5])[:, None, None, None]
    first, second = (np.array([pdist(structure) for structure in chain]) for chain in xyz)
    expected = cdist(first, second).mean() / np.mean([pdist(first), pdist(second)]) - 1
    gap = summaries.chain_gap(np.stack([first, second]).transpose(2, 0, 1))
    assert gap == pytest.approx(expected)
    assert measure.snapshot_draws(200).tolist() == list(range(99, 200, 10))


def test_rates_divergences_and_saving(path):
    diverging = np.zeros((4, 300, 3), bool)
    diverging[:, :30, 1] = True
    stats = {"diverging": diverging, "acceptance": np.full((4, 300, 3), 0.75)}
    result = diagnose(stored(path, gas(), stats, sizes=SIZES))
    assert result.sampler == pytest.approx({"acceptance": 0.75, "diverging": 0.1 / 3})
    assert "3.3% of draws diverged, most often on chr2" in result.verdict
    with lock_store(path) as writer:
        result.save(writer)
        result.save(writer)
    run = open_ensemble(path)
    assert run.attrs["diagnostics"]["mixed"] is True and status(path).verdict == result.verdict
    assert run["diagnostics/chromosomes/diverging"].sel(chrom="chr2") == pytest.approx(0.1)
    np.testing.assert_array_equal(run["diagnostics/nodes/ess_tail"], result.nodes["ess_tail"])


@pytest.fixture
def score(shared, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the folder is not ours
    spec = importlib.util.spec_from_file_location("score", shared / "score.py")
    score = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(score)
    return score


def test_the_scorer_agrees_at_the_first_check_that_passes(path, score):
    xyz = gas(600, rho=0.3, bins=400)
    xyz[:, :, 100:103] = gas(600, rho=0.7, bins=3, seed=1)  # about 1% of pairs are slow
    store = stored(path, xyz, sizes=(400,))

    score.PAIRS_PER_STRATUM = 500  # quicker, and noisier, so no easier to agree with

    def scored(seed):
        return score.mixing(score.Ensemble.open(path), np.random.default_rng(seed))["mixed"]

    with lock_store(path) as writer:
        for draws in range(200, 601, 25):
            writer.commit(draws)
            if diagnose(store, quick=True).mixed:
                break
        assert 200 < draws < 600 and scored(0)
        writer.commit(draws // 3)
        assert not scored(0)


def test_more_draws_are_not_offered_as_the_cure_for_too_few_chains(path):
    result = diagnose(stored(path, gas(50, chains=2, bins=12), sizes=(12,)))
    assert "4 chains" in result.verdict and "enough" not in result.verdict


KARYOTYPE = {"sizes": (30, 20, 20), "copies": (2, 3, 1)}  # 140 beads


def test_copies_are_stored_chromosome_by_chromosome(path):
    store = stored(path, gas(25, bins=8), sizes=(4, 2), copies=(2, 1), masked=[1])
    position = open_ensemble(path)["posterior/position"]
    assert position["bin_id"].values.tolist() == [0, 2, 3, 0, 2, 3, 4, 5]
    assert position["copy"].values.tolist() == [0, 0, 0, 1, 1, 1, 0, 0]
    assert store.n_chromosomes == 2 and store.attributes()["copies"] == {"chr1": 2, "chr2": 1}


def test_each_series_is_an_order_statistic_over_copies(path):
    xyz = gas(25)
    store = stored(path, xyz, **KARYOTYPE)
    genome, beads = Genome.read(store), store.read_table("posterior")
    pairs = stratum_pairs(genome)[::23]
    snapshots = measure.measure(store, SerialExecutor(), genome, 25, pairs, tail=False)[1]
    for pair, found in zip(pairs.itertuples(), snapshots[:, 0, -1], strict=True):
        every = cdist(*(xyz[0, -1, beads["bin_id"] == end] for end in (pair.first, pair.second)))
        if pair.stratum != "trans":
            every = every[np.eye(len(every), dtype=bool) != (pair.stratum == "homolog")]
        assert found == pytest.approx(np.sort(every.ravel())[pair.rank], rel=1e-5)
    assert set(pairs["rank"]) == set(range(6))


@pytest.mark.parametrize("per", ["chain", "draw"])
def test_the_labels_of_copies_change_nothing(path, per):
    xyz = gas()
    xyz[:, :, :30] *= 3  # in every cell, one copy is the larger
    plain = diagnose(stored(path, xyz, **KARYOTYPE))
    swapped = stored(path, relabelled(xyz, **KARYOTYPE, per=per), force=True, **KARYOTYPE)
    assert plain.mixed and diagnose(swapped).to_json() == plain.to_json()
    assert plain.strata["stratum"].tolist() == ["near", "far", "trans", "homolog"]


def test_a_stuck_copy_cannot_hide_behind_swapping_labels(path):
    xyz = gas()
    xyz[:, :, 40:50] = gas(1, bins=10, seed=1) + 0.1 * xyz[:, :, 40:50]
    result = diagnose(stored(path, relabelled(xyz, **KARYOTYPE), **KARYOTYPE))
    assert not result.mixed and result.unmixed == ("chr1:10000-20000",)


def test_homologs_that_are_stuck_in_their_places_fail(path):
    xyz, shape = gas(bins=40), {"sizes": (20,), "copies": (2,)}
    xyz[0, :, :20] += 2
    result = diagnose(stored(path, relabelled(xyz, **shape), **shape))
    assert result.strata["mixed"].tolist() == [True, True, False]
    assert result.chromosomes["cis_mixed"].all() and not result.chromosomes["trans_mixed"].any()


def test_the_scorer_agrees_on_copies(path, score):
    xyz = gas(600, rho=0.3)
    xyz[:, :, 100:103] = gas(600, rho=0.8, bins=3, seed=1)
    store, score.PAIRS_PER_STRATUM = stored(path, relabelled(xyz, **KARYOTYPE), **KARYOTYPE), 60
    with lock_store(path) as writer:
        for draws in range(200, 601, 25):
            writer.commit(draws)
            if diagnose(store, quick=True).mixed:
                break
    assert 200 < draws < 600
    assert score.mixing(score.Ensemble.open(path), np.random.default_rng(0))["mixed"]
