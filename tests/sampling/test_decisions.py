"""What warm-up and the checks decide, from results made up to have a known answer."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sampling.twin import small_model

from gwchrom.config import Settings
from gwchrom.model import heldout
from gwchrom.model.genome import FAR, STRATA, TRANS
from gwchrom.samplers import start
from gwchrom.scheduling import extension, ladder, warmup
from gwchrom.scheduling.plan import MOST_VISITS, SAMPLING, TUNING

DISPERSION = 20.0


@pytest.fixture(scope="module")
def model():
    return small_model((150, 100, 50), band=32, blocks=64, depth=3000.0)


def climbed(model, cis, trans, weight="auto"):
    """The ladder's choice, when the correlations are these functions of the tried level."""
    tried, rungs, done = ladder.lowest(model), [], False
    while not done:
        values = [cis(tried[FAR])] * TRANS + [trans(tried[TRANS])]
        scores = [heldout.Score(1000, value, 0.002, DISPERSION) for value in values]
        rungs.append(ladder.rung(tuple(tried), scores))
        tried, done = ladder.climb(model, rungs, weight)
    return tried, rungs


def peak_at(level):
    return lambda tried: 0.8 - 0.05 * np.log2(tried / level) ** 2


@pytest.mark.parametrize("best", [0.2, 0.5, 2.0])
def test_auto_settles_a_little_below_the_best_weight(model, best):
    chosen, rungs = climbed(model, peak_at(best), peak_at(0.1))
    assert best / 2.5 < chosen[FAR] < best
    assert 0.1 / 3 < chosen[TRANS] < 0.1
    assert max(step["tried"][FAR] for step in rungs) < 4 * best
    table = ladder.curve_table(rungs, tuple(chosen))
    assert table["chosen_weight"][0] == pytest.approx(chosen[FAR] / DISPERSION)


def test_a_near_tie_moves_the_choice_only_a_little(model):
    choices = [
        climbed(model, peak_at(best), peak_at(0.1))[0][FAR] for best in np.geomspace(0.2, 0.8, 30)
    ]
    assert np.abs(np.diff(np.log(choices))).max() < 0.25


def test_a_flat_curve_gives_the_lowest_weight_and_a_rising_one_stops_at_one(model):
    chosen, _ = climbed(model, lambda _: 0.3, lambda tried: 0.1 * np.log2(tried * 200))
    assert chosen[FAR] == pytest.approx(ladder.lowest(model)[FAR])
    assert DISPERSION / 4 < chosen[TRANS] <= DISPERSION


@pytest.mark.parametrize("weight", [1.0, 0.01])
def test_a_given_weight_multiplies_every_dispersion(model, weight):
    chosen, _ = climbed(model, peak_at(0.2), peak_at(0.1), weight)
    np.testing.assert_allclose(chosen, [weight * DISPERSION] * len(STRATA))


def moments_of(model, mean_count):
    """Those of a rigid ensemble that predicts these counts at the held-out pairs."""
    logs = np.log(model.exposure[model.held_out] / mean_count) / model.alpha
    return np.array([logs, logs**2])


def test_the_score_rewards_pattern_and_not_separation(model):
    count, baseline = model.count[model.held_out], model.baseline[model.held_out]
    noise = np.random.default_rng(0).lognormal(0, 0.1, len(count))
    informed = heldout.score(model, moments_of(model, 3 * (count + 1))[None, None].repeat(2, 1))
    blind = heldout.score(model, moments_of(model, baseline * noise)[None, None].repeat(2, 1))
    assert min(score.correlation for score in informed) > 0.9
    assert all(abs(score.correlation) < 4 * score.error for score in blind)
    assert all(a.dispersion > b.dispersion for a, b in zip(informed, blind, strict=True))


def test_the_score_forgives_the_noise_of_a_short_round_but_not_that_of_stuck_chains(model):
    count, rng = model.count[model.held_out] + 1, np.random.default_rng(0)
    noisy = np.array(
        [moments_of(model, count * rng.lognormal(0, 0.85, len(count))) for _ in range(8)]
    )
    moving = heldout.score(model, noisy.reshape(4, 2, 2, -1))
    stuck = heldout.score(model, noisy[:, None].repeat(2, 1))
    for forgiven, kept in zip(moving, stuck, strict=True):
        assert abs(forgiven.correlation - 1) < (1 - kept.correlation) / 2


