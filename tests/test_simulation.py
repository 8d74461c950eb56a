import cooler
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from gwchrom.cli.simulate import simulate as command
from gwchrom.errors import InputError
from gwchrom.simulation import _kernels, counts, read_truth, simulate

TINY = {"chromosomes": [3_000_000, 2_000_000], "resolution": 100_000}
KARYOTYPE = {"ploidy": 2, "copies": {"chr2": 3, "5": 1}}


def matrix(path):
    return cooler.Cooler(str(path)).matrix(balance=False)[:]


def all_pairs(truth):
    index = np.arange(len(truth.bins))
    return index[:, None], index


@pytest.fixture
def out(tmp_path):
    return tmp_path / "map.cool"


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    path = tmp_path_factory.mktemp("population") / "map.cool"
    return simulate(path, seed=1), matrix(path)


@pytest.mark.parametrize("contacts", [2e4, 3e6])  # nearly all thinned, and nearly none
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compact": "chr2:3M-9M"},
        {"kind": "structure", "alpha": 2.5, "dispersion": 2},
        KARYOTYPE,
        KARYOTYPE | {"kind": "structure", "dispersion": 2},
    ],
)
def test_counts_follow_the_stated_distribution(out, options, contacts):
    truth = simulate(out, contacts=contacts, **options)
    i, j = np.triu_indices(len(truth.bins))
    mean, seen = truth.expected_counts(i, j), matrix(out)[i, j]
    assert mean.sum() == pytest.approx(contacts)
    assert not seen[mean == 0].any()
    mean, seen, r = mean[mean > 0], seen[mean > 0], options.get("dispersion", np.inf)
    law = stats.poisson(mean) if r == np.inf else stats.nbinom(r, r / (r + mean))
    uniform = law.cdf(seen) - np.random.default_rng(0).random(seen.size) * law.pmf(seen)
    assert stats.kstest(uniform, "uniform").pvalue > 1e-4
    for part in np.array_split(np.argsort(mean), 8):
        variance = (mean[part] + mean[part] ** 2 / r).sum()
        assert abs((seen - mean)[part].sum()) < 4.5 * np.sqrt(variance)


@pytest.mark.parametrize("dispersion", [0.3, 5.0, np.inf])
def test_rare_counts_invert_the_tail(dispersion):
    r = dispersion
    law = stats.poisson(0.4) if r == np.inf else stats.nbinom(r, r / (r + 0.4))
    tails = np.geomspace(1e-8, 0.9, 40)
    assert [_kernels.rare_count(0.4, r, u) for u in tails] == list(law.isf(tails))


def test_a_mixture_averages_rates_and_distances(out):
    folds = np.random.default_rng(0).normal(0, 60, (2, 50, 3)).cumsum(axis=1)
    simulate(out, positions=folds, fractions=[3, 1], core=40, alpha=2, contacts=5e4, **TINY)
    truth = read_truth(out)
    d = np.array([cdist(fold, fold) for fold in folds])
    bias = truth.bins.bias.to_numpy()
    mean = np.average(1 / (d**2 + 40**2), axis=0, weights=[3, 1])
    mean *= truth.parameters["scale"] * np.outer(bias, bias)
    np.testing.assert_array_equal(truth.positions, folds)
    np.testing.assert_allclose(truth.expected_counts(*all_pairs(truth)), mean)
    np.testing.assert_allclose(truth.mean_distance(*all_pairs(truth)), 0.75 * d[0] + 0.25 * d[1])
    assert ((matrix(out) - mean)[mean > 0] ** 2 / mean[mean > 0]).mean() == pytest.approx(1, 0.2)


