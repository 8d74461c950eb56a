"""Genomes with several copies of their chromosomes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sampling.test_decisions import failed_check
from sampling.test_sweep import Sampler
from sampling.twin import (
    AGREES,
    DIFFERS,
    Twin,
    drift,
    even_weights,
    exact_draws,
    observations,
    small_map,
    small_model,
)
from scipy import stats

from gwchrom.config import Settings
from gwchrom.model import copies, heldout
from gwchrom.model.genome import TRANS
from gwchrom.model.weights import Weights
from gwchrom.samplers.sweep import Schedule, Sweep, build_root, relabel
from gwchrom.scheduling import extension, warmup

WEIGHTS = Weights((0.3, 0.3, 0.3, 1.0))


@cache
def target():
    model = small_model((3, 2), copies=(2, 2), blocks=5)
    model = replace(model, spring=np.where(model.spring > 0, 20, 0).astype(np.float32))
    return model, Twin(model, WEIGHTS), exact_draws(model, WEIGHTS, 1500, np.random.default_rng(0))


@pytest.fixture(scope="module")
def aneuploid():
    return small_model((30, 20, 12), copies=(2, 1, 3), blocks=32)


def test_every_pair_of_copies_has_the_count_of_its_bins():
    numbers = np.array([2, 1, 3])
    options = {"beads": (4, 3, 2), "copies": numbers.tolist()}
    model, dense = small_model(**options, band=16, blocks=9), small_map(**options)[1]
    row = np.zeros(model.layout.size, int)
    row[model.modelled] = np.r_[0:4, 0:4, 4:7, 7:9, 7:9, 7:9]
    beads, owner = len(model.modelled), model.layout.owner
    ends = np.sort([model.first, model.second], axis=0)
    assert np.unique(ends, axis=1).shape[1] == len(model.first) == beads * (beads - 1) // 2
    one, other = model.kind[owner[ends]]
    homologs = (one == other) & (model.stratum == TRANS)
    assert not model.exposure[homologs].any()
    np.testing.assert_array_equal(model.count[~homologs], dense[*row[ends]][~homologs])
    np.testing.assert_array_equal(row[ends[:, model.observation]], row[ends])
    ways = numbers[one] * np.where(one == other, 1, numbers[other])
    np.testing.assert_array_equal(model.ways[~homologs], ways[~homologs])


def test_exposures_recover_the_contact_of_one_copy_beside_its_homologs():
    data = observations(small_map((60, 60), copies=(2, 2))[0], band=64, blocks=120)
    background = 100.0

    def own(pairs):
        return 20_000 / pairs.separation

    def counted(pairs, contact):
        return replace(pairs, count=(pairs.exposure * contact).astype(np.float32))

    chains = [
        replace(c, pairs=counted(c.pairs, 2 * own(c.pairs) + 2 * background)) for c in data.chains
    ]
    data = copies.exposed(replace(data, chains=chains, trans=counted(data.trans, 4 * background)))
    np.testing.assert_allclose(data.trans.count / data.trans.exposure, background, rtol=1e-4)
    pairs = data.chains[0].pairs
    np.testing.assert_allclose(pairs.count / pairs.exposure, own(pairs), rtol=0.01)


def test_copies_scattered_at_random_are_as_far_apart_as_the_scale_takes_them_to_be():
    data = observations(small_map((4, 4), copies=(2, 3))[0])
    points = np.random.default_rng(1).uniform(-1, 1, (500_000, 3))
    points = points[(points**2).sum(axis=1) < 1][:200_000].reshape(5, -1, 3)
    contact = np.linalg.norm(points[:2, None] - points[2:], axis=3) ** -3.0
    seeming = (contact.mean(axis=(0, 1)) ** (-2 / 3)).mean()
    assert 1.2 * copies.nearness(data, 3.0)[2, 3] == pytest.approx(seeming, rel=0.03)


def test_copy_number_alone_makes_no_two_chromosomes_nearer(aneuploid):
    """Copies scattered at random explain an even map equally well, whatever their numbers."""
    model, rng = aneuploid, np.random.default_rng(2)
    points = rng.uniform(-1, 1, (500_000, 3))
    points = points[(points**2).sum(axis=1) < 1][:240_000].reshape(6, -1, 3)
    pairs = model.trans_pairs[model.exposure[model.trans_pairs] > 0]
    kinds = model.kind[model.layout.owner[[model.first[pairs], model.second[pairs]]]]
    ratios = []
    for one, other in ((0, 1), (0, 2), (1, 2)):
        own = pairs[(kinds[0] == one) & (kinds[1] == other)]
        apart = points[model.kind == one][:, None] - points[model.kind == other]
        contact = (np.linalg.norm(apart, axis=3) ** -3.0).mean(axis=(0, 1))
        usual = (contact ** (-2 / 3)).mean() ** -1.5
        ratios.append(usual * model.exposure[own].sum() / model.baseline[own].sum())
    assert max(ratios) / min(ratios) < 1.05


def test_held_out_pairs_are_predicted_by_the_mean_contact_of_the_copies(aneuploid):
    twin = Twin(aneuploid, even_weights(1.0))
    x = np.random.default_rng(0).normal(size=(len(twin.beads), 3))
    own = twin.own_means(((twin.between @ x) ** 2).sum(axis=1))
    expected = np.bincount(aneuploid.observation, own * twin.part)[aneuploid.held_out]
    contact = np.exp(-aneuploid.alpha * heldout.log_distances(aneuploid, twin.state(x).xyz))
    np.testing.assert_allclose(
        contact * aneuploid.exposure[aneuploid.held_out], expected, rtol=1e-4
    )


def drift_under(move):
    _, twin, start = target()
    end = np.array([twin.structure(move(twin.state(x), index)) for index, x in enumerate(start)])
    moved = (np.abs(end - start).max(axis=(1, 2)) > 1e-3).mean()
    return drift(twin.statistics(start), twin.statistics(end)), moved


def sweeps(model, schedule):
    sampler = Sampler(model, WEIGHTS, schedule)
    tuned = sampler.tuned(target()[1].state(target()[2][0]))

    def move(state, draw):
        state = tuned._replace(xyz=state.xyz)
        for index in range(2):
            state = sampler.advance(state, Sweep((1, draw, index), relabel=True))
        return state

    return move


@pytest.mark.parametrize("schedule", [Schedule(), Schedule(held=(1, 2))])
def test_sweeps_keep_the_target(schedule):
    change, moved = drift_under(sweeps(target()[0], schedule))
    assert change < AGREES and moved > 0.9


def test_the_check_fails_if_each_pair_of_copies_must_explain_the_count_alone():
    model = replace(target()[0])
    vars(model)["observation"] = np.where(
        model.stratum == TRANS, np.arange(len(model.first)), model.observation
    )
    assert drift_under(sweeps(model, Schedule()))[0] > DIFFERS


@pytest.mark.parametrize("whole", [True, False])
def test_relabelling_keeps_the_target_only_if_whole_copies_swap(whole):
    model, rng = target()[0], np.random.default_rng(0)
    root = build_root(model, WEIGHTS, Schedule())

    def move(state, _):
        before = state.xyz.copy()
        relabel(root, state.xyz, rng)
        if not whole:
            state.xyz[:, model.modelled[[0, 3]]] = before[:, model.modelled[[0, 3]]]
        return state

    change, moved = drift_under(move)
    assert change < AGREES if whole else change > DIFFERS
    assert moved == pytest.approx(0.75, abs=0.05)


def test_relabelling_is_uniform_and_leaves_the_energy_alone(aneuploid):
    weights, rng = even_weights(1.0), np.random.default_rng(0)
    twin, root = Twin(aneuploid, weights), build_root(aneuploid, weights, Schedule())
    start = twin.state(rng.normal(size=(len(twin.beads), 3)))
    ends, orders = [aneuploid.layout.beads(chrom)[0] for chrom in aneuploid.chromosomes], []
    for _ in range(600):
        state = start.copy()
        relabel(root, state.xyz, rng)
        orders.append(state.xyz[0, ends])
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 2 * 6 and stats.chisquare(counts).pvalue > 1e-4
    assert twin.energy(twin.structure(state)) == pytest.approx(twin.energy(twin.structure(start)))


def test_a_stuck_region_gets_extra_work_in_every_copy(aneuploid):
    regions = [f"node{row}" for row in range(aneuploid.tree_rows.max() + 1)]
    assert len(regions) == len(small_model((30, 20, 12)).domains)
    plan = warmup.first_plan(aneuploid, Settings())
    stuck = aneuploid.domains[
        list(
            extension.extended(aneuploid, plan, failed_check(regions[-1:]), regions).schedule.extra
        )
    ]
    assert stuck[:, 0].tolist() == [3, 4, 5]
    assert stuck[:, 2].tolist() == [aneuploid.layout.beads(chrom)[1] for chrom in (3, 4, 5)]
