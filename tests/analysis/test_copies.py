"""Runs whose chromosomes have copies: pooled rightly, and blind to the copies' labels."""

import cooler
import numpy as np
import pytest
import xarray as xr
from known_shapes import tumbled, walks
from scipy.spatial.distance import cdist
from stored_runs import relabelled, write_segments

from gwchrom import analysis
from gwchrom.analysis import intervals
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.analysis.prediction import map_fit, predicted_map
from gwchrom.cli import main
from gwchrom.contacts import read_contacts
from gwchrom.errors import InputError
from gwchrom.hierarchy.tree import Node
from gwchrom.simulation import simulate
from gwchrom.store import create_store

KARYOTYPE = {"sizes": (12, 8, 10), "copies": (2, 3, 1)}
CHROM = np.repeat([0, 1, 2], [24, 24, 10])
COPY = np.repeat([0, 1, 0, 1, 2, 0], [12, 12, 8, 8, 8, 10])
BIN = np.r_[np.tile(np.arange(12), 2), np.tile(np.arange(12, 20), 3), 20:30]
WITHIN = (CHROM[:, None] != CHROM) | (COPY[:, None] == COPY)
XYZ = walks(58, draws=50) * (1 + COPY[:, None])  # no two copies are alike


@pytest.fixture
def run(store):
    return store(XYZ, **KARYOTYPE)


def apart(i, j, kept=WITHIN):
    """(chain, draw, pair of copies) distances of two bins."""
    a, b = np.nonzero((BIN[:, None] == i) & (j == BIN) & kept)
    return np.linalg.norm(XYZ[:, :, a] - XYZ[:, :, b], axis=-1)


ANALYSES = {
    "distance": lambda run: analysis.distance(run, "chr1:0-3000", "chr2:2000-3000"),
    "homologs": analysis.homolog_distance,
    "map": lambda run: analysis.distance_map(run, resolution=3000),
    "reliable": lambda run: analysis.reliable_subset(run, 4),
    "prediction": predicted_map,
    "radial": lambda run: analysis.radial_position(run, centre="chromosome"),
    "gyration": analysis.radius_of_gyration,
    "neighbours": analysis.chromosome_neighbours,
    "density": lambda run: analysis.density_tracks(run, structures=20),
    "scaling": analysis.mean_squared_distance,
    "scaling of one": lambda run: analysis.mean_squared_distance(run, "chr2"),
    "curves": lambda run: analysis.cluster_curves(run, "chr1").drop_vars("score"),
    "regions": lambda run: analysis.compare_regions(run, "chr1", "chr2"),
    "arms": lambda run: analysis.compare_regions(run, "chr1:0-6000", "chr1:6000-12000"),
    "clusters": lambda run: analysis.cluster_structures(run, clusters=3, structures=40),
    "superposed": lambda run: analysis.superpose(run, structures=20),
    "one superposed": lambda run: analysis.superpose(run, "chr2", structures=20),
    "own": lambda run: analysis.summarise(analysis.map_structures(run, np.ptp, "chr2")),
}


def test_no_result_depends_on_the_labels(store, run):
    swapped = store(relabelled(XYZ, **KARYOTYPE), "swapped.zarr", **KARYOTYPE)
    for measure in ANALYSES.values():
        xr.testing.assert_allclose(measure(run), measure(swapped), rtol=1e-3, atol=1e-3)


def test_distances_pool_the_right_pairs_of_copies(run):
    found = analysis.distance_map(run)
    for i, j, pairs in [(0, 5, 2), (3, 14, 6), (13, 19, 3), (15, 25, 3), (21, 29, 1)]:
        truth = apart(i, j)
        loci = [
            f"{found.chrom1[k].item()}:{found.start1[k].item()}-{found.end1[k].item()}"
            for k in (i, j)
        ]
        one = analysis.distance(run, *loci, threshold=40)
        assert truth.shape[2] == pairs
        np.testing.assert_allclose(np.atleast_3d(one["draws"]), np.sort(truth), rtol=1e-4)
        assert one["contact"] == pytest.approx((truth <= 40).mean())
        for result in (one, found.isel(bin1=i, bin2=j)):
            np.testing.assert_allclose(
                [result["mean"], result["sd"]], [truth.mean(), truth.std()], 1e-4
            )
        halves = truth.reshape(8, -1).mean(axis=1)
        assert found["mean_error"][i, j] == pytest.approx(halves.std() / np.sqrt(7), rel=1e-3)


