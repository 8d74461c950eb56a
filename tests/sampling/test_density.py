"""Every kind of piece against the twin."""

from dataclasses import replace

import numpy as np
import pytest
from sampling.twin import Twin, even_weights, small_model
from scipy import stats

from gwchrom._simd import LANES
from gwchrom.model import pieces, slots
from gwchrom.model._kernels import FIRST, PUSHED, SECOND, SUM, energy, gradient, potential, unpack
from gwchrom.model.weights import Weights
from gwchrom.samplers import _hmc
from gwchrom.samplers.moves import beads_of

WEIGHTS = Weights((3.0, 1.0, 0.5, 0.2), tilt=0.2, cis_gain=0.5, hold_out=True, softness=0.6)
ROUGH = 2e-3  # of forces, which use the processor's estimates of reciprocals
GENOMES = {
    "short chains": {"beads": (1, 2, 3, 15, 16, 17), "blocks": 20},
    "beads as blocks": {"beads": (9, 1, 18), "blocks": 28, "band": 16},
    "rings and gaps": {"beads": (50, 2, 17), "rings": (0, 1), "masked": [0, *range(14, 25), 60]},
    "unmeasured pairs": {"beads": (97,), "band": 8, "ignore_diags": 3, "max_separation": 60},
    "copies": {"beads": (19, 11, 3, 6), "copies": (2, 1, 2, 3), "blocks": 22, "masked": [4, 5]},
}


def all_pieces(model):
    """Each piece, the twin of the terms that it answers for, and which beads it may move."""
    layout, everything = model.layout, Twin(model, WEIGHTS)
    beads = everything.beads
    yield pieces.genome_piece(model, WEIGHTS), everything, beads
    for domain in range(1, len(model.domains)):
        chrom, start, stop = own = beads_of(model, domain)
        moving, pairs = np.arange(start, stop), model.own_pairs(chrom)
        yield pieces.held_piece(model, WEIGHTS, own, coupled=True), everything, moving
        alone = Twin(model, WEIGHTS, pairs, [])
        yield pieces.held_piece(model, WEIGHTS, own, coupled=False), alone, moving
        outside = everything.centroid[:, ~np.isin(beads, moving)].any(axis=1)
        inner = Twin(
            model, WEIGHTS, pairs[~(outside[model.first] | outside[model.second])[pairs]], []
        )
        yield pieces.free_piece(model, WEIGHTS, own), inner, moving
    coupling = Twin(model, WEIGHTS, model.trans_pairs)
    yield pieces.coupling_piece(model, WEIGHTS), coupling, beads
    for chrom in model.chromosomes:
        yield (
            pieces.coupling_piece(model, WEIGHTS, chrom),
            coupling,
            np.arange(*layout.beads(chrom)),
        )


def scattered(twin, rng):
    """A structure in which some beads overlap and some blocks are outside the nucleus."""
    x = np.cumsum(rng.normal(size=(len(twin.beads), 3)), axis=0)
    return 0.7 * (x - x.mean(axis=0)) / x.std(axis=0)


@pytest.mark.parametrize("name", ["short chains", "copies"])
def test_the_twin_is_negative_binomial_and_its_gradient_is_its_slope(name):
    twin = Twin(small_model(**GENOMES[name], alpha=2.5), WEIGHTS)
    x = scattered(twin, np.random.default_rng(0))
    assert (twin.terms(x) > 0).all()
    k, c = twin.dispersion, twin.count
    near, far = (twin.mean_counts(d2) for d2 in (0.1, 0.7))
    ratio = stats.nbinom.logpmf(c, k, k / (k + near)) - stats.nbinom.logpmf(c, k, k / (k + far))
    ratio *= twin.seen * twin.part
    np.testing.assert_allclose(twin.misfit(far) - twin.misfit(near), ratio, atol=1e-9)
    nudges = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = (twin.energy(x + nudges) - twin.energy(x - nudges)) / 2e-6
    np.testing.assert_allclose(twin.gradient(x).ravel(), slopes, atol=1e-4)


@pytest.mark.parametrize("alpha", [2, 2.5, 3])
@pytest.mark.parametrize("name", GENOMES)
def test_pieces_have_the_twins_energy_differences_and_gradient(name, alpha):
    model, rng = small_model(**GENOMES[name], alpha=alpha), np.random.default_rng(1)
    for piece, twin, moving in all_pieces(model):
        packed, x = pieces.pack(model, [piece]), scattered(twin, rng)
        moves = np.isin(twin.beads, moving)
        shift = rng.normal(size=x.shape) * moves[:, None]

        def ours(x, packed=packed, twin=twin):
            return energy(packed, 0, twin.state(x).xyz)

        rounding = 1e-6 * (1 + twin.energy(x))
        rise = twin.energy(x + 0.1 * shift) - twin.energy(x)
        assert ours(x + 0.1 * shift) - ours(x) == pytest.approx(rise, rel=1e-5, abs=rounding)

        terms, xyz = unpack(packed, 0, twin.state(x).xyz)
        grad = np.full((6, xyz.shape[1]), np.nan, np.float32)
        gradient(terms, xyz, grad)
        # A coupling piece leaves its gradient at the blocks.
        ends = np.isin(piece.nodes, moving) if len(piece.merges) else piece.nodes > 0
        found = twin.centroid[piece.nodes[ends]].T @ grad[:3, ends].T
        expected = twin.gradient(x)[moves]
        np.testing.assert_allclose(
            found[moves], expected, atol=2 * ROUGH * (1 + abs(expected).max())
        )
        slope = (ours(x + 1e-3 * shift) - ours(x - 1e-3 * shift)) / 2e-3
        allowed = rounding / 1e-3 + 0.01 * np.linalg.norm(expected) + ROUGH
        assert (found * shift).sum() == pytest.approx(slope, abs=allowed)


