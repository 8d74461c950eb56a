import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import gwchrom
from gwchrom.cli import main
from gwchrom.contacts import read_contacts
from gwchrom.presets.chromstruct import _anneal, assembly, blocks
from gwchrom.store import open_store

RADIUS, WEIGHT = np.array([1.0, 0.7, 1.2]), np.array([[0, 0, 1.0], [0, 0, 0], [0, 0, 0]])
OPTIONS = {"preset": "chromstruct", "chains": 1, "tolerance": 0.5, "progress": False}


def reference_score(centres, weight, radius, balance):
    i, j = np.triu_indices(len(radius), 1)
    d, touch = (
        np.linalg.norm(centres[..., i, :] - centres[..., j, :], axis=-1),
        radius[i] + radius[j],
    )
    u = 4 * (d - touch) / touch
    constraint = touch / (2 * d) * (1 - u**5 / (1 + np.abs(u) ** 5))
    return (weight[i, j] * (d - touch) ** 2 + balance * constraint).sum(axis=-1)


def chains_of(axes, radius):
    """Spheres along (chain, bead, axis) unit vectors, laid out for the kernels."""
    joints = np.cumsum(axes * 2 * radius[:, None], axis=1)
    result = np.zeros((len(axes), 6, len(radius) + 9), np.float32)
    result[:, :3, : len(radius)] = (joints - axes * radius[:, None]).mT
    result[:, 3:, 1 : len(radius) + 1] = joints.mT
    return result