def test_homologs(run, capsys):
    track = analysis.homolog_distance(run)
    np.testing.assert_allclose(
        track["mean"], [apart(i, i, ~WITHIN).mean() for i in range(20)], 1e-5
    )
    across = analysis.distance(run, "chr1:0-1000", "chr1:5000-6000", homologs=True)
    assert across["mean"] == pytest.approx(apart(0, 5, ~WITHIN).mean())
    with pytest.raises(InputError, match="no homologs"):
        analysis.distance(run, "chr3:0-1000", "chr3:5000-6000", homologs=True)
    near = analysis.chromosome_neighbours(run)
    gap = np.linalg.norm(XYZ[:, :, :12].mean(axis=2) - XYZ[:, :, 12:24].mean(axis=2), axis=-1)
    assert near["mean"][0, 0] == pytest.approx(gap.mean()) and np.isnan(near["mean"][2, 2])
    np.testing.assert_allclose(near["nearest"].sum("chrom2"), 1)
    for command, rows in (("homologs", 20), ("superpose", 30), ("radial", 30)):
        assert main(["analyse", command, run, "--bedgraph"]) == 0
        assert len(capsys.readouterr().out.splitlines()) == rows


def test_contacts_are_summed_over_all_pairs_of_copies(run, tmp_path, monkeypatch):
    monkeypatch.setattr("gwchrom.analysis.coadded._STRIP_ROWS", 20)
    gaps = np.array([cdist(one, one) for one in XYZ.reshape(-1, 58, 3)])
    member, upper = (BIN[:, None] == np.arange(30)).astype(float), np.triu_indices(30, 1)
    analysis.coadded_map(run, tmp_path / "x.cool", threshold=30, fit=False)
    written = cooler.Cooler(str(tmp_path / "x.cool")).matrix(balance=False)[:]
    np.testing.assert_array_equal(
        written[upper], (member.T @ (gaps <= 30).sum(axis=0) @ member)[upper]
    )
    spacing = Ensemble(run).spacing
    rates = member.T @ (((gaps / spacing) ** 2 + 0.1) ** -1.5).mean(axis=0) @ member
    np.testing.assert_allclose(predicted_map(run)["predicted"].values[upper], rates[upper], 1e-2)


def test_tracks_and_sizes_pool_copies(run):
    radius = np.linalg.norm(XYZ, axis=-1)
    upper = [np.quantile(radius[:, :, i == BIN], 0.975) for i in range(30)]
    np.testing.assert_allclose(analysis.radial_position(run)["upper"], upper, rtol=1e-5)
    copies = XYZ[:, :, 24:48].reshape(4, 50, 3, 8, 3)
    sizes = analysis.radius_of_gyration(run)
    assert sizes["mean"][1] == pytest.approx(np.sqrt(copies.var(axis=3).sum(axis=-1)).mean())
    np.testing.assert_allclose(analysis.summarise(sizes["draws"])["mean"], sizes["mean"])
    bonds = (np.diff(copies, axis=3) ** 2).sum(axis=-1).mean()
    assert analysis.mean_squared_distance(run, "chr2")["mean"][0] == pytest.approx(bonds, 1e-5)
    # A sphere that holds everything reaches along a bead's own copy, and no further.
    joined = analysis.density_tracks(run, radius=1e5, structures=4).sel(measure="condensation")
    np.testing.assert_allclose(joined["mean"], np.repeat([11_000, 7000, 9000], [12, 8, 10]))


@pytest.mark.parametrize("shared", [0, 0.9, 1])
def test_intervals_cover_however_alike_the_copies_are(shared):
    noise = np.random.default_rng(0).normal(size=(1000, 3, 4, 50))
    values = (np.sqrt(shared) * noise[:, :1] + np.sqrt(1 - shared) * noise[:, 1:]).reshape(
        -1, 4, 50
    )
    counts = np.full(1000, 2)
    found = intervals.summary(values, counts) | intervals.proportion("p", values > 0, counts=counts)
    for name, truth in (("mean", 0), ("p", 0.5)):
        covered = (found[f"{name}_lower"] < truth) & (truth < found[f"{name}_upper"])
        assert 0.93 < covered.mean() < 0.98


