"""`validate` on stores whose distances are known, and against the outside scorer."""

import json
import runpy
from dataclasses import replace

import cooler
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from stored_runs import BIN, genome, relabelled, stored

import gwchrom
from gwchrom import InputError, analysis, validate
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.cli import main
from gwchrom.validation import baselines, imaging, measures
from gwchrom.validation.loci import with_beads

SIZES, ROWS = (40, 30), np.arange(2, 40, 3)
NAMES = [f"L{row}" for row in ROWS]


def walks(beads, seed=0):
    """Draws that scatter about one random walk."""
    rng = np.random.default_rng(seed)
    steps = 60 * rng.normal(size=(beads, 3)) + 25 * rng.normal(size=(4, 25, beads, 3))
    return steps.cumsum(axis=2).astype(np.float32)


XYZ = walks(sum(SIZES))
CELLS = XYZ.reshape(100, -1, 3)[:, ROWS].astype(float)
LENGTHS = np.array([pdist(cell) for cell in CELLS])
MEDIANS = pd.DataFrame(squareform(2 * np.median(LENGTHS, axis=0)), NAMES, NAMES)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("run") / "run.zarr", XYZ, sizes=SIZES).path


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.tsv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def bed(write):
    return write("".join(f"chr1\t{k * BIN}\t{(k + 1) * BIN}\tL{k}\n" for k in ROWS), "loci.bed")


def pair_line(one, other, distance, chroms=("chr1", "chr1")):
    ends = (f"{c}\t{k * BIN}\t{(k + 1) * BIN}" for c, k in zip(chroms, (one, other), strict=True))
    return "\t".join([*ends, f"{distance}\n"])


def score(result, measure, predictor="run"):
    return result.scores.set_index(["measure", "predictor"]).loc[measure, predictor]


def test_the_runs_own_distances_score_perfectly_and_give_their_factor(run, bed, write):
    result = validate(run, loci=bed, medians=write(MEDIANS.to_csv(sep="\t")))
    assert score(result, "pearson")["value"] == pytest.approx(1)
    assert score(result, "beyond_separation")["value"] == pytest.approx(1)
    assert score(result, "relative_error")["value"] == pytest.approx(0, abs=1e-6)
    for measure in ("pearson", "relative_error"):
        assert score(result, measure, "separation")["lead_lower"] > 0
    assert result.calibration.factor == pytest.approx(2)
    assert result.calibration.settings == [{"density": pytest.approx(0.012 / 8)}]
    assert any("baselines from contacts are missing" in note for note in result.warnings)

    curve = analysis.mean_squared_distance(run)
    scaled = result.calibration.apply(curve)
    np.testing.assert_allclose(scaled["mean"], 4 * curve["mean"], rtol=1e-5)
    assert (scaled["ess"] == curve["ess"]).all()
    with pytest.raises(InputError, match="already"):
        result.calibration.apply(scaled)


