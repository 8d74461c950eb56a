"""Exact draws stay exact under a sound move, so these tests need no burn-in."""

from dataclasses import replace
from functools import cache
from inspect import signature

import numpy as np
import pytest
from sampling.twin import (
    AGREES,
    DIFFERS,
    Twin,
    drift,
    exact_draws,
    ideal_chains,
    small_model,
    without_counts,
)
from scipy import linalg, stats
from scipy.spatial.transform import Rotation

from gwchrom.model import pieces, slots
from gwchrom.model._kernels import potential, unpack
from gwchrom.model.weights import Weights
from gwchrom.samplers import _geometry, _hmc, _joints, _metropolis, _rigid, _visits
from gwchrom.samplers.moves import MoveList, beads_of
from gwchrom.samplers.state import Territory
from gwchrom.samplers.sweep import Schedule, Sweep, build_crew, build_root, propose

WEIGHTS = Weights((0.25, 0.25, 0.25, 0.6))
DRAWS, REPEATS = 2000, 3
STIFFNESS = 30.0


@cache
def target():
    """Two coupled chromosomes in which every kind of term matters, and exact draws of them."""
    model = small_model((6, 5), blocks=6)
    model = replace(model, spring=np.where(model.spring > 0, 20, 0).astype(np.float32))
    return model, Twin(model, WEIGHTS), exact_draws(model, WEIGHTS, DRAWS, np.random.default_rng(0))


def everywhere(model):
    return Territory.of(model, model.chromosomes)._replace(domains=slice(0, None))


def trajectory_of(domain, step, *, visits=1, flips=0):
    def build(model):
        moves = MoveList(model, everywhere(model))
        if domain:
            piece = pieces.held_piece(model, WEIGHTS, beads_of(model, domain), coupled=True)
        else:
            piece = pieces.genome_piece(model, WEIGHTS)
        moves.add(piece, domain, visits, flips=flips)
        packed = moves.packed()

        def move(state, rng):
            state.step[:] = step
            packed.make(state, 0.0, rng)

        return move

    return build


def joint(start, stop, *hinges):
    """Without hinges, a flip."""

    def build(model):
        piece = pieces.held_piece(model, WEIGHTS, pieces.whole(model, 0), coupled=True)
        packed, first = pieces.pack(model, [piece]), piece.nodes.tolist().index(model.modelled[0])
        beads = [first + bead for bead in (start, stop, *hinges[:1], *hinges[-1:])]

        def move(state, rng):
            terms, xyz = unpack(packed, 0, state.xyz)
            make, energy = _joints.turn_joint if hinges else _joints.flip, potential(terms, xyz)
            for _ in range(1 if hinges else 3):  # each from the energy that the last left
                energy, _ = make(terms, xyz, *beads, energy, rng)
            state.xyz[:, piece.nodes] = xyz

        return move

    return build


def mirror(model, crew=None):
    root = build_root(model, WEIGHTS, Schedule())
    offers = root.has_proposal & (crew is not None)

    def move(state, rng):
        shapes = state.xyz.copy()
        if crew:
            state.step[:] = 0.5
            sweep = Sweep((rng.integers(2**32),))
            shapes = propose(crew, state.view(crew.territory), sweep).xyz
        scene = (root.couplings, root.bodies, state.xyz)
        _rigid.exchange_and_mirror(*scene, shapes, offers, state.tally, rng)

    return move


def exchange(model):
    return mirror(model, build_crew(model, WEIGHTS, Schedule(), model.chromosomes))


def placement(model):
    root, step = build_root(model, WEIGHTS, Schedule()), np.array([1.05])

    def move(state, rng):
        scene = (root.couplings, root.bodies, state.xyz)
        _rigid.place(*scene, state.rigid_stiffness, step, 0.0, state.tally, rng)

    return move


# Steps are coarse, to expose a faulty accept rule.
MOVES = {
    "genome": trajectory_of(0, 0.37),
    "chromosome": trajectory_of(1, 0.52),
    "first domain": trajectory_of(2, 0.8),
    "inner domain": trajectory_of(3, 0.9),
    "pivot": joint(2, 6, 1),
    "crankshaft": joint(1, 5, 0, 5),
    "flip": joint(0, 6),
    "trajectories between flips": trajectory_of(1, 0.52, visits=2, flips=1),
    "exchange": exchange,
    "mirror": mirror,
    "placement": placement,
}


