"""The report's numbers and words, and the page itself in a browser with no network."""

import io
import json
import re
import shutil
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial.distance import pdist, squareform
from stored_runs import genome, new_store, stored

import gwchrom
from gwchrom import InputError, analysis, reporting
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.analysis.prediction import map_fit, predicted_map
from gwchrom.cli import main
from gwchrom.contacts import read_contacts
from gwchrom.reporting import scene
from gwchrom.store import lock_store

FLAGS = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def page(hostile, tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    folder = tmp_path_factory.mktemp("page")
    (folder / "<b>.bedGraph").write_text("=1+1\t0\t1000000\t-2\n=1+1\t1000000\t2000000\t7\n")
    path = gwchrom.report(hostile, folder / "x.html", tracks=folder / "<b>.bedGraph", nproc=1)
    with sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS.split())]
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page(offline=True)
        page.faults = []
        page.on("console", lambda said: said.type == "error" and page.faults.append(said.text))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.goto(path.as_uri())
        page.on("request", lambda r: r.url.startswith("data:") or page.faults.append(r.url))
        yield page


def picture(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate("document.getElementById('canvas').toDataURL()")


def test_the_view_draws_and_every_control_changes_it(page):
    with page.expect_download() as saved:
        page.click("#save")
    pixels = np.array(Image.open(io.BytesIO(saved.value.path().read_bytes())).convert("RGB"))
    assert 0.005 < (np.ptp(pixels, axis=2) > 40).mean() < 0.5
    seen = [picture(page)]
    for act in (
        lambda: page.click("#next"),
        lambda: page.fill("#draw", "5"),
        *(lambda k=k: page.select_option("#colour", index=k) for k in range(1, 5)),
        lambda: page.select_option("#show", label="=1+1"),
        lambda: page.drag_and_drop("#canvas", "#canvas", target_position={"x": 400, "y": 200}),
        lambda: (page.mouse.wheel(0, -100), page.wait_for_timeout(200)),
        lambda: page.press("#canvas", "ArrowUp"),
        lambda: (page.fill("#locus", "=1+1:0.2M-400kb"), page.press("#locus", "Enter")),
    ):
        act()
        seen.append(picture(page))
        assert seen[-1] not in seen[:-1]
    assert page.inner_text("#message") == "Marked: =1+1:200,000-400,000"
    assert page.inner_text("#legend").startswith("<b>.bedGraph: -2")
    page.fill("#locus", "<b>nowhere")
    page.press("#locus", "Enter")
    assert "<b>nowhere is not a locus" in page.inner_text("#message")
    page.click("#reset")
    assert picture(page) == seen[0]
    page.click("#play")
    page.get_by_text("(1 of 100 shown)").wait_for(state="hidden")
    page.click("#play")
    assert not page.faults


def test_the_page_is_whole_and_names_stay_text(page, hostile):
    assert page.inner_text("#verdict").startswith(hostile.diagnostics.verdict.splitlines()[0])
    assert page.locator("section").count() == 9
    assert page.locator(".warning, b").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.locator("#show option").all_inner_texts()[1:3] == ["</script><b>", "=1+1"]
    assert "</script><b>/=1+1.cool" in page.inner_text("header")
    assert "<b>" not in reporting.summary_html(hostile)


def test_an_unfinished_run_without_its_map_says_so(make_run, tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "MOST_POINTS", 25)
    run = make_run(tmp_path / "run.zarr", draws=25, method="By magic.", placement_informed=False)
    text = gwchrom.report(run, tmp_path / "x.html").read_text(encoding="utf-8")
    for words in ("Unfinished", "Not mixed", "is gone", "priors alone", "By magic.", "for 3 bins"):
        assert words in text
    assert "Not available" not in text
    view = json.loads(re.search(r'application/json">(.*)</script>', text)[1])
    assert [(p["first"], p["stop"]) for p in view["polymers"]] == [(0, 13), (13, 23)]


def test_a_run_with_no_draws_has_a_report_that_is_not_replaced(make_run, tmp_path):
    words = ["report", str(make_run(tmp_path / "r.zarr", draws=0)), "-o", str(tmp_path / "x.html")]
    assert (main(words), main(words)) == (0, 2)
    text = (tmp_path / "x.html").read_text(encoding="utf-8")
    assert "no draws yet" in text and "<canvas" not in text


@pytest.mark.parametrize(
    ("line", "message"), [("chr1\t0\t9\tgene", "line 1"), ("chr9\t0\t9\t1", "no value")]
)
def test_a_bad_track_leaves_no_file(make_run, tmp_path, line, message):
    (tmp_path / "t").write_text(line)
    with pytest.raises(InputError, match=message):
        gwchrom.report(make_run(tmp_path / "r.zarr"), tmp_path / "x.html", tracks=tmp_path / "t")
    assert not (tmp_path / "x.html").exists()


def test_a_track_is_averaged_by_length(make_run, tmp_path):
    (tmp_path / "t").write_text("1\t0\t750\t4\n1\t750\t1000\t8\n1\t2000\t3000\tNA\n")
    values = scene.read_track(Ensemble(make_run(tmp_path / "r.zarr")), tmp_path / "t")
    assert values[0] == 5 and np.isnan(values[1:]).all()


@pytest.mark.parametrize("pixels", [320, 35])
def test_the_true_structure_predicts_its_map_and_another_does_not(tmp_path, monkeypatch, pixels):
    monkeypatch.setattr("gwchrom.analysis.prediction.PIXELS", pixels)
    shape = {"kind": "structure", "chromosomes": [40_000, 30_000], "resolution": 1000}
    true, other = (
        gwchrom.simulate(
            tmp_path / f"{k}.cool", seed=k, contacts=1e7, bias_spread=0, **shape
        ).positions
        for k in (0, 1)
    )
    contacts, found = read_contacts(tmp_path / "0.cool"), []
    contacts.bins["bias"] = 1.0
    for k, xyz in enumerate((other, true)):
        run = stored(tmp_path / f"{k}.zarr", np.tile(xyz, (1, 25, 1, 1))).path
        maps = predicted_map(run, contacts=contacts)
        found.append(map_fit(maps)["beyond_separation"])
    assert found[0].max() < 0.5 < 0.8 < found[1].min()
    if pixels > len(true):
        law = (pdist(true) ** 2 + 0.1 * Ensemble(run).spacing ** 2) ** -1.5
        ratio = squareform(maps["predicted"].to_numpy(), checks=False) / law
        np.testing.assert_allclose(ratio, ratio[0], rtol=1e-3)


@pytest.mark.parametrize(("preset", "count"), [("default", 4), ("mcmc5c", 24)])
def test_the_observed_map_is_balanced_only_if_the_model_has_biases(
    make_run, tmp_path, preset, count
):
    pixel = np.array([0]), np.array([1]), np.array([24.0])
    contacts = replace(genome(masked=[5])[0], pixels=lambda: iter([pixel]))
    contacts.bins.loc[[0, 1], "bias"] = 2.0, 3.0
    run = make_run(tmp_path / "r.zarr", settings={"preset": preset})
    assert predicted_map(run, contacts=contacts)["observed"][0, 1] == count


@pytest.mark.parametrize(
    ("recorded", "said", "unsaid"),
    [
        ({"settings": {"decompose": False}}, "all bins at once", "mirror moves"),
        ({"plan": {"schedule": {"held": [0, 1]}}}, "with rigid placement", "exchange"),
        ({"plan": {"weights": {"cis_gain": 0.5, "tilt": 0.25}}}, "by 0.5 times the sep", "NOT"),
        ({"settings": {"preset": "mcmc5c", "alpha": "auto"}, "alpha": 2.5}, "-2.5, chosen", "-3"),
    ],
)
def test_the_methods_say_what_was_done(make_run, tmp_path, recorded, said, unsaid):
    text = reporting.methods(make_run(tmp_path / "r.zarr", draws=0, **recorded))
    assert said in text and unsaid not in text.split("\n")[0]


@pytest.mark.parametrize(("tried", "said"), [([], "since too few"), (["cis"], "too few trans")])
def test_the_methods_do_not_call_a_default_weight_chosen(tmp_path, tried, said):
    with new_store(tmp_path / "r.zarr") as writer:
        writer.write_table("weight_curves", {"pairs": np.array(tried, object)})
        writer.update(weights={"far": {"weight": 0.1}, "trans": {"weight": 0.2}})
    text = reporting.methods(tmp_path / "r.zarr")
    assert said in text and ("not clearly worse" in text) == bool(tried)


def test_compare_writes_a_report(make_run, tmp_path):
    runs = [make_run(tmp_path / f"{n}.zarr", names=["<b>", "=1+1"], bond=n) for n in (90, 100)]
    assert main(["compare", *map(str, runs), "--report", str(tmp_path / "x.html")]) == 0
    text = (tmp_path / "x.html").read_text(encoding="utf-8")
    assert analysis.compare(*runs).verdict.splitlines()[0] in unescape(text)
    assert text.count("<img") == 2 and "<b>" not in text


def test_plots_show_their_results_on_the_given_axes(hostile):
    track, curve = analysis.density_tracks(hostile), analysis.mean_squared_distance(hostile)
    one, two, three, four = (figure := Figure()).subplots(4)
    assert reporting.plot_track(track, ax=one) is one
    for line, mean in zip(one.lines, track["mean"], strict=True):
        np.testing.assert_allclose(line.get_ydata()[np.isfinite(line.get_ydata())], mean)
    np.testing.assert_allclose(
        reporting.plot_scaling(curve, ax=two).lines[0].get_ydata(), curve["mean"]
    )
    distances = analysis.distance_map(hostile)
    image = reporting.plot_distance_map(distances, "sd", ax=three).images[0]
    np.testing.assert_allclose(image.get_array(), distances["sd"])
    tubes = reporting.plot_structure(hostile, ax=four).collections[0].get_segments()
    assert len(tubes) == 2 * (track.sizes["bin"] - 3)
    figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("settings", "said"), [({}, "density of 0.012"), ({"nuclear_radius": 900}, "radius of 900 nm")]
)
def test_the_scale_names_what_was_assumed(make_run, tmp_path, settings, said):
    run = make_run(tmp_path / "r.zarr", draws=0, settings=settings, nuclear_radius_nm=3850)
    assert said in reporting.methods(run) and said in reporting.summary_html(run)


