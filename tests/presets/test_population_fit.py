"""The population's Gaussian ensemble: its targets, its optimum, and the way down to the beads."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import poisson

from gwchrom.presets.population import blocks, levels, network, penalty, polymer
from gwchrom.presets.population.network import CENTRE, CIS, FIRM, TRANS, Network, observations
from gwchrom.presets.population.penalty import Point
from gwchrom.presets.population.targets import Targets, _relative_square

BAND = 8


@pytest.fixture
def converged(monkeypatch):
    monkeypatch.setattr(network, "_TOLERANCE", 1e-8)
    monkeypatch.setattr(network, "_MOST_STEPS", 2000)


def squares(covariance):
    return covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance


def dense_optimum(prior, stretches, square, slack):
    """The prior plus a spring per observation, as stiff as its miss over its slack. By Newton."""
    springs = np.zeros(len(square))
    for _ in range(200):
        covariance = np.linalg.inv(prior + np.tensordot(springs, stretches, 1))
        moved = stretches @ covariance
        excess = np.trace(moved, axis1=1, axis2=2) - square - slack * springs
        slope = np.einsum("aij,bji->ab", moved, moved) + np.diag(slack)
        step = np.linalg.solve(slope, excess)
        springs += step / (1 + np.sqrt(step @ excess))
    assert np.abs(excess).max() < 1e-9
    return covariance


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("copies", [(1, 1), (2, 2), (3, 1)])
def test_the_fit_is_the_prior_plus_springs(copies, centred, converged):
    rng, beads = np.random.default_rng(1), np.array([5, 3])
    priors = [0.6 * 0.8 ** np.abs(np.subtract.outer(*[np.arange(n)] * 2)) for n in beads]
    owner = np.repeat([0, 1], beads)
    first, second = np.hstack([np.triu_indices(8, 1), [range(8), [CENTRE] * 8]])
    usual = squares(block_diag(*priors, 0))[first, second]
    group = np.where(second == CENTRE, FIRM, np.where(owner[first] == owner[second], CIS, TRANS))
    observed = observations(
        first=first,
        second=second,
        square=usual * rng.lognormal(0, 0.25, len(usual)),
        error=0.1 * usual,
        group=group,
        held_out=rng.random(len(usual)) < 0.2,
    )
    weights = rng.random(8) * 3 * centred
    fit = Network(priors, list(copies), observed, weights if centred else None).fit(
        3.0, None, hold_out=True
    )

    targets = bare_targets(beads, copies=np.array(copies))
    node, chrom, copy, _ = blocks.Blocks.of(targets)
    prior = block_diag(
        *(np.linalg.inv(p) for p, n in zip(priors, copies, strict=True) for _ in range(n))
    )
    prior += np.outer(*[weights[node] / np.take(copies, chrom)] * 2)
    used, unit, stretches = observed[~observed["held_out"]], np.eye(len(node)), []
    for row in used:
        ones, others = np.flatnonzero(node == row["first"]), np.flatnonzero(node == row["second"])
        steps = [
            unit[i] - unit[j]
            for i, j in product(ones, others)
            if chrom[i] != chrom[j] or copy[i] == copy[j]
        ] or unit[ones]
        stretches.append(np.mean([np.outer(step, step) for step in steps], axis=0))
    slack = np.where(used["group"] == FIRM, 1, 3) * used["error"].astype(float) ** 2
    expected = dense_optimum(prior, np.array(stretches), used["square"], slack)
    assert np.abs(expected - np.linalg.inv(prior)).max() > 0.1
    np.testing.assert_allclose(3 * blocks.cell_covariance(targets, fit), expected, atol=5e-3)


def bare_targets(beads, **given):
    known = {
        "beads": beads,
        "copies": np.ones(len(beads), int),
        "circular": np.zeros(len(beads), bool),
        "band": BAND,
        "block_level": 0,
        "filled": False,
        "bead_spread": 0.0,
        "volume": np.ones(beads.sum()),
        "modelled": np.ones(beads.sum(), bool),
    }
    return Targets(**dict.fromkeys(Targets.__annotations__) | known | given)


def known_chain(beads, ring):
    """The squared distances of a chain with uneven bonds, and multiscale targets of them."""
    steps = (np.eye(beads) - np.roll(np.eye(beads), 1, axis=1))[: beads - (not ring)]
    stiffness = 100 * np.random.default_rng(2).lognormal(0, 0.5, len(steps))
    truth = squares(np.linalg.inv(steps.T * stiffness @ steps + 0.5 * np.eye(beads)))
    tables = []
    for level in range((beads - 1).bit_length()):
        mean = np.eye((beads - 1 >> level) + 1)[:, np.arange(beads) >> level]
        mean /= mean.sum(axis=1, keepdims=True)
        first, second = np.triu_indices(len(mean), 1)
        near, far = (
            np.minimum(j - i, np.inf if not ring else nodes - (j - i))
            for i, j, nodes in (
                (first, second, len(mean)),
                (first // 2, second // 2, (len(mean) + 1) // 2),
            )
        )
        kept = (near >= (BAND // 2 if level else 1)) & (far < BAND // 2)
        square = (mean @ truth @ mean.T)[first[kept], second[kept]]
        tables.append(
            observations(first=first[kept], second=second[kept], square=square, error=square / 30)
        )
    usual = [truth.diagonal(s).mean() for s in range(beads)]
    return truth, bare_targets(
        np.array([beads]),
        circular=np.array([ring]),
        block_level=2,
        growth=polymer.smooth_growth(np.maximum.accumulate(usual)),
        observed=np.concatenate(tables),
        starts=np.cumsum([0, *map(len, tables)])[None],
    )


class Basis:
    """Unit vectors in place of random numbers, so that draws are a factor of their covariance."""

    def __init__(self, used):
        self.used = used

    def standard_normal(self, shape, dtype):
        self.used += shape[0]
        return np.eye(*shape, self.used - shape[0], dtype)


def refined(tiles, covariance, beads):
    """The exact covariance of `refine`, given that of the blocks. Both are summed over axes."""
    top = np.linalg.cholesky(covariance / 3) @ np.eye(len(covariance), beads)
    factor = levels.refine(tiles, top, Basis(len(top)))
    return 3 * factor @ factor.T


@pytest.mark.parametrize("beads", [20, 21])
def test_refining_one_window_gives_back_its_fit(beads):
    level = levels.Level.of_beads(known_chain(beads, False)[1], 0)
    (window,) = level.windows()
    fitted = level.network(window).fit(1.0, None, hold_out=False).covariance
    above, tiles = level.learn(1.0, False)
    np.testing.assert_allclose(refined([tiles], above.fitted[0][1], beads), fitted, atol=1e-5)


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize("beads", [96, 101])
def test_windows_and_levels_leave_no_seams(beads, ring, converged):
    truth, targets = known_chain(beads, ring)
    assert len(levels.Level.of_beads(targets, 0).windows()) > 4
    learned = levels.Chromosome.restored(levels.learn(targets, 0, 1.0, False).flattened())
    top = blocks.network(targets, [learned])
    # A pair that came twice would get one spring.
    pairs = np.sort([top.observed["first"], top.observed["second"]], axis=0)
    assert np.unique(pairs, axis=1).shape == pairs.shape
    found = squares(refined(learned.levels, top.fit(1.0, None, hold_out=False).covariance, beads))
    first, second = np.triu_indices(beads, 1)
    miss = np.abs(np.log(found[first, second] / truth[first, second]))
    apart = np.minimum(second - first, beads - (second - first) if ring else beads)
    assert miss[apart == 1].max() < 0.05  # the bonds' own logarithms spread by 0.5
    assert miss[apart < BAND - 1].max() < 0.15 and miss[apart < BAND - 1].mean() < 0.02
    assert miss.mean() < 0.05


@pytest.mark.parametrize("expected", [0.001, 0.03, 0.3, 1, 3, 10, 300])
@pytest.mark.parametrize("cramped", [0, 0.3])
def test_noisy_counts_do_not_bias_distances(expected, cramped):
    count = np.arange(1000.0)
    square, error = _relative_square(count, np.full(1000, expected), 3.5, cramped)
    mean = np.average(square, weights=poisson.pmf(count, expected) / error**2)
    assert mean == pytest.approx(1, abs=0.005)


def test_the_penalty_is_the_highest_that_is_not_clearly_worse():
    def curve(error):
        scores = zip(penalty.RUNGS, (0.5, 0.7, 0.78, 0.8, 0.79), strict=False)
        return [Point(CIS, rung, score, error) for rung, score in scores]

    assert [penalty.best(curve(error)) for error in (0.001, 0.03, 0.15)] == [10, 30, 100]
    assert penalty.settled(curve(0.01)) and not penalty.settled(curve(0.01)[:-1])


def test_held_out_noise_is_not_predicted():
    """Even if the prior misses the mean, which any fit learns."""
    rng, prior = np.random.default_rng(3), np.eye(100) * 0.6
    first, second = np.triu_indices(100, 1)
    error = rng.uniform(0.1, 0.3, len(first))
    held_out = rng.random(len(first)) < 0.3
    rows = observations(
        first=first, second=second, square=rng.normal(1.6, error), error=error, held_out=held_out
    )
    (point,) = penalty.points_of(1.0, [penalty.trial(Network([prior], [1], rows), 1.0, None)])
    assert abs(point.correlation) < 3 * point.error