@pytest.fixture(scope="module")
def cool(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "map.cool"
    gwchrom.simulate(path, chromosomes=[12_000_000, 1_200_000], resolution=100_000, gaps=False)
    return path


def test_the_papers_example_has_its_23_blocks(shared):
    model = blocks.build_model(read_contacts(shared / "data/papers/ChromStruct_chr1q_100kb.cool"))
    sizes = "11 22 7 21 7 18 10 7 7 11 20 16 13 7 7 18 18 17 13 8 13 9 12 23"
    assert np.diff(model.blocks[:, 1:]).ravel().tolist() == list(map(int, sizes.split()))
    assert model.radius.min() == pytest.approx(30 * np.sqrt(3) * (100 / 3) ** (1 / 3) / 2)
    assert model.widest == pytest.approx(1000 / np.pi)


def test_sizes_grow_with_resolution_and_never_invert():
    least, greatest = blocks.diameters(np.array([1e3, 1e4, 3.7e4, 4e4, 1e6]))
    assert (np.diff(least) > 0).all() and (np.diff(greatest) > 0).all()
    assert (greatest > least).tolist() == [False] * 3 + [True] * 2 and (greatest >= least).all()


def test_the_data_term_takes_the_top_pairs_with_their_ties():
    counts = np.full((6, 6), 1.0) + 99 * np.eye(6, k=1)
    counts[0, 2:] = 9, 5, 5, 5
    assert np.argwhere(assembly.fitted_counts(counts)).tolist() == [[0, j] for j in range(2, 6)]


def test_the_running_score_is_the_formulas():
    rng = np.random.default_rng(0)
    radius, weight = rng.uniform(1, 2, 19), np.triu(rng.random((19, 19)), 2)
    (chain,), history = chains_of(np.tile([1.0, 0, 0], (1, 19, 1)), radius), np.empty(2000)
    _anneal.cycles(_anneal.score_of(weight, radius), 50.0, chain, 100.0, 1.0, history, rng)
    expected = reference_score(chain[:3, :19].T, weight, radius, 50)
    assert history[-1] == pytest.approx(expected, rel=1e-3) and expected < history[0] / 5
    lengths = np.linalg.norm(np.diff(chain[3:, :20]), axis=0)
    np.testing.assert_allclose(lengths, 2 * radius, rtol=1e-3)


@pytest.mark.parametrize("broken", [False, True])
def test_turns_keep_the_boltzmann_distribution_of_the_angles(broken):
    rng = np.random.default_rng(0)
    first, second, twist = rng.uniform(0, [np.pi, np.pi, 2 * np.pi], (8000, 3)).T
    before = np.c_[np.cos(first), np.sin(first), 0 * first]
    after = np.c_[np.cos(second), np.sin(second) * np.cos(twist), np.sin(second) * np.sin(twist)]
    chains = chains_of(np.stack([before, 0 * before + [1, 0, 0], after], axis=1), RADIUS)
    scores = reference_score(chains[:, :3, :3].mT, WEIGHT, RADIUS, 1)
    chains = chains[rng.exponential(size=len(chains)) > scores - scores.min()]
    start, score = chains.copy(), _anneal.score_of(WEIGHT, RADIUS)
    for chain in chains:
        _anneal.cycles(score, 1.0, chain, 2.0 if broken else 1.0, 1.0, np.empty(1500), rng)

    def features(chain):
        centres = chain[:, :3, :3].mT
        bonds = np.linalg.norm(np.diff(centres, axis=1), axis=2)
        return np.c_[reference_score(centres, WEIGHT, RADIUS, 1), bonds]

    change = features(chains) - features(start)
    assert (change.std(axis=0) > 0.5 * features(start).std(axis=0)).all()
    assert (np.abs(change.mean(axis=0) / stats.sem(change)).max() > 4) == broken


def test_assembly_moves_blocks_rigidly_and_joins_their_ends(cool):
    model, rng = blocks.build_model(read_contacts(cool, region="chr1")), np.random.default_rng(0)
    parts = [
        assembly.solve(model, b, list(map(assembly.sphere, model.radius[start:stop])), 0.5, rng)
        for b, (_, start, stop) in enumerate(model.blocks[:-1])
    ]
    whole = assembly.solve(model, len(parts), parts, 0.5, rng)
    assert len(parts) >= 7
    # Spheres touch, so each joint is the last one reflected through a centre.
    joint = whole.points[0]
    for centre, radius in zip(whole.bins, model.radius, strict=True):
        assert np.linalg.norm(centre - joint) == pytest.approx(radius, rel=0.02)
        joint = 2 * centre - joint
    for part, (_, start, stop) in zip(parts, model.blocks, strict=False):
        np.testing.assert_allclose(pdist(whole.bins[start:stop]), pdist(part.bins), rtol=1e-6)


def test_reuse_builds_distinct_wholes_from_few_parts(cool, tmp_path):
    run = gwchrom.sample(cool, tmp_path / "r", region="chr1", reuse=2, draws=25, nproc=1, **OPTIONS)
    xyz = open_store(run).read_positions()[0]
    inside, across = (np.linalg.norm(xyz[:, 0] - xyz[:, other], axis=1) for other in (6, -1))
    assert (np.diff(np.sort(inside)) > 0.1).sum() == 1
    assert len(set(across)) == 25


def test_a_run_claims_no_mixing_exits_0_and_resumes(serial, cool, tmp_path, capsys):
    path, options = str(tmp_path / "run.zarr"), ["--preset", "chromstruct", "--tolerance", "0.5"]
    sample = ["sample", str(cool), "-o", path, "--region", "chr2", "--draws", "25", *options]
    for command in (
        sample,
        ["resume", path, "--draws", "50"],
        ["diagnose", path],
        ["status", path],
    ):
        assert main(command) == 0
        assert "no mixing is claimed" in capsys.readouterr().out
    assert not gwchrom.diagnose(path).mixed
    whole = gwchrom.sample(cool, tmp_path / "whole.zarr", region="chr2", **OPTIONS)
    np.testing.assert_array_equal(
        open_store(whole).read_positions()[0], open_store(path).read_positions()[0]
    )


def test_two_chromosomes_are_refused(cool, tmp_path):
    with pytest.raises(gwchrom.InputError, match="one chromosome"):
        gwchrom.sample(cool, tmp_path / "run.zarr", **OPTIONS)
