"""Exact draws stay exact under a correct move, so these tests need no burn-in."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from gwchrom._simd import LANES
from gwchrom.presets.mcmc5c import _replicas, jumps, search, shapes
from gwchrom.presets.mcmc5c._single import walk
from gwchrom.presets.mcmc5c.chain import Replicas, powers
from gwchrom.presets.mcmc5c.jumps import Atlas, hessian
from gwchrom.presets.mcmc5c.model import PairModel

BEADS, DRAWS, WALL, LIMIT = 4, 1000, 1.5, 4.0  # the limit is in standard errors


def model(beads=BEADS, slope=1.0):
    rng = np.random.default_rng(0)
    gain, observed, floor = (np.triu(rng.uniform(4, 9, (beads, beads)), 1) for _ in range(3))
    gain[0, -1] = observed[0, -1] = 0
    arrays = (observed + observed.T, 2 * (gain + gain.T), floor + floor.T + np.eye(beads))
    return PairModel(*(a.astype("f4") for a in arrays), slope, 1.0, 1.0, np.zeros(beads, int))


TERMS = model().terms(2, WALL)
_PAIRS, _MEANS = np.triu_indices(BEADS, 1), np.linspace(0, 20, 2001)[:, None]
_TERMS = stats.norm.logpdf(TERMS.observed[_PAIRS], _MEANS, np.sqrt(TERMS.floor[_PAIRS] + _MEANS))
LEAST = -np.where(TERMS.gain[_PAIRS] > 0, _TERMS.max(axis=0), _TERMS[0]).sum() - 1e-3  # of energy


def distances(xyz):
    i, j = np.triu_indices(xyz.shape[-2], 1)
    return np.linalg.norm(xyz[..., i, :] - xyz[..., j, :], axis=-1)


def energy(terms, xyz):
    pairs = np.triu_indices(xyz.shape[-2], 1)
    mean = terms.gain[pairs] * distances(xyz) ** -terms.alpha
    deviation = np.sqrt(terms.floor[pairs] + terms.slope * mean)
    return -stats.norm.logpdf(terms.observed[pairs], mean, deviation).sum(axis=-1)


@cache
def exact():
    """(draw, lane, bead, axis), by rejection from the box."""
    rng, lanes = np.random.default_rng(0), []
    for power in powers(BEADS):
        kept = np.empty((0, BEADS, 3))
        while len(kept) < DRAWS:
            xyz = rng.uniform(-WALL, WALL, (20_000, BEADS, 3))
            excess = energy(TERMS, xyz) - LEAST
            kept = np.r_[kept, xyz[rng.exponential(size=len(xyz)) > power * excess]]
        lanes.append(kept[:DRAWS])
    return np.stack(lanes, axis=1)


def drift(before, after):
    """The largest change, in standard errors, in the mean of energy, distances or position."""

    def features(xyz):
        summaries = [np.log(energy(TERMS, xyz) - LEAST), (xyz**2).sum(axis=(2, 3))]
        return np.dstack([*summaries, distances(xyz), distances(xyz).sum(axis=2)])

    change = features(after) - features(before)
    change = np.concatenate([change[:, 0], change.sum(axis=1)], axis=1)  # lane 0, and all lanes
    assert (np.abs(after - before).max(axis=(2, 3)) > 1e-3).mean() > 0.05  # a stuck move is exact
    return np.abs(change.mean(axis=0) / stats.sem(change)).max()


def moved(move, repeats):
    rng, ends = np.random.default_rng(1), []
    for start in exact():
        replicas = Replicas(TERMS, shapes.to_lanes(start), 0.5 * np.sqrt(powers(BEADS)))
        for index in range(repeats):
            move(replicas, index, rng)
        ends.append(shapes.from_lanes(replicas.xyz))
    return drift(exact(), np.array(ends))


@pytest.mark.parametrize(("alpha", "slope"), [(2, 1), (2, 0), (3.5, 1), (1, 0)])
def test_energy_force_and_hessian_are_those_of_the_normal_likelihood(alpha, slope):
    terms = model(11, slope).terms(alpha, 50)
    xyz = shapes.to_lanes(np.cumsum(np.random.default_rng(0).normal(1, 0.5, (LANES, 11, 3)), 1))
    points, pull = shapes.from_lanes(xyz), np.empty_like(xyz)
    found = _replicas.energy(terms, xyz)
    np.testing.assert_allclose(np.diff(found), np.diff(energy(terms, points)), atol=2e-3)
    _replicas.force(terms, xyz, pull)
    way = 1e-4 * np.random.default_rng(1).normal(size=points.shape)
    ahead, here, behind = (energy(terms, points + sign * way) for sign in (1, 0, -1))
    slopes = -alpha * (shapes.from_lanes(pull) * way).sum(axis=(1, 2))
    np.testing.assert_allclose(slopes, (ahead - behind) / 2, rtol=2e-3, atol=1e-7)
    bend = way[0].ravel() @ hessian(terms, points[0]) @ way[0].ravel()
    assert bend == pytest.approx((ahead - 2 * here + behind)[0], rel=0.02)


@pytest.mark.parametrize("broken", [False, True])
def test_hmc(broken):
    metric = search.metric_of(8 * np.eye(BEADS) - 2, WALL)
    metric = metric._replace(root=metric.root * (0.7 if broken else 1))
    assert (moved(lambda r, _, rng: r.glide(metric, rng), 10) > LIMIT) == broken


@pytest.mark.parametrize("broken", [False, True])
def test_swaps(broken):
    def swap(replicas, index, rng):
        replicas.power = powers(BEADS) * (0.5 if broken else 1)
        replicas.swap(index % 2, rng)

    assert (moved(swap, 4) > LIMIT) == broken


@pytest.mark.parametrize("broken", [False, True])
def test_mirrors(broken, monkeypatch):
    if broken:  # a reflection that also shrinks
        mirrored = shapes.mirrored
        monkeypatch.setattr(shapes, "mirrored", lambda *given: 0.97 * mirrored(*given))
    assert (moved(lambda r, _, rng: r.mirror(rng), 3) > LIMIT) == broken


def test_a_mirror_is_its_own_inverse():
    start, changed = np.random.default_rng(0).normal(size=(2, 30, 3)), 0
    for seed in range(200):
        once = shapes.mirrored(start, np.random.default_rng(seed))
        np.testing.assert_allclose(shapes.mirrored(once, np.random.default_rng(seed)), start)
        changed += not np.allclose(distances(once), distances(start))
    assert changed > 150


@pytest.mark.parametrize("left_out", [None, "inertia", "volume"])
def test_jumps(left_out, monkeypatch):
    # Any centres and curvatures serve. Unlike ones make each part of the Hastings factor matter.
    centres = shapes.centred(exact()[:3, 0]) * np.array([0.8, 1, 1.2])[:, None, None]
    curvatures = iter(np.random.default_rng(0).uniform(0.7, 1.3, (3, 12)) * [[2], [12], [6]])
    monkeypatch.setattr(jumps, "hessian", lambda *_: np.diag(next(curvatures)))
    atlas = Atlas.of(TERMS, centres, np.zeros(3))
    if left_out == "inertia":
        monkeypatch.setattr(jumps, "_log_inertia", lambda *_: 0.0)
    if left_out == "volume":
        atlas.log_volume[:] = 0
    assert (moved(lambda r, _, rng: r.jump(atlas, rng), 3) > LIMIT) == bool(left_out)


@pytest.mark.parametrize("broken", [False, True])
def test_single_bead_moves(broken):
    terms, rng, ends = TERMS._replace(slope=2.0 if broken else 1.0), np.random.default_rng(1), []
    for start in exact()[:, 0]:
        xyz = np.zeros((3, LANES), np.float32)
        xyz[:, :BEADS] = start.T
        walk(terms, xyz, 1.0, 200, rng)
        ends.append(xyz.T[None, :BEADS])
    assert (drift(exact()[:, :1], np.array(ends, float)) > LIMIT) == broken
