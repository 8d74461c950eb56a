"""The decomposed sampler against textbook HMC on the twin."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sampling.twin import (
    AGREES,
    DIFFERS,
    Twin,
    disagreement,
    drift,
    even_weights,
    exact_draws,
    ideal_chains,
    plain_draws,
    small_model,
    without_counts,
)

from gwchrom.model.weights import Weights
from gwchrom.samplers import _rigid, _visits
from gwchrom.samplers.sweep import Schedule, Sweep, build_crew, build_root, propose, settle

WEIGHTS = {"weight 1": even_weights(10.0), "low weight": Weights((0.5, 0.5, 0.5, 0.2), tilt=0.1)}
# The nodes of the tree: the genome, a chromosome with three domains, and two more chromosomes.
SCHEDULES = {
    "exchange": Schedule(),
    "one held": Schedule(held=(1,), extra={0: 1}),
    "all held": Schedule(held=(0, 1, 2), extra={3: 4}),
    "extra visits": Schedule(extra={1: 4, 2: 1, 3: 4}),
    "undecomposed": Schedule(decompose=False),
}
TUNING, CHAINS, SWEEPS = 150, 50, 50


@cache
def reference(weight):
    """The twin, and each plain chain's last draw and mean statistics."""
    twin = Twin(small_model((7, 4, 2)), WEIGHTS[weight])
    draws = plain_draws(twin, 200, 400, np.random.default_rng(0))
    return twin, draws[-1], np.mean([twin.statistics(x) for x in draws], axis=0)


class Sampler:
    def __init__(self, model, weights, schedule):
        self.root = build_root(model, weights, schedule)
        crews = (range(1), range(1, len(model.beads)))
        self.crews = [build_crew(model, weights, schedule, chroms) for chroms in crews]

    def proposals(self, state, sweep):
        return [propose(crew, state.view(crew.territory), sweep) for crew in self.crews]

    def advance(self, state, sweep):
        return settle(self.root, state, self.proposals(state, sweep), sweep)

    def tuned(self, state):
        for index in range(TUNING):
            state = self.advance(state, Sweep((0, 0, index), rate=1 / (index / 4 + 3)))
        return state


def against_plain_hmc(weight, weights, schedule):
    """The disagreement, and the share of each statistic's variance that a chain explores."""
    # Independent chains give honest errors, which batches of one chain do not at weight 1.
    twin, plain, means = reference(weight)
    sampler = Sampler(twin.model, weights, schedule)
    tuned, draws = sampler.tuned(twin.state(plain[-1])), []
    for chain, x in enumerate(plain[:CHAINS]):
        state = tuned._replace(xyz=twin.state(x).xyz)
        for index in range(SWEEPS):
            state = sampler.advance(state, Sweep((1, chain, index)))
            draws.append(twin.structure(state))
    ours = twin.statistics(np.array(draws)).reshape(-1, CHAINS, SWEEPS)
    explored = ours.var(axis=2).mean(axis=1) / ours.var(axis=(1, 2))
    return disagreement(ours.mean(axis=2), means[:, CHAINS:]), explored


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("weight", WEIGHTS)
def test_sweeps_agree_with_plain_hmc(weight, schedule):
    difference, explored = against_plain_hmc(weight, WEIGHTS[weight], SCHEDULES[schedule])
    assert difference < AGREES
    assert explored.min() > 0.15 and np.median(explored) > 0.6  # stuck chains would agree too


@pytest.mark.parametrize("weight", WEIGHTS)
def test_the_check_fails_if_the_weight_between_chromosomes_is_halved(weight):
    *cis, trans = WEIGHTS[weight].dispersion
    wrong = replace(WEIGHTS[weight], dispersion=(*cis, trans / 2))
    assert against_plain_hmc(weight, wrong, Schedule())[0] > DIFFERS


def drift_with_slow_inner_chain(twin, weights, start, streams=None):
    """With `streams`, offers come from chains that start there and read on after a refusal."""
    sampler, reads_on = Sampler(twin.model, weights, Schedule()), streams is not None
    tuned, visited = sampler.tuned(twin.state(start[0])), []
    tuned.step[1:] /= 25
    for chain, x in enumerate(start):
        state = tuned._replace(xyz=twin.state(x).xyz)
        stream = tuned._replace(xyz=twin.state(streams[chain]).xyz) if reads_on else None
        for index in range(10):
            sweep = Sweep((1, chain, index))
            proposals = sampler.proposals(stream if reads_on else state, sweep)
            if reads_on:
                stream = state._replace(xyz=np.hstack([p.xyz for p in proposals]))
                _rigid.superpose(state.xyz, stream.xyz, sampler.root.bodies)
                proposals = [stream.view(crew.territory) for crew in sampler.crews]
            state = settle(sampler.root, state, proposals, sweep)
        visited.append(twin.structure(state))
    return drift(twin.statistics(start), twin.statistics(np.array(visited)))


@pytest.mark.parametrize("weight", WEIGHTS)
def test_exchange_is_unbiased_with_a_slow_inner_chain(weight):
    twin, start, _ = reference(weight)
    assert drift_with_slow_inner_chain(twin, WEIGHTS[weight], start) < AGREES


def test_a_slow_inner_chain_must_restart_from_the_current_shape():
    # The nucleus squeezes these chains, so that their own terms alone would give other shapes.
    model, weights = without_counts(small_model((5, 4), blocks=9)), even_weights(1.0)
    model = replace(model, spring=np.float32(3) * (model.spring > 0))
    rng = np.random.default_rng(0)
    twin, start = Twin(model, weights), exact_draws(model, weights, 700, rng)
    streams = np.hstack([ideal_chains(model, chrom, 700, rng) for chrom in model.chromosomes])
    assert drift_with_slow_inner_chain(twin, weights, start) < AGREES
    assert drift_with_slow_inner_chain(twin, weights, start, streams) > DIFFERS


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_tallied_energy_is_that_of_the_state_before_the_sweep(schedule):
    twin, draws, _ = reference("weight 1")
    sampler = Sampler(twin.model, WEIGHTS["weight 1"], SCHEDULES[schedule])
    after = [sampler.advance(twin.state(x), Sweep((0,), score=True)) for x in draws[:5]]
    tallied = [state.tally[:, _visits.ENERGY].sum() for state in after]
    np.testing.assert_allclose(tallied, twin.energy(draws[:5]), rtol=1e-5)


@pytest.mark.parametrize(
    "schedule", [Schedule(), Schedule(held=(0, 1, 4)), Schedule(decompose=False)]
)
def test_sweeps_move_every_bead_of_odd_chains_and_keep_centroids_current(schedule):
    model = small_model((1, 2, 3, 15, 16, 17), rings=(2, 5), masked=[10, 11], blocks=20)
    twin, sampler = Twin(model, even_weights(1.0)), Sampler(model, even_weights(1.0), schedule)
    start = sampler.tuned(twin.state(np.random.default_rng(0).normal(0, 0.3, (54, 3))))
    state, saved = start, start.copy()
    for index in range(20):
        state = sampler.advance(state, Sweep((index,)))
    assert (twin.structure(state) != twin.structure(start)).all()
    real = model.layout.extent[2] > 0
    centroids = twin.state(twin.structure(state)).xyz
    np.testing.assert_allclose(state.xyz[:, real], centroids[:, real], atol=1e-5)
    np.testing.assert_equal(start, saved)  # a task may run twice
    for name in ("stiffness", "step", "rigid_stiffness"):  # tuning has stopped
        np.testing.assert_array_equal(getattr(state, name), getattr(start, name))
