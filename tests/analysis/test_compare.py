"""Comparisons of ideal chains, whose bond lengths stand for what each map said."""

import numpy as np
import pytest
from known_shapes import walks
from numpy.testing import assert_allclose

from gwchrom.analysis import compare
from gwchrom.analysis.differences import differences
from gwchrom.errors import InputError

N, DOMAIN = 300, slice(100, 130)
PROFILE = np.convolve(np.random.default_rng(0).normal(0, 0.1, N), np.ones(8), "same")


@pytest.fixture
def run(store):
    def make(seed, *, compact=1.0, contrast=1.0, scale=1.0, blur=0.0, profile=PROFILE, **options):
        rng = np.random.default_rng(seed)
        bonds = 10 * np.exp(contrast * profile + rng.normal(0, 0.03, N))  # the noise of a map
        bonds[DOMAIN] *= compact
        xyz = scale * walks(N, bonds, draws=50, seed=seed + 100)
        xyz = np.delete(xyz + rng.normal(0, blur, xyz.shape), options.get("masked", []), axis=2)
        return store(xyz, f"{seed}.zarr", **{"sizes": (N,)} | options)

    return make


def called(result):
    return set(result.loci["start"].values[result.loci["different"].values] // 1000)


@pytest.mark.parametrize("replicates, matched", [(1, False), (2, False), (2, True)])
def test_a_compacted_domain_is_found(run, replicates, matched):
    a = [run(seed) for seed in range(replicates)]
    b = [run(seed + 10, compact=0.7, masked=[7]) for seed in range(replicates)]
    result = compare(a, b, matched=matched, structures=16)
    assert called(result) >= set(range(103, 127)) and result.loci.sizes["bin"] == N - 1
    assert len(called(result) - set(range(95, 135))) <= 6
    assert_allclose(result.loci["log2_ratio"][105:124].mean(), np.log2(0.7), atol=0.06)
    assert ("Without replicates" in result.verdict) == (replicates == 1)


@pytest.mark.parametrize("replicates", [1, 2])
def test_scale_swelling_and_lost_contrast_are_not_differences(run, replicates):
    a = [run(seed) for seed in range(replicates)]
    b = [run(seed + 10, scale=3, contrast=0.6, blur=15) for seed in range(replicates)]
    result = compare(a, b, structures=16)
    assert len(called(result)) <= 0.02 * N and "times as loose" in result.loci.warnings[0]


def test_widespread_change_does_not_make_the_other_loci_different(run):
    change = np.repeat([0, -0.3, 0, -0.2, 0], [60, 60, 60, 55, 65])
    a, b = [run(s) for s in (0, 1, 2)], [run(s, profile=PROFILE + change) for s in (10, 11, 12)]
    calls = called(compare(a, b, matched=True, structures=24))
    touched = set(np.flatnonzero(np.convolve(change, np.ones(13), "same")))
    assert len(calls & touched) >= 110 and len(calls - touched) <= 0.1 * len(calls)


def test_two_parts_of_one_file_are_not_replicates(run):
    a = [run(seed, attributes={"settings": {"region": [f"chr1:{seed}-"]}}) for seed in (1, 2)]
    assert "Without replicates of A and B" in compare(a, run(3), structures=16).verdict


def test_runs_of_one_map_are_not_replicates(run):
    a = [run(seed, attributes={"checksum": "one"}) for seed in (1, 2)]
    b = [run(3), run(4)]
    assert "Without replicates of A," in compare(a, b, structures=16).verdict
    with pytest.raises(InputError, match="different maps"):
        compare(a, b, matched=True)


def test_two_folds_make_two_clusters_and_scale_does_not(store):
    noise = np.random.default_rng(0).normal(size=(3, 4, 25, 60, 3))
    one, other = walks(60)[0, :2]
    a, same, b = (
        store(xyz, f"{k}.zarr")
        for k, xyz in enumerate([one + noise[0], 5 * (one + noise[1]), other + noise[2]])
    )
    result = compare([a, same], b, structures=60)
    assert result.structures.purity == result.chains.purity == 1
    assert result.runs["distance"][0, 1] < 0.01 < 0.1 < result.runs["distance"][0, 2]
    assert result.structures["linkage"].shape == (59, 4)
    assert compare(a, same).structures.purity < 0.7


def test_an_arbitrary_placement_is_left_out(run):
    a, b = run(1, sizes=(150, 150)), run(2, sizes=(150, 150), attributes={"placement_informed": 0})
    assert not compare(a, b, structures=16).structures.between_chromosomes


@pytest.mark.parametrize("maps, floor", [(1, True), (3, False)])
def test_p_values_and_intervals_are_calibrated(maps, floor):
    rng = np.random.default_rng(0)
    variances = np.tile(rng.uniform(0.01, 0.04, 20_000), (2 * maps, 1))
    level = 1 if floor else 8 / rng.chisquare(8, 20_000)
    sizes = rng.normal(0, np.sqrt(0.3 * level * variances))
    found = differences(sizes, variances, np.arange(2 * maps) >= maps, 20_000, floor=floor)
    assert 0.042 < (found["p"] < 0.05).mean() < 0.058 and (found["q"] < 0.05).sum() <= 2
    assert np.array_equal(found["p"] < 0.05, found["lower"] * found["upper"] > 0)


def test_runs_that_cannot_be_compared_are_refused(run):
    a = run(1)
    with pytest.raises(InputError, match="different bins"):
        compare(a, run(2, attributes={"resolution": 2000}))
    with pytest.raises(InputError, match="smaller --window"):
        compare(a, a, "chr1:0-20k")