def outcome(name, model=None, draws=DRAWS):
    """The drift of exact draws under a move, and the share of them that it moved."""
    true_model, twin, start = target()
    move, rng, end = MOVES[name](model or true_model), np.random.default_rng(1), []
    for x in start[:draws]:
        state = twin.state(x)
        state.stiffness[:] = STIFFNESS
        for _ in range(REPEATS):
            move(state, rng)
        end.append(twin.structure(state))
    start, end = start[:draws], np.array(end)
    moved = (np.abs(end - start).max(axis=(1, 2)) > 1e-3).mean()
    return drift(twin.statistics(start), twin.statistics(end)), moved


def interpret(monkeypatch, module, *names):
    """Run kernels as Python, so that they see what else is patched."""
    for name in names:
        monkeypatch.setattr(module, name, getattr(module, name).py_func)


@pytest.mark.parametrize("name", MOVES)
def test_a_move_keeps_the_target(name):
    change, moved = outcome(name)
    assert change < AGREES
    assert moved > 0.4


# Flips alone hardly change the fit of so few beads. The next test breaks them.
@pytest.mark.parametrize("name", [name for name in MOVES if name != "flip"])
def test_the_check_fails_if_the_counts_are_left_out(name):
    assert outcome(name, without_counts(target()[0]))[0] > DIFFERS


