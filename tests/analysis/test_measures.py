"""Each analysis of one run, on a shape whose answer is known."""

from dataclasses import replace

import cooler
import numpy as np
import pandas as pd
import pytest
import stored_runs
import xarray as xr
from known_shapes import hairpin, ring, rod, tumbled, walks
from numpy.testing import assert_allclose
from scipy import signal, stats
from scipy.spatial.distance import pdist, squareform

from gwchrom import analysis
from gwchrom.analysis import _kernels, coadded, maps, work
from gwchrom.contacts import read_contacts
from gwchrom.errors import InputError


def test_distance_is_between_centroids_of_modelled_bins(store):
    run = store(tumbled(np.delete(rod(20), 2, axis=0)), sizes=(20,), masked=[2])
    result = analysis.distance(run, "1:0-3k", "chr1:10,000-10,001", threshold=100)
    assert_allclose(result["draws"], 95, rtol=1e-5)
    assert result["contact"] == 1 and result["mean"].units == "nm" and result.warnings == []
    with pytest.raises(InputError, match="masked"):
        analysis.distance(run, "chr1:2k-3k", "chr1")
    with pytest.raises(InputError, match="one string"):
        analysis.distance(run, ("chr1", 0, 1000), "chr1")


def test_ideal_chain_distances_follow_maxwell(store):
    run, law = store(walks(17, draws=400)), stats.maxwell(scale=40 / np.sqrt(3))
    result = analysis.distance(run, "chr1:0-1", "chr1:16k-17k", threshold=30)
    assert abs(result["mean"] - law.mean()) < result["mean_upper"] - result["mean_lower"]
    assert_allclose([result["lower"], result["upper"]], law.interval(0.95), rtol=0.15)
    assert abs(result["contact"] - law.cdf(30)) < result["contact_upper"] - result["contact_lower"]
    found = analysis.distance_map(run, structures=None).isel(bin1=16, bin2=0)
    assert_allclose([found["mean"], found["sd"]], [result["mean"], result["sd"]], rtol=1e-4)
    assert 0.3 < found["mean_error"] / (law.std() / 40) < 2


def test_intervals_of_means_cover_under_autocorrelation():
    noise = np.random.default_rng(0).normal(size=(1000, 4, 500))
    series = signal.lfilter([1], [1, -0.9], noise)[..., 100:]
    found = analysis.summarise(xr.DataArray(series, dims=("x", "chain", "draw")))
    assert 0.92 < ((found["mean_lower"] < 0) & (found["mean_upper"] > 0)).mean() < 0.985
    assert_allclose(found["ess"].median(), 1600 * 0.1 / 1.9, rtol=0.2)


def test_pairs_keep_their_order_and_say_what_is_unknown(store, caplog):
    caveats = {"placement_informed": False, "diagnostics": {"mixed": False}}
    run = store(rod(20), sizes=(10, 10), attributes=caveats)
    rows = [
        ("chr2", 0, 1, "chr2", 3000, 3001),
        ("chr9", 0, 1, "chr1", 0, 1),
        ("1", 0, 1, "2", 0, 1),
    ]
    pairs = pd.DataFrame(rows, columns=["chrom1", "start1", "end1", "chrom2", "start2", "end2"])
    result = analysis.distances(run, pairs)
    assert_allclose(result["mean"], [30, np.nan, 100])
    assert result["informed"].values.tolist() == [True, False, False]
    assert not result.mixed and not result.placement_informed
    assert all(text in caplog.text for text in ("shown to mix", "1 of 3 pairs", "priors alone"))
    assert "priors" not in str(analysis.distances(run, pairs[:1]).warnings)


@pytest.mark.parametrize(
    "name",
    [
        "distance_map",
        "density_tracks",
        "radial_position",
        "chromosome_neighbours",
        "superpose",
        "cluster_structures",
        "structure_distances",
    ],
)
def test_results_that_rest_on_an_arbitrary_placement_say_so(store, name):
    run = store(walks(12, draws=25), sizes=(6, 6), attributes={"placement_informed": False})
    assert "priors alone" in getattr(analysis, name)(run).attrs["warnings"][0]