MATRICES = {
    "bare": MEDIANS.to_csv(sep=" ", header=False, index=False),
    "shuffled": MEDIANS.iloc[::-1, np.roll(range(len(ROWS)), 3)].to_csv(),
    "from R": MEDIANS.to_csv(sep="\t", index_label=False),
    "numbered": MEDIANS.reset_index(drop=True).T.reset_index(drop=True).to_csv(),
    "upper": MEDIANS.where(np.triu(MEDIANS) > 0).to_csv(sep="\t"),
    "lower": MEDIANS.where(np.tril(MEDIANS) > 0).to_csv(sep="\t"),
    "decimal commas": "Medians\n\n" + MEDIANS.to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices_in_any_form_read_the_same(form, bed, write):
    pairs = imaging.read_medians(write(MATRICES[form]), bed, None).pairs
    np.testing.assert_allclose(pairs["measured"], squareform(MEDIANS))


def test_traces_give_medians_and_spread_in_both_layouts(run, bed, write, tmp_path):
    spots = pd.DataFrame(CELLS.reshape(-1, 3), columns=[*"xyz"])
    spots = spots.assign(trace=np.repeat(range(100), len(ROWS)), locus=NAMES * 100)
    named = validate(run, loci=bed, traces=write(spots.to_csv(sep="\t", index=False)))
    header, body = spots.to_csv(index=False).split("\n", 1)
    below = imaging.read_traces(write(f"{header}\nµm,µm,µm,-,-\n{body}"), bed, None)
    np.testing.assert_allclose(below.pairs["measured"], 1000 * named.pairs["measured"])
    cv = np.median(LENGTHS.std(axis=0) / LENGTHS.mean(axis=0))
    assert (named.spread["traces"], named.spread["run"]) == pytest.approx((cv, cv), rel=1e-4)
    assert named.spread["kind"] == "inference"

    (core,) = gwchrom.export(run, tmp_path / "core.csv", structures=100, assembly="hg38")
    in_microns = validate(run, traces=core)
    assert len(in_microns.pairs) == sum(n * (n - 1) // 2 for n in SIZES)
    for result in (named, in_microns):
        np.testing.assert_allclose(result.pairs["measured"], result.pairs["modelled"], rtol=1e-3)
    with pytest.raises(InputError, match="states its unit"):
        validate(run, traces=core, unit="nm")


def test_copies_are_pooled_whatever_their_labels(tmp_path, write):
    xyz, shape = walks(32), {"sizes": (10, 6), "copies": (2, 2)}
    cells = xyz.reshape(100, -1, 3)

    def pooled(*pairs):
        return np.median([np.linalg.norm(cells[:, i] - cells[:, j], axis=1) for i, j in pairs])

    expected = [pooled((1, 7), (11, 17)), pooled((1, 22), (1, 28), (11, 22), (11, 28))]
    radius = np.linalg.norm(cells, axis=2).mean(axis=0)[:20].reshape(2, 10).mean(axis=0)
    pairs = write(pair_line(1, 7, 500) + pair_line(1, 2, 900, ("chr1", "2")))
    track = write("".join(f"chr1 {k * BIN} {(k + 1) * BIN} {k}\n" for k in range(10)), "track")
    for name, draws in {"a": xyz, "b": relabelled(xyz, **shape)}.items():
        result = validate(stored(tmp_path / name, draws, **shape).path, pairs=pairs, radial=track)
        np.testing.assert_allclose(result.pairs["modelled"], expected, rtol=1e-5)
        np.testing.assert_allclose(result.windows["radius"], radius, rtol=1e-5)


def test_every_locus_that_is_not_used_is_reported(tmp_path, write):
    path = stored(tmp_path / "run.zarr", XYZ[:, :, :65], sizes=SIZES, masked=range(10, 15)).path
    lines = [pair_line(0, row, 400) for row in (5, 10, 12, 50)]
    lines += [pair_line(0, 3, 400, ("chr1", "chr9")), pair_line(0, 0, 400), pair_line(0, 7, "NA")]
    result = validate(path, pairs=write("".join(lines)))
    assert len(result.pairs) == 2
    for words in ("moved", "on a masked", "past the end", "lacks", "assembly", "share a", "NA or"):
        assert any(words in note for note in result.warnings), words


@pytest.mark.parametrize("width", [BIN // 4, BIN, 5 * BIN])
def test_radial_tracks_of_any_width(width, run, write):
    radius = np.linalg.norm(XYZ, axis=3).mean(axis=(0, 1))[: SIZES[0]]
    means = np.repeat(radius, BIN).reshape(-1, width).mean(axis=1)
    lines = (f"1\t{k * width}\t{(k + 1) * width}\t{k}\t{-v}\n" for k, v in enumerate(means))
    track = write("#chrom\tstart\tend\tother\tGPSeq\n" + "".join(lines))
    result = validate(run, radial=track, column="gpseq")
    assert len(result.windows) == SIZES[0] * BIN // max(width, BIN)
    assert score(result, "spearman")["value"] == pytest.approx(-1)
    with pytest.raises(InputError, match="--column: other, GPSeq"):
        validate(run, radial=track)


def test_baselines_are_the_maps_own_figures(run):
    counts = np.triu(np.random.default_rng(0).poisson(3, (70, 70)), 2)
    one, other = np.nonzero(counts)
    contacts = replace(
        genome(SIZES)[0], pixels=lambda: iter([(one, other, counts[one, other])]), ignore_diags=2
    )
    full = counts + counts.T
    share = baselines.trans_share(contacts)[:40]
    np.testing.assert_allclose(share, full[:40, 40:].sum(axis=1) / full[:40].sum(axis=1))
    starts, ends = np.array([[0, 20, 21, 5], [3, 21, 22, 7]]) * BIN
    loci = pd.DataFrame({"chrom": ["chr1"] * 3 + ["chr2"], "start": starts, "end": ends})
    pairs, ensemble = pd.DataFrame({"first": [0, 1, 0], "second": [1, 2, 3]}), Ensemble(run)
    found = baselines.contact_frequency(ensemble, contacts, with_beads(ensemble, loci), pairs)
    expected = (full[:3, 20].sum() + 0.5) / 3, np.nan, (full[:3, 45:47].sum() + 0.5) / 6
    np.testing.assert_allclose(found, expected)


def test_weights_mean_repeats():
    rng = np.random.default_rng(0)
    values, weights = rng.lognormal(size=(3, 30)), rng.poisson(1, (1, 30))
    a, b, c = np.repeat(values, weights[0], axis=1)
    left = [v - np.polyval(np.polyfit(c, v, 1), c) for v in (a, b)]
    partial = measures.correlation(*values[:2], weights, trend=values[2])
    assert partial[0] == pytest.approx(stats.pearsonr(*left).statistic)
    error = np.mean(np.abs(a * np.median(b / a) - b) / b)
    assert measures.relative_error(*values[:2], weights)[0] == pytest.approx(error)


def test_intervals_allow_for_pairs_that_share_a_locus():
    # Each locus adds its own error to its pairs. Resampling pairs would cover about half the time.
    rng, (first, second), covered = np.random.default_rng(0), np.triu_indices(20, 1), 0
    for errors in rng.normal(size=(40, 20)):
        values = errors[first] + errors[second]
        mean = {"mean": lambda weights, values=values: weights @ values / weights.sum(axis=1)}
        found = measures.estimate(measures.resampled(mean, first, second)["mean"])
        covered += found["value_lower"] < 0 < found["value_upper"]
        assert found["value_upper"] - found["value_lower"] < 3
    assert covered >= 34


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--pairs", pair_line(1, 5, 0.7), "--unit um"),
        ("--pairs", pair_line(1, 5, "1,250"), "line 1: '1,250' is not a number"),
        ("--pairs", pair_line(1, 5, -1), "not a distance"),
        ("--pairs", pair_line(1, 5, 700, ("chr8", "chr8")), "No measured pair"),
        ("--pairs", "", "no rows"),
        ("--radial", "chr1\t1.2E+07\t13000000\t1\n", "not a position"),
        ("--radial", "chr1\t0\t1000\tNA\n", "no column of numbers"),
        ("--traces", "trace,locus,x,y\n1,a,2,3\n", "no column z"),
        ("--medians", "0 1\n1 0\n", "needs --loci"),
    ],
)
def test_bad_input_gets_one_line(option, text, message, run, write, capsys):
    assert main(["validate", run, option, str(write(text))]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_weak_evidence_gets_no_conclusion(run, write, capsys):
    noise = np.random.default_rng(1).normal(size=SIZES[0])
    track = write("".join(f"chr1\t{k * BIN}\t{(k + 1) * BIN}\t{v}\n" for k, v in enumerate(noise)))
    assert main(["validate", run, "--radial", str(track)]) == 0
    assert "no clear relation" in capsys.readouterr().out
    one = validate(run, pairs=write(pair_line(1, 5, 700))).calibration
    assert one.factor > 0 and np.isnan(one.factor_lower)


def test_the_command_prints_the_figures_of_its_json(run, bed, write, capsys):
    command = ["validate", run, "--loci", str(bed), "--medians", str(write(MEDIANS.to_csv()))]
    assert main(command) == 0
    text = capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["scores"]
    assert len(rows) == 9 and all(f"{row['value']:.3f}" in text for row in rows)
    assert "--density 0.0015" in text


def test_measures_agree_with_the_outside_scorer(shared, tmp_path):
    truth, scorer = shared / "data/truth", runpy.run_path(shared / "score.py")
    files = truth / "Wang2016_chr21_loci_hg18.bed", truth / "Wang2016_chr21_median_nm.tsv"
    uri = cooler.Cooler(str(truth / "IMR90_chr21_hg18_25kb.cool"))
    short = {"draws": 25, "tune": 0, "weight": 0.05, "nproc": 1, "progress": False}
    run = gwchrom.sample(uri, tmp_path / "run.zarr", resolution="500kb", **short)
    result = validate(run, loci=files[0], medians=files[1])
    expected = scorer["imaging"](scorer["Ensemble"].open(run.path), *files)
    for measure in ("pearson", "beyond_separation", "relative_error"):
        assert score(result, measure)["value"] == pytest.approx(expected[measure], abs=1e-4)
    alone = score(result, "pearson", "separation")["value"]
    assert alone == pytest.approx(expected["pearson_of_separation_alone"], abs=1e-4)
    assert score(result, "pearson", "contacts, fitted")["value"] > 0.7