def test_a_population_of_diploid_cells_is_described_as_one(make_run, tmp_path):
    run = make_run(tmp_path / "run.zarr", copies=(2, 1), spread="cells", method="Learned.")
    curves = {"pairs": ["cis", "cis"], "penalty": [1, 0.1], "correlation": [0.5, 0.6]}
    with lock_store(run) as writer:
        rest = {"error": [0.01] * 2, "chosen_penalty": [0.1] * 2}
        writer.write_table("learning_curves", curves | rest)
    (tmp_path / "x.bedGraph").write_text("chr1\t0\t2000\t3\n")
    track = scene.read_track(Ensemble(run), tmp_path / "x.bedGraph")
    assert np.flatnonzero(track == 3).tolist() == [0, 1, 39, 40]
    text = gwchrom.report(run, tmp_path / "x.html", nproc=1).read_text("utf-8")
    for words in ("chr1_copy1", "but 1 of chr2", "of 69 bins", "95% of cells", "lower penalty"):
        assert words in text
    for words in ("Uncertainty", "Likelihood weights", "Not available", "the map supports"):
        assert words not in text
    line = reporting.plot_learning(run, ax=Figure().add_subplot()).lines[0]
    assert line.get_xydata().tolist() == [[1, 0.5], [0.1, 0.6]]