def test_one_cell_is_found_again_under_any_labels_and_turns(store):
    cell = XYZ[0, 0] + np.random.default_rng(0).normal(0, 0.5, (4, 25, 58, 3))
    run = store(relabelled(tumbled(cell), **KARYOTYPE), **KARYOTYPE)
    assert analysis.superpose(run)["rmsf"].max() < 1.2
    assert analysis.structure_distances(run).max() < 1.5 * 58


@pytest.mark.parametrize("copies", [(1, 1), (2, 3)])
def test_cells_of_any_copy_numbers_are_compared_per_copy(store, copies):
    def population(name, numbers, seed, squeezed=1.0):
        bond = np.where((np.arange(150) >= 40) & (np.arange(150) < 52), 10 * squeezed, 10)
        bonds = np.r_[np.tile(bond, numbers[0]), np.full(100 * numbers[1], 10)]
        shape = {"sizes": (150, 100), "copies": numbers, "attributes": {"spread": "cells"}}
        return store(walks(bonds.size, bonds, 50, seed), name, **shape)

    control = population("a.zarr", (2, 2), 1)
    alike = analysis.compare(control, population("b.zarr", copies, 2), structures=16)
    assert not alike.loci["different"].any() and "mean over cells" in alike.verdict
    np.testing.assert_allclose(*alike.runs["looseness"], rtol=0.05)
    assert "copy numbers" in alike.loci.attrs["warnings"][0]
    loci = analysis.compare(control, population("c.zarr", copies, 3, 0.7), structures=16).loci
    called = np.flatnonzero(loci["different"])
    assert set(range(42, 50)) <= set(called) and (abs(called - 45) < 12).mean() > 0.85
    assert (loci["log2_ratio"][42:50] < 0).all()


def test_a_comparison_ignores_labels_and_warns_of_unlike_spreads(store):
    shape = {"sizes": (40, 30), "copies": (2, 3)}
    xyz, other = walks(170, draws=25), store(walks(70, draws=25, seed=1), sizes=(40, 30))
    first, second = (
        analysis.compare(store(v, name, attributes={"spread": "cells"}, **shape), other)
        for v, name in ((xyz, "a.zarr"), (relabelled(xyz, **shape), "b.zarr"))
    )
    for part in ("loci", "structures", "chains"):
        xr.testing.assert_allclose(getattr(first, part), getattr(second, part), 1e-3, 1e-4)
    assert "different things (cells, inference)" in " ".join(first.loci.attrs["warnings"])


def test_the_fits_find_a_true_cell_and_give_dosage_no_credit(tmp_path):
    options = {"ploidy": 2, "copies": ("chr1=4", "chr3=1")}
    genome = {"chromosomes": [3_000_000] * 3, "resolution": 100_000, "kind": "structure"}
    truth = simulate(tmp_path / "map.cool", dispersion=np.inf, **genome, **options)
    settings = options | {"clr_weight_name": "true_weight"}
    contacts = read_contacts(tmp_path / "map.cool", **settings)
    fixed = {"contacts": contacts, "tree": Node(0, 90), "chains": 4, "seed": 0}
    # Shapes that know nothing of the map, too far apart for homologs to touch.
    # Their score has an SD of 0.1 over seeds; dosage alone would give them about 0.75.
    blind = walks(30, 200, 175).reshape(4, 25, 210, 3) + 1e4 * (np.arange(210) // 30)[:, None]
    for xyz, (low, high) in ((tumbled(truth.positions), (0.6, 1)), (blind, (-0.35, 0.35))):
        with create_store(tmp_path / "run.zarr", settings=settings, force=True, **fixed) as writer:
            write_segments(writer.store, xyz)
            writer.commit(25)
        fit = analysis.coadded_map(writer.store.path, tmp_path / "x.cool", force=True)
        maps = map_fit(predicted_map(writer.store.path, contacts=contacts))
        for skill in (fit["beyond_separation"].sel(stratum="cis"), maps["beyond_separation"][0]):
            assert low < skill < high