@pytest.mark.parametrize("name", GENOMES)
def test_unchecked_vector_loads_stay_inside_a_piece(name):
    for piece, _, _ in all_pieces(small_model(**GENOMES[name])):
        size, (children, parents) = len(piece.nodes), piece.merges.T
        assert size % LANES == 0
        for starts in (piece.fans[:, FIRST], piece.slots[:, SECOND], piece.bonds):
            assert ((starts >= 0) & (starts + LANES <= size)).all()
        assert np.isin(piece.slots[:, PUSHED] - piece.slots[:, SECOND], [0, 3 * size]).all()
        assert (piece.slots[:, SUM].astype(int) + LANES <= max(piece.sums, LANES)).all()
        assert ((children >= 1) & (children + 2 * LANES <= size)).all()
        assert ((parents >= 1) & (parents + LANES + 1 <= size)).all()
        real = piece.nodes[piece.nodes > 0]
        assert len(set(real)) == len(real)  # or writing back would race


def test_rows_too_wide_for_one_key_are_still_sorted_into_groups():
    rows = np.random.default_rng(0).integers(-1, 2, (200, 4)) * 2**30
    expected = np.unique(rows, axis=0, return_index=True, return_inverse=True)[1:]
    np.testing.assert_equal(slots._groups(*rows.T), expected)


def test_pieces_packed_together_keep_their_energies():
    model = small_model(**GENOMES["short chains"])
    each, twins, _ = zip(*all_pieces(model), strict=True)
    xyz = twins[0].state(scattered(twins[0], np.random.default_rng(0))).xyz
    packed = pieces.pack(model, each)
    alone = [energy(pieces.pack(model, [piece]), 0, xyz) for piece in each]
    assert [energy(packed, index, xyz) for index in range(len(each))] == alone


def push(model, piece, twin, x, step, steps):
    """One trajectory with every hat that the piece allows: its energy error, and all the nodes."""
    positions = twin.state(x).xyz
    terms, xyz = unpack(pieces.pack(model, [piece]), 0, positions)
    metric = _hmc.Metric((piece.level >= 0).astype(np.float32), piece.lean)
    rng, unused = np.random.default_rng(0), np.zeros(0, np.float32)
    _, error = _hmc.trajectory(terms, metric, xyz, step, steps, potential(terms, xyz), rng, unused)
    positions[:, piece.nodes] = xyz
    return error, positions


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("beads", [2, 15, 16, 17, 32, 33, 67])
def test_hats_of_a_held_domain_move_all_its_beads_and_no_others(beads, coupled):
    model, rng = small_model((beads, 3)), np.random.default_rng(2)
    twin, first = Twin(model, WEIGHTS), model.layout.beads(0)[0]
    x, real = scattered(twin, rng), model.layout.extent[2] > 0
    edges = {0, 1, 7, 8, 9, 16, 17, 31, 32, 33, 64, beads - 1, beads}
    for start, stop in ((a, b) for a in edges for b in edges if a < b <= beads):
        piece = pieces.held_piece(model, WEIGHTS, (0, first + start, first + stop), coupled=coupled)
        _, after = push(model, piece, twin, x, 1e-4, 3)
        moved = (after != twin.state(x).xyz).any(axis=0)[twin.beads]
        assert np.flatnonzero(moved).tolist() == list(range(start, stop))
        centroids = twin.centroid @ after[:, twin.beads].T
        np.testing.assert_allclose(after.T[real], centroids[real], atol=1e-5)


@pytest.mark.parametrize("name", GENOMES)
def test_energy_error_falls_with_the_square_of_the_step(name):
    # Metropolis would hide forces that are not the transpose of the hats, but at a cost.
    model = small_model(**GENOMES[name])
    twin = Twin(model, WEIGHTS)
    x, domain = scattered(twin, np.random.default_rng(3)), model.children(model.roots[-1])[1]
    held = pieces.held_piece(model, WEIGHTS, beads_of(model, domain), coupled=True)
    for piece in (pieces.genome_piece(model, WEIGHTS), held):
        coarse, fine = (push(model, piece, twin, x, 0.04 / n, n)[0] for n in (8, 64))
        assert abs(fine) < abs(coarse) / 16 + 2e-3


@pytest.mark.parametrize("depth", [1, 1e3, 1e6])
def test_rounding_is_far_below_a_nat_at_weight_one(depth):
    model, rng = small_model((300,), band=16), np.random.default_rng(4)
    weights, twin = even_weights(100.0), Twin(model, even_weights(1))
    x = scattered(twin, rng).astype(np.float32)
    mean = twin.mean_counts(((twin.between @ x) ** 2).sum(axis=1))
    scale = depth / np.median(mean)
    count = rng.poisson(scale * mean).astype(np.float32)
    model = replace(model, count=count, exposure=(scale * model.exposure).astype(np.float32))
    twin, packed = Twin(model, weights), pieces.pack(model, [pieces.genome_piece(model, weights)])
    nearby = (x + 1e-3 * rng.normal(size=(20, *x.shape))).astype(np.float32).astype(float)
    errors = [energy(packed, 0, twin.state(y).xyz) - twin.energy(y) for y in nearby]
    assert np.std(errors) < 0.15