@pytest.mark.parametrize("name", MOVES)
def test_the_check_fails_if_the_accept_rule_is_skipped(name, monkeypatch):
    interpret(monkeypatch, _visits, "visit", "_make", "_flips", "trajectory", "flip")
    interpret(monkeypatch, _joints, "turn_joint", "flip", "_offer")
    interpret(monkeypatch, _rigid, "exchange_and_mirror", "_offer")
    if name == "placement":
        interpret(monkeypatch, _rigid, "place")
    for module in (_hmc, _joints, _rigid):
        # Short of the wildest, whose variance would swamp the test.
        monkeypatch.setattr(module, "accept", lambda rise, rng: rise < 10)
    assert outcome(name, draws=3 * DRAWS // 4)[0] > DIFFERS


@pytest.mark.parametrize("mirror_share", [0, 1])
@pytest.mark.parametrize("name", ["pivot", "crankshaft"])
def test_turns_and_mirrors_of_a_joint_each_keep_the_target(name, mirror_share, monkeypatch):
    interpret(monkeypatch, _joints, "turn_joint")
    monkeypatch.setattr(_joints, "_MIRROR_SHARE", mirror_share)
    change, moved = outcome(name)
    assert change < AGREES
    assert moved > 0.3  # a mirror about two hinges undoes itself


def test_a_flip_is_its_own_inverse_and_moves_one_end(monkeypatch):
    def take(terms, xyz, start, stop, matrix, origin, energy, rng):
        _geometry.move(xyz, start, stop, matrix, origin, origin)

    monkeypatch.setattr(_joints, "_offer", take)
    ends = set()
    for seed in range(20):
        walk = np.random.default_rng(seed).normal(size=(3, 60)).cumsum(axis=1).astype(np.float32)
        xyz = walk.copy()
        _joints.flip.py_func(None, xyz, 5, 55, 0.0, np.random.default_rng(seed))
        moved = np.flatnonzero((xyz != walk).any(axis=0))
        assert len(moved) == np.ptp(moved) + 1 >= 4
        ends.add((moved[0] == 5, moved[-1] == 54))
        _joints.flip.py_func(None, xyz, 5, 55, 0.0, np.random.default_rng(seed))
        np.testing.assert_allclose(xyz, walk, atol=1e-3)
    assert ends == {(True, False), (False, True)}


def test_as_many_flips_follow_a_trajectory_as_precede_it(monkeypatch):
    # Any other order would keep the target, but not be reversible as exchange needs.
    made, (model, twin, draws) = [], target()
    interpret(monkeypatch, _visits, "visit", "_make", "_flips")
    for name in ("flip", "trajectory"):
        monkeypatch.setattr(_visits, name, lambda *_, name=name: made.append(name[0]) or (0.0, 0))
    trajectory_of(1, 0.5, visits=2, flips=3)(model)(twin.state(draws[0]), np.random.default_rng(0))
    assert "".join(made) == "ffftfff" * 2


@pytest.mark.parametrize("looser", [1, 1.1])
def test_visits_to_every_domain_keep_a_longer_ideal_chain(looser, monkeypatch):
    monkeypatch.setattr(slots, "REPULSION", 0.0)
    model, rng = without_counts(small_model((37,), masked=[20, 21])), np.random.default_rng(2)
    schedule = Schedule(extra=dict.fromkeys(range(1, len(model.domains)), 4))
    crew = build_crew(replace(model, spring=model.spring / looser), WEIGHTS, schedule, range(1))
    twin, start, end = Twin(model, WEIGHTS), ideal_chains(model, 0, 400, rng), []
    for index, x in enumerate(start):
        state = twin.state(x).view(crew.territory)
        state.stiffness[:], state.step[:] = 2 * model.spring.max(), 0.6
        end.append(twin.structure(propose(crew, state, Sweep((index,)))))
    before, after = 2 * twin.terms(start)[1], 2 * twin.terms(np.array(end))[1]
    assert (stats.kstest(after, stats.chi2(3 * 36).cdf).pvalue > 1e-4) == (looser == 1)
    assert np.corrcoef(before, after)[0, 1] < 0.3


def test_a_visit_takes_its_moves_in_no_fixed_order(monkeypatch):
    # In a fixed order the whole would keep the target, but not be reversible as exchange needs.
    made, table = [], np.zeros((3, _visits.OTHER_HINGE + 1), int)
    table[:, _visits.PIECE], table[:, _visits.VISITS] = range(3), [1, 2, 1]
    monkeypatch.setattr(_visits, "_make", lambda _, move, *rest: made.append(move[_visits.PIECE]))
    rng, unused = (
        np.random.default_rng(0),
        dict.fromkeys(signature(_visits.visit.py_func).parameters),
    )
    for _ in range(4000):
        _visits.visit.py_func(**unused | {"moves": table, "tally": [None], "rng": rng})
    sequences = np.bincount(np.reshape(made, (4000, 4)) @ 3 ** np.arange(4))
    chances = np.einsum("i,j,k,l->ijkl", *[np.array([1, 2, 1]) / 4] * 4).ravel()
    assert stats.chisquare(sequences, 4000 * chances).pvalue > 1e-4


@pytest.mark.parametrize("beads", [1, 2, 3, 4, 17])
def test_superposition_is_the_best_fit_and_its_own_way_back(beads):
    def laid(shape, on):
        shape = shape.copy()
        _rigid.superpose(on, shape, np.array([[0, beads, 0, beads, 0, 0]]))
        return shape

    rng = np.random.default_rng(beads)
    current, proposed = rng.normal(size=(2, 3, beads)).astype(np.float32)
    fitted = laid(proposed, on=current)
    a, b = (x.T - x.mean(axis=1) for x in (proposed, current))
    best = a @ linalg.orthogonal_procrustes(a, b)[0] + current.mean(axis=1)
    np.testing.assert_allclose(fitted, best.T, atol=1e-5)
    elsewhere = (-Rotation.random(rng=rng).as_matrix() @ current + 1).astype(np.float32)
    np.testing.assert_allclose(laid(elsewhere, on=fitted), current, atol=1e-5)


@pytest.mark.parametrize("rank", range(3))
def test_principal_axes_match_numpy(rank):
    for xyz in np.random.default_rng(0).normal(size=(20, 3, 9)).astype(np.float32):
        expected = np.linalg.eigh(np.cov(xyz[:, 2:]))[1][:, 2 - rank]
        assert abs(expected @ _geometry.principal_axis(xyz, 2, 9, rank)) == pytest.approx(1)


def test_rotation_matches_scipy():
    for vector in [np.zeros(3), *np.random.default_rng(0).normal(size=(5, 3)) * 2]:
        expected = Rotation.from_rotvec(vector).as_matrix()
        np.testing.assert_allclose(_geometry.rotation(tuple(vector)), expected, atol=1e-12)


@pytest.mark.parametrize("rise", [np.nan, np.inf, -np.inf])
def test_a_rise_that_is_not_finite_is_refused(rise):
    assert not _metropolis.accept(rise, np.random.default_rng(0))
    assert _metropolis.chance(rise) == 0


def test_a_placement_that_blows_up_counts_as_refused():
    model, twin, draws = target()
    root, state = build_root(model, WEIGHTS, Schedule()), twin.state(draws[0])
    state.step[0], before = 1e3, state.xyz.copy()
    scene, rng = (root.couplings, root.bodies, state.xyz), np.random.default_rng(0)
    for _ in range(3):
        _rigid.place(*scene, state.rigid_stiffness, state.step, 0.0, state.tally, rng)
    assert not state.tally[:, _visits.PLACED].any()
    np.testing.assert_array_equal(state.xyz, before)