def test_distance_map_of_a_rod_and_its_limit(store, monkeypatch):
    run = store(tumbled(rod(70)))
    result = analysis.distance_map(run)
    assert_allclose(result["mean"], squareform(pdist(rod(70))), atol=1e-3)
    assert result["sd"].max() < 1e-3
    monkeypatch.setattr(maps, "MOST_LOCI", 10)
    with pytest.raises(InputError, match="coarser"):
        analysis.distance_map(run)
    coarse = analysis.distance_map(run, "chr1:20k-60k", resolution="10kb")
    assert_allclose(coarse["mean"][0], [0, 100, 200, 300], atol=1e-3)
    assert coarse["end1"].values.tolist() == [30_000, 40_000, 50_000, 60_000]


def test_reliable_subset_is_the_rigid_part(store):
    xyz, rigid = walks(20, draws=25), [1, 6, 7, 13, 19]
    xyz[:, :, rigid] = ring(5)
    result = analysis.reliable_subset(store(tumbled(xyz)), 5)
    assert sorted(result["start"].values // 1000) == rigid and result.total_sd_nm < 0.01


def test_density_of_a_hairpin(store):
    # 100 bp per nm. The sphere cuts 2 x 25 nm from its own arm, and 2 x 20 nm from the other.
    result = analysis.density_tracks(store(tumbled(hairpin(20, 15))), radius=25)
    assert_allclose(result["mean"].isel(bin=10), [9000, 5000, 4000], rtol=1e-4)
    assert_allclose(result["mean"].isel(bin=0), [4500, 2500, 2000], rtol=1e-4)
    assert result["mean"].sel(measure="looping")[19] < 1  # at the turn, both arms are joined


def test_density_of_a_ring_has_no_ends(store, monkeypatch):
    contacts, tree = stored_runs.genome((12,))
    closed = replace(contacts, spans=(replace(contacts.spans[0], circular=True),))
    monkeypatch.setattr(stored_runs, "genome", lambda **_: (closed, tree))
    run, bond = store(ring(12)), 200 * np.sin(np.pi / 12)
    for radius, bases in ((bond / 2, 1000), (500, 12_000)):
        found = analysis.density_tracks(run, radius=radius)["mean"]
        assert_allclose(found.T, [[bases, bases, 0]] * 12, atol=0.1)


def test_neighbour_searches_agree_with_brute_force():
    xyz = walks(300)[0, 0].astype(np.float32)
    close = np.triu(squareform(pdist(xyz)) <= 25)[:200]
    assert np.array_equal(np.sort(_kernels.close_pairs(xyz, 200, 25.0)), np.flatnonzero(close))
    after, before = np.r_[1:300, -1], np.r_[-1:299]
    steps = (np.arange(100)[:, None, None] + 0.5) / 100
    curve = (xyz[:-1] + steps * np.diff(xyz, axis=0)).reshape(-1, 3)
    counted = [(np.linalg.norm(curve - bead, axis=1) <= 25).sum() / 100 for bead in xyz[::10]]
    found = _kernels.bases_in_spheres(xyz, after, before, np.ones(300), 25.0)
    assert_allclose(found[0, ::10], counted, atol=0.1)


def test_coadded_map_counts_structures_and_its_fit_matches_dense_sums(store, tmp_path, monkeypatch):
    monkeypatch.setattr(coadded, "_STRIP_ROWS", 16)
    xyz = np.array(np.broadcast_to(rod(60), (4, 25, 60, 3)))
    xyz[0] = hairpin(30, 12)
    expected = sum(25 * (squareform(pdist(chain[0])) <= 21) for chain in xyz)
    i, j = np.triu_indices(60, 1)
    counts = np.random.default_rng(0).poisson(3 + 5 * expected[i, j])
    pixels = pd.DataFrame({"bin1_id": i, "bin2_id": j, "count": counts})
    bins, source = stored_runs.genome((40, 20))[0].bins.iloc[:, :3], str(tmp_path / "in.cool")
    cooler.create_cooler(source, bins, pixels[counts > 0])
    contacts = read_contacts(source)
    run = store(xyz, sizes=(40, 20), attributes={"input": source, "checksum": contacts.checksum})
    fit = analysis.coadded_map(run, tmp_path / "out.cool", threshold=21)
    assert np.array_equal(cooler.Cooler(str(tmp_path / "out.cool")).matrix()[:], expected)
    bias, cis = contacts.bins["bias"].to_numpy(), (i < 40) == (j < 40)
    both = pd.DataFrame(np.sqrt(np.c_[counts / bias[i] / bias[j], expected[i, j]]))
    residual = (both - both[cis].groupby((j - i)[cis]).transform("mean")).dropna()
    wanted = [both[cis].corr()[0][1], both[~cis].corr()[0][1]]
    assert_allclose(fit["correlation"].sel(stratum=["cis", "trans"]), wanted, rtol=1e-4)
    assert_allclose(fit["beyond_separation"].sel(stratum="cis"), residual.corr()[0][1], rtol=1e-4)
    with pytest.raises(InputError, match="--force"):
        analysis.coadded_map(run, tmp_path / "out.cool")
    with pytest.raises(InputError, match="--no-fit"):
        analysis.coadded_map(run, tmp_path / "other.cool", input=tmp_path / "absent.cool")
    assert not (tmp_path / "other.cool").exists()


def test_structure_distance_of_two_rods(store):
    xyz = np.array([[rod(9, bond)] * 25 for bond in (10, 10, 12, 12)])
    found = analysis.structure_distances(store(tumbled(xyz)), structures=4)
    apart = 2 * np.sqrt(9**2 * (9**2 - 1) / 6)  # the sum of (i - j)² is n² (n² - 1) / 6
    assert_allclose(found[0], [0, 0, apart, apart], atol=0.01)


def test_clusters_of_a_mixture_of_two_folds(store):
    bent = np.arange(100).reshape(4, 25) % 4 == 1
    xyz = np.where(bent[..., None, None], hairpin(10, 15), rod(20))
    xyz += np.random.default_rng(0).normal(0, 0.5, xyz.shape)
    lp = np.zeros((4, 25, 2))
    lp[2, 3], lp[1, 1], lp[0, 0] = (2, 2), (1, 1), (3, -9)  # the sum over chromosomes decides
    result = analysis.cluster_structures(store(tumbled(xyz), lp=lp, sizes=(10, 10)))
    assert np.array_equal(result["label"], bent.ravel()) and result.kmeans_agreement == 1
    assert result["weight"].values.tolist() == [0.75, 0.25]
    assert result[["best_chain", "best_draw"]].to_dataarray().values.tolist() == [[1, 2], [1, 3]]
    curves = analysis.cluster_curves(store(xyz, "whole.zarr"))
    assert np.array_equal(curves["label"], bent.ravel())
    assert_allclose(curves["curve"][0], (curves["separation"] / 100) ** 2, rtol=0.03)


def test_one_fold_is_one_cluster(store):
    xyz = walks(30)[0, 0] + np.random.default_rng(0).normal(size=(4, 25, 30, 3))
    assert analysis.cluster_structures(store(xyz))["size"].values.tolist() == [100]


def test_superposition_undoes_turns_and_mirrors(store):
    helix = ring(20) + rod(20)[:, ::-1]
    xyz = tumbled(helix)
    run, hand = store(xyz), np.linalg.det(xyz[:, :, 5:20:5] - xyz[:, :, :1]).ravel() > 0
    result = analysis.superpose(run)
    assert result["rmsd"].max() < 1e-3 and np.array_equal(result["mirrored"], hand != hand[0])
    assert_allclose(result["position"][7], xyz[0, 0] - xyz[0, 0].mean(axis=0), atol=1e-3)
    assert analysis.superpose(run, mirror=False)["rmsd"].min() > 10
    assert analysis.superpose(run, draws=[(3, 24), (0, 1)])["draw"].values.tolist() == [24, 1]


def test_superposition_of_two_rings(store):
    xyz = np.array([[ring(12, radius)] * 25 for radius in (90, 110)])
    assert_allclose(analysis.superpose(store(tumbled(xyz)))["rmsf"], 10, rtol=1e-4)


def test_scaling_of_a_rod_skips_masked_bins_and_other_chromosomes(store):
    xyz = np.r_[np.delete(rod(12), 4, axis=0), rod(8) + 500]
    result = analysis.mean_squared_distance(store(tumbled(xyz), sizes=(12, 8), masked=[4]))
    assert_allclose(result["mean"], (10 * np.arange(1, 12)) ** 2, rtol=1e-4)
    assert result["separation"].values.tolist() == list(range(1000, 12_000, 1000))


def test_regions_of_ideal_chains(store):
    run = store(walks(30, np.repeat([10, 10, 7], 10), draws=500), sizes=(10, 10, 10))
    ends = analysis.compare_regions(run, "chr1", "chr3").isel(separation=-1)
    # End to end, the squared distance is 3 b² times a chi-squared of three degrees.
    wide, narrow, grid = stats.chi2(3, scale=300), stats.chi2(3, scale=147), np.arange(3000)
    assert_allclose([ends["mean1"], ends["mean2"]], [900, 441], rtol=0.06)
    assert abs(ends["ks"] - (narrow.cdf(grid) - wide.cdf(grid)).max()) < 0.04
    assert abs(ends["larger"] - stats.f(3, 3).sf(0.49)) < 0.04
    assert ends["p"] < 1e-20 and 2 < ends["kurtosis1"] < 8
    assert analysis.compare_regions(run, "chr1", "chr2")["p"].min() > 1e-3


def test_normality_of_scores(store):
    rng = np.random.default_rng(0)
    lp = np.concatenate([rng.exponential(size=(4, 25, 1)), rng.normal(size=(4, 25, 200))], axis=2)
    result = analysis.score_normality(store(rod(402), lp=lp, sizes=(2,) * 201))
    assert result["p"].sel(part="chr1") < 1e-3
    assert stats.kstest(result["p"][2:], "uniform").pvalue > 1e-3
    assert_allclose(result["mean"].sel(part="total"), lp.sum(axis=2).mean())


def test_positions_in_the_nucleus(store):
    xyz = np.concatenate([ring(8, 30) + np.array([0, 0, z]) for z in (0, 40, 140)])
    run = store(xyz, sizes=(8, 8, 8))
    assert_allclose(analysis.radial_position(run, "chr2")["mean"], 50, rtol=1e-5)
    assert_allclose(analysis.radial_position(run, centre="chromosome")["mean"], 30, rtol=1e-5)
    assert_allclose(analysis.radius_of_gyration(run)["mean"], 30, rtol=1e-5)
    neighbours = analysis.chromosome_neighbours(run).sel(chrom1="chr3")
    assert_allclose(neighbours["mean"], [140, 100, np.nan], rtol=1e-5)
    assert_allclose(neighbours["nearest"], [0, 1, np.nan])


def test_gyration_of_a_rod(store):
    result = analysis.radius_of_gyration(store(tumbled(rod(30))), ["chr1", "chr1:5k-10k"])
    assert_allclose(result["mean"], 10 * np.sqrt((np.array([30, 5]) ** 2 - 1) / 12), rtol=1e-5)


def test_a_mapped_function_sees_each_structure(store):
    xyz = walks(10, draws=75)
    found = analysis.map_structures(store(xyz), lambda x: x[:, 0], "chr1:2k-6k", structures=28)
    assert found.dims == ("chain", "draw", "bin") and found["draw"][-1] == 74
    assert_allclose(found, xyz[..., 2:6, 0][:, found["draw"]], rtol=1e-6)


def test_a_cluster_starts_only_for_large_jobs_and_changes_nothing(store, monkeypatch):
    import gwchrom.cluster

    started, connect = [], gwchrom.cluster.connect
    monkeypatch.setattr(gwchrom.cluster, "connect", lambda **k: started.append(k) or connect(**k))
    run = store(walks(40, draws=50), sizes=(20, 20))
    jobs = [analysis.radial_position, analysis.density_tracks, analysis.distance_map]
    serial = [job(run) for job in jobs]
    assert not started
    monkeypatch.setattr("gwchrom.executor._WORTH_A_CLUSTER", 0)
    monkeypatch.setattr(work, "TASK_VALUES", 2000)
    for job, expected in zip(jobs, serial, strict=True):
        xr.testing.assert_allclose(job(run), expected)
    assert len(started) == len(jobs)


def test_a_saturated_coadded_map_has_no_correlation():
    x = np.sqrt(np.random.default_rng(0).poisson(20, (7, 7)))
    for structures in range(90, 110):
        y = np.full_like(x, np.sqrt(structures))
        sums = np.array([x, y, x * x, y * y, x * y]).sum(axis=2)
        fit = coadded._correlations(np.full(7, 7.0), sums)
        assert np.isnan([fit["correlation"], fit["beyond_separation"]]).all()
        assert 0 < fit["separation_only"] < 1