def test_counts_are_summed_over_copies_that_lie_apart(out):
    simulate(out, kind="structure", ploidy=2, copies={"2": 3}, core=40, **TINY)
    truth = read_truth(out)
    xyz, beads, bias = truth.positions, truth.beads, truth.bins.bias.to_numpy()
    assert beads["bin"].tolist() == [*range(30)] * 2 + [*range(30, 50)] * 3
    assert 12e6 / (4 / 3 * np.pi * truth.parameters["nucleus_radius"] ** 3) == pytest.approx(0.012)
    assert pdist(xyz).min() > 0.7 * (100_000 / 0.012) ** (1 / 3)
    assert np.corrcoef(pdist(xyz[:30]), pdist(xyz[30:60]))[0, 1] < 0.95
    d, member = cdist(xyz, xyz), np.eye(50)[beads["bin"]]
    mean = (
        truth.parameters["scale"]
        * np.outer(bias, bias)
        * (member.T @ (d**2 + 40**2) ** -1.5 @ member)
    )
    upper = np.triu_indices(50, 1)
    np.testing.assert_allclose(truth.expected_counts(*upper), mean[upper])
    expected = [d[[1, 31], [7, 37]].mean(), d[np.ix_([1, 31], [60, 80, 100])].mean()]
    np.testing.assert_allclose(truth.mean_distance(1, [7, 30]), expected)
    squares = ((xyz - xyz.mean(axis=0)) ** 2).sum(axis=1)
    np.testing.assert_allclose(truth.bins.radial**2, squares @ member / member.sum(axis=0))
    again = simulate(out, positions=xyz, ploidy=2, copies=["2=3"], force=True, **TINY)
    np.testing.assert_array_equal(again.positions, [xyz])


def test_a_population_with_copies_shows_their_dosage(out):
    truth = simulate(out, chromosomes=[8_000_000] * 5, gaps=False, bias_spread=0, **KARYOTYPE)
    coverage = pd.Series(matrix(out).sum(axis=1) / truth.copies).groupby(truth.bins.chrom).mean()
    np.testing.assert_allclose(coverage, coverage.mean(), rtol=0.15)


def test_a_structure_is_a_confined_chain_with_territories(out):
    truth = simulate(out, kind="structure")
    xyz, chrom = truth.positions, truth.bins.chrom.cat.codes.to_numpy()
    radius, spacing = truth.parameters["nucleus_radius"], (200_000 / 0.012) ** (1 / 3)
    assert 72e6 / (4 / 3 * np.pi * radius**3) == pytest.approx(0.012)
    assert 0.8 * radius < np.linalg.norm(xyz, axis=1).max() <= radius
    bonds = np.linalg.norm(np.diff(xyz, axis=0), axis=1)[np.diff(chrom) == 0]
    assert 0.8 * spacing < bonds.min() < bonds.max() < 1.3 * spacing
    assert pdist(xyz).min() > 0.7 * spacing
    neighbours = np.argsort(cdist(xyz, xyz))[:, 1:13]
    assert (chrom[neighbours] == chrom[:, None]).mean() > 0.55


def test_a_population_looks_like_hic(population):
    truth, seen = population
    bins = truth.bins
    i, j = np.triu_indices(len(bins))
    bias, chrom = bins.bias.to_numpy(), bins.chrom.cat.codes.to_numpy()
    assert 0.15 < seen[i, j][chrom[i] != chrom[j]].sum() / seen[i, j].sum() < 0.35
    assert (bins.bias == 0).groupby(bins.chrom, observed=True).any().all()

    keep = bias[i] * bias[j] > 0
    i, j = i[keep], j[keep]
    value, cis = seen[i, j] / (bias[i] * bias[j]), chrom[i] == chrom[j]
    separations = np.array([2, 4, 8, 16, 32])
    curve = [value[cis & (j - i == s)].mean() for s in separations]
    assert -1.3 < np.polyfit(np.log(separations), np.log(curve), 1)[0] < -0.8

    domain, active = bins.domain_0.to_numpy(), bins.compartment.to_numpy() > 0
    for pairs, label in [
        (cis & (j - i == 4), domain),
        (cis & (j - i > 20), active),
        (~cis, active),
    ]:
        alike = label[i] == label[j]
        assert value[pairs & alike].mean() > 1.3 * value[pairs & ~alike].mean()
    assert set(truth.domains(0).start) < set(truth.domains(1).start) < set(truth.domains(2).start)


def test_active_bins_and_short_chromosomes_lie_inwards(out):
    truth = simulate(out, chromosomes="human", resolution=5_000_000, contacts=1000)
    radial = truth.bins.radial / truth.parameters["nucleus_radius"]
    assert radial.mean() == pytest.approx(0.75, abs=0.08)  # as in an evenly filled sphere
    assert radial.corr(truth.bins.compartment) < -0.3
    by_chromosome = radial.groupby(truth.bins.chrom, observed=True)
    assert by_chromosome.mean().corr(by_chromosome.size()) > 0.5


