"""The population's move, and the steps from blocks to stored beads."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from gwchrom.presets.population import _cell, cells, nucleus
from gwchrom.presets.population._overlaps import push_apart


def genome(beads, copies):
    """What `nucleus` reads of the targets, with each bead a block."""
    return SimpleNamespace(
        chromosomes=range(len(beads)),
        copies=np.array(copies),
        filled=True,
        volume=None,
        block_sums=lambda chrom, _: np.linspace(1, 2, beads[chrom]) / np.dot(beads, copies) / 1.5,
    )


def chains(beads, copies, radius2=0.4):
    """A covariance along one axis."""
    strand = np.repeat(np.arange(sum(copies)), np.repeat(beads, copies))
    apart = np.abs(np.subtract.outer(*[np.arange(len(strand))] * 2))
    return radius2 / 3 * 0.8**apart * (strand[:, None] == strand)


@pytest.fixture(scope="module")
def cell():
    rng, layout = np.random.default_rng(1), ((4, 3), (2, 1))
    plain = nucleus.build(genome(*layout), chains(*layout))
    inward = (plain.girth > 0) * rng.uniform(0, 1, len(plain.girth)).astype("f4")
    return plain._replace(girth=plain.girth, inward=inward, cohesion=rng.uniform(0, 1, 3))


def twin(cell, xyz):
    """The potential of (..., axis, block)."""
    count = cell.bounds[-1]
    xyz, (i, j) = xyz[..., :count].astype(float), np.triu_indices(count, 1)
    overlap = np.maximum(1 - ((xyz[..., i] - xyz[..., j]) ** 2).sum(-2) / cell.reach2, 0)
    radius = np.linalg.norm(xyz, axis=-2)
    cost = overlap**2 @ (cell.girth[i] * cell.girth[j]) + radius**2 @ cell.inward[:count] / 2
    cost += _cell.WALL * (np.maximum(radius - _cell.ENVELOPE, 0) ** 2).sum(-1)
    for spring, own in zip(cell.cohesion, np.split(xyz, cell.bounds[1:-1], -1), strict=True):
        cost += spring * own.shape[-1] * own.var(-1).sum(-1) / 2
    return cost


def test_the_potential_and_its_gradient(cell):
    xyz = np.random.default_rng(2).normal(0, 0.5, (3, 16)).astype("f4") * (cell.girth > 0)
    assert np.linalg.norm(xyz, axis=0).max() > _cell.ENVELOPE
    grad = np.full_like(xyz, np.nan)
    assert _cell.potential(cell, xyz, grad) == pytest.approx(twin(cell, xyz), rel=1e-5)
    nudge = 1e-6 * np.eye(xyz.size).reshape(-1, *xyz.shape)
    slope = (twin(cell, xyz + nudge) - twin(cell, xyz - nudge)) / 2e-6
    np.testing.assert_allclose(grad.ravel(), slope, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def exact(cell):
    """Modes, by rejection from the springs' own ensemble."""
    rng = np.random.default_rng(3)
    modes = rng.standard_normal((100_000, 3, 16), np.float32)
    return modes[rng.standard_exponential(len(modes)) > twin(cell, modes @ cell.factor.T)]


def moved(cell, exact):
    """The p-value that walks from half the exact draws end like the other half; the share moved."""
    rng, (starts, others) = np.random.default_rng(4), np.array_split(exact, [1500])
    # The step is coarse, to expose a faulty accept rule.
    ends = np.array([nucleus.walk(cell, start, 0.7, [0] * 3, rng).modes for start in starts])
    sides = [
        (twin(cell, m @ cell.factor.T), (m[..., :11] ** 2).sum((1, 2))) for m in (ends, others)
    ]
    chance = min(stats.ks_2samp(*pair).pvalue for pair in zip(*sides, strict=True))
    return chance, (ends != starts).any(axis=(1, 2)).mean()


def test_a_walk_keeps_exact_draws_exact(cell, exact):
    chance, share = moved(cell, exact)
    assert len(exact) > 3000 and chance > 1e-3 and share > 0.6