def test_the_balance_corrects_an_excess_but_not_at_weight_one(model):
    weights = replace(warmup.first_plan(model, Settings()).weights, cis_gain=1.0)
    count, is_trans = model.count[model.held_out] + 1e-3, model.stratum[model.held_out] == TRANS
    even, crowded = (moments_of(model, count * np.where(is_trans, x, 1)) for x in (1, 3))
    gains = [warmup._balanced(model, weights, m, "auto").cis_gain for m in (even, crowded)]
    assert gains[0] / gains[1] == pytest.approx(3, rel=0.01)
    assert warmup._balanced(model, weights, crowded, 1.0) == weights


@pytest.mark.parametrize(("fall", "rounds", "gain"), [(1.5, 1, 8 / 1.5), (2.5, 3, 8 / 2.5**2)])
def test_draws_never_use_a_gain_far_below_the_tuned_one(model, monkeypatch, fall, rounds, gain):
    def lower(model, weights, *_):
        return replace(weights, cis_gain=weights.cis_gain / fall)

    monkeypatch.setattr(warmup, "_balanced", lower)
    plan = warmup.first_plan(model, Settings())
    weights = replace(plan.weights, cis_gain=8.0)
    plan = replace(plan, weights=weights, stage=TUNING, rungs=[{}] * 3, round=5)
    receipts = [SimpleNamespace(moments=np.zeros((2, 2)), distances=np.zeros((1, 1)))]
    for _ in range(rounds):
        assert plan.stage == TUNING
        plan = warmup.advance(model, Settings(), plan, receipts)
    assert (plan.stage, plan.weights.cis_gain) == (SAMPLING, pytest.approx(gain))


def failed_check(unmixed, *, draws=200, needed=1000, ess=(500, 500, 500)):
    chromosomes = pd.DataFrame({"cis_ess_bulk": ess, "trans_mixed": True, "trans_ess_bulk": 700})
    return SimpleNamespace(
        unmixed=unmixed, draws=draws, draws_needed=needed, chromosomes=chromosomes
    )


def test_extra_work_goes_only_to_the_stuck_domain_and_then_to_its_parent(model):
    regions = [f"node{index}" for index in range(len(model.domains))]
    domain = int(model.children(model.roots[1])[1])
    plan = warmup.first_plan(model, Settings())
    close = extension.extended(model, plan, failed_check([regions[domain]], needed=250), regions)
    assert 200 < close.goal <= 250
    assert close.schedule == plan.schedule
    for visits in (2, 4, 8, MOST_VISITS):
        plan = extension.extended(model, plan, failed_check([regions[domain]]), regions)
        assert plan.schedule.extra == {domain: visits - 1}
    plan = extension.extended(model, plan, failed_check([regions[domain]]), regions)
    assert plan.schedule.extra == {domain: MOST_VISITS - 1, model.roots[1]: 1}


def test_flips_go_to_the_chromosome_that_lags_and_are_saved(model):
    plan, check = warmup.first_plan(model, Settings()), failed_check([], ess=(np.nan, 100, 500))
    for flips in (4, 8, 8):
        plan = extension.extended(model, plan, check, [])
        assert plan.schedule.flips == {1: flips}
    assert type(plan).from_json(json.loads(json.dumps(plan.to_json()))) == plan


def test_a_long_run_that_is_unmixed_everywhere_is_thinned(model):
    regions = [f"node{index}" for index in range(len(model.domains))]
    plan = warmup.first_plan(model, Settings())
    check = failed_check([regions[root] for root in model.roots], draws=800, needed=4000)
    following = extension.extended(model, plan, check, regions)
    assert (following.thinning, following.schedule.extra) == (2 * plan.thinning, {})


def test_a_chromosome_assembled_from_domains_is_connected_and_each_chains_own(model, monkeypatch):
    monkeypatch.setattr(start, "FOLDED_WHOLE", 20)
    weights, folded = warmup.first_plan(model, Settings()).weights, []

    def fold(domain):
        folded.append(domain)
        parts = [fold(part) for part in start.parts(model, domain)]
        return start.fold(model, weights, domain, parts, [(0, 0, 0, 0), (0, 1, 0, 0)])

    shapes = fold(int(model.roots[0]))
    assert len(folded) == 1 + 3 + 9 and shapes.shape == (2, 3, model.beads[0])
    bonds = np.linalg.norm(np.diff(shapes, axis=2), axis=1)
    assert bonds.max() < 5 * np.median(bonds)
    assert abs(np.corrcoef(bonds)[0, 1]) < 0.9