@pytest.mark.parametrize("kind", ["population", "structure"])
def test_compaction_scales_one_region_and_stays_euclidean(out, kind):
    plain = simulate(out, kind=kind, **TINY)
    tight = simulate(out, kind=kind, compact="chr1:1M-2M", noise_seed=7, force=True, **TINY)
    before, after = (truth.mean_distance(*all_pairs(truth)) for truth in (plain, tight))
    inside = np.isin(np.arange(50), np.arange(10, 20))
    np.testing.assert_allclose(after[inside][:, inside], 0.7 * before[inside][:, inside])
    np.testing.assert_allclose(after[~inside][:, ~inside], before[~inside][:, ~inside])
    pd.testing.assert_frame_equal(plain.bins, tight.bins)
    # Thinning relies on this: the distances belong to a real ensemble, so they are a metric.
    centre = np.eye(50) - 1 / 50
    spectrum = np.linalg.eigvalsh(-centre @ after**2 @ centre)
    assert spectrum[0] > -1e-9 * spectrum[-1]


def test_the_genome_does_not_depend_on_the_resolution(out, population):
    fine = simulate(out, seed=1, resolution=50_000, contacts=1000, force=True)
    coarsened = fine.bins.compartment.to_numpy().reshape(-1, 4).mean(axis=1)
    np.testing.assert_allclose(coarsened, population[0].bins.compartment, atol=1e-9)
    # At this size the total comes from a sample of pairs.
    assert fine.expected_counts(*np.triu_indices(1440)).sum() == pytest.approx(1000, rel=0.005)


def test_seeds_fix_the_counts_whatever_the_chunks(out, population, monkeypatch):
    monkeypatch.setattr(counts, "_CHUNK_PIXELS", 10_000)
    simulate(out, seed=1)
    np.testing.assert_array_equal(matrix(out), population[1])
    pixels = cooler.Cooler(str(out)).pixels()[:]
    assert (np.diff(pixels.bin1_id * 360 + pixels.bin2_id) > 0).all()
    again = simulate(out, seed=1, noise_seed=2, force=True)
    np.testing.assert_array_equal(again.traits, population[0].traits)
    assert (matrix(out) != population[1]).mean() > 0.3


def test_the_command_writes_an_mcool_with_its_truth(tmp_path):
    path = tmp_path / "map.mcool"
    options = "--kind structure --chromosomes 3M,2.05M,50k --resolution 100000 --contacts 1e5"
    result = CliRunner().invoke(command, ["-o", str(path), *options.split()])
    assert result.exit_code == 0, result.output
    assert cooler.fileops.list_coolers(str(path)) == ["/resolutions/100000"]
    uri = f"{path}::/resolutions/100000"
    assert cooler.Cooler(uri).chromsizes.tolist() == [3_000_000, 2_050_000, 50_000]
    assert cooler.Cooler(uri).info["sum"] == pytest.approx(1e5, rel=0.1)
    assert read_truth(uri).positions.shape == (52, 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "cell"}, "kind"),
        ({"chromosomes": "mouse"}, "mouse"),
        ({"chromosomes": "3M,,2M"}, "chromosomes"),
        ({"chromosomes": [5, -1]}, "chromosomes"),
        ({"chromosomes": []}, "chromosomes"),
        ({"resolution": 0}, "resolution"),
        ({"resolution": 1}, "larger bins"),
        ({"resolution": 10**9}, "smaller bins"),
        ({"contacts": np.nan}, "contacts"),
        ({"contacts": 1e13}, "overflows"),
        ({"seed": -1}, "seed"),
        ({"kind": "structure", "core": 0}, "core"),
        ({"compact": "chr9:0-1M"}, "chr9"),
        ({"positions": np.zeros((7, 3))}, "360 bins"),
        ({"positions": np.full((360, 3), np.nan)}, "finite"),
        ({"positions": np.zeros((2, 360, 3)), "kind": "structure"}, "2 structures"),
        ({"fractions": [1, 2]}, "fractions"),
        ({"copies": {"chr9": 2}}, "chr9"),
        ({"ploidy": 2, "compact": "chr1:1M-3M"}, "cannot be compacted"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(out, options, cause):
    with pytest.raises(InputError, match=cause) as error:
        simulate(out, **options)
    assert "\n" not in str(error.value)
    assert not list(out.parent.iterdir())


def test_an_old_output_survives_a_refusal_and_a_failure(out):
    out.write_text("old")
    with pytest.raises(InputError, match="--force"):
        simulate(out)
    with pytest.raises(InputError, match="overflows"):  # raised while pixels are being written
        simulate(out, contacts=1e13, force=True)
    assert out.read_text() == "old"
    assert list(out.parent.iterdir()) == [out]
    with pytest.raises(InputError, match="not a simulated map"):
        read_truth(out)