@pytest.mark.parametrize("fault", ["accept", "_energy"])
def test_a_broken_walk_does_not(cell, exact, fault, monkeypatch):
    monkeypatch.setattr(nucleus, fault, lambda *_: True)
    assert moved(cell, exact)[0] < 1e-4


def test_under_springs_alone_each_cell_is_independent_of_the_last():
    rng, lone = np.random.default_rng(5), genome((9,), (1,))
    lone.filled = False
    cell = nucleus.build(lone, chains((9,), (1,), 0.02))
    walk = nucleus.walk(cell, nucleus.scatter(cell, rng), 0.5, [0] * 2000, rng)
    assert np.abs(walk.errors).max() < 1e-3
    assert (
        abs(np.corrcoef(walk.cells[1:, :, 0].ravel(), walk.cells[:-1, :, 0].ravel())[0, 1]) < 0.04
    )


@pytest.mark.parametrize(("beads", "copies"), [((60, 50, 1), (1, 1, 1)), ((20,) * 4, (2, 3, 1, 2))])
def test_corrections_from_few_cells_restore_the_radii(beads, copies):
    rng, targets, aim = np.random.default_rng(6), genome(beads, copies), chains(beads, copies, 0.6)
    cell, misses = nucleus.build(targets, aim), []
    modes = nucleus.scatter(cell, rng)
    for _ in range(8):
        walk = nucleus.walk(cell, modes, 0.08, [0] * 100, rng)
        misses.append((walk.cells[..., : len(aim)] ** 2).sum(axis=1).mean(axis=0) - 0.6)
        cell, modes = nucleus.corrected(targets, aim, cell, walk.cells, 0.6), walk.modes
    sizes = np.sqrt(np.mean(np.square(misses), axis=1))
    assert sizes[0] > 0.1 and sizes[-3:].max() < 0.06


def test_copies_are_labelled_at_random_and_stay_whole():
    targets, count = genome((2, 3), (3, 2)), 3000
    # Each block's x is its own number, and each cell's y is the cell's.
    top = np.zeros((count, 3, 16), "f4")
    top[:, 0], top[:, 1] = np.arange(16), np.arange(count)[:, None]
    flat = [SimpleNamespace(levels=[])] * 2
    beads = cells.beads_of(targets, flat, top, np.random.default_rng(7))
    assert (beads[..., 1] == np.arange(count)[:, None]).all()
    assert (np.sort(beads[..., 0]) == np.arange(12)).all()
    assert (np.diff(beads[..., 0])[:, [0, 2, 4, 6, 7, 9, 10]] == 1).all()
    _, seen = np.unique(beads[..., 0], axis=0, return_counts=True)
    assert len(seen) == 6 * 2 and stats.chisquare(seen).pvalue > 1e-3


def test_parting_finds_every_overlap_that_brute_force_does():
    rng, diameter = np.random.default_rng(8), 0.11
    # Close pairs, far from one another, so that the order of parting does not matter.
    sites = np.indices((7, 7, 7)).reshape(3, -1).T - 3 + rng.uniform(-0.2, 0.2, (343, 3))
    xyz = np.vstack([sites, sites + rng.normal(0, 0.06, sites.shape)]).astype("f4")
    xyz = np.vstack([xyz, [[9, 9, 9], [9, 9, 9.01]]]).astype("f4")  # bonded, so left alone
    expected = xyz.astype(float)
    for i, j in np.transpose(np.triu_indices(len(xyz), 1))[pdist(xyz) < diameter][:-1]:
        step = xyz[i] - xyz[j]
        expected[[i, j]] += np.outer([1, -1], step) * (diameter / np.linalg.norm(step) - 1) / 2
    assert 300 < (expected != xyz).any(axis=1).sum() < 600
    both = np.stack([xyz, xyz])
    push_apart(both, diameter)
    np.testing.assert_allclose(both, [expected] * 2, atol=1e-5)


def test_parting_a_crowd_removes_most_deep_overlaps():
    xyz = np.random.default_rng(9).random((1, 1000, 3), np.float32)
    before = (pdist(xyz[0]) < 0.05).sum()
    push_apart(xyz, 0.1)
    assert (pdist(xyz[0]) < 0.05).sum() < before / 5
