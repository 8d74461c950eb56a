"""Real commands on tiny simulated maps."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from cluster_tasks import until

import gwchrom
from gwchrom.cli import cli, main

GWCHROM = [sys.executable, "-m", "gwchrom"]
SHORT = ["--resolution", "100kb", "--draws", "30", "--tune", "10", "-p", "1"]


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return Result(main([str(word) for word in words]), *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def mcool(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "map.mcool"
    gwchrom.simulate(path, chromosomes="4M,3M", resolution=100_000)
    # A second level, so that the bare file is ambiguous.
    from cooler import coarsen_cooler

    fine, coarse = (f"{path}::/resolutions/{width}" for width in (100_000, 200_000))
    coarsen_cooler(fine, coarse, 2, chunksize=10**6)
    return path


@pytest.fixture(scope="module")
def short_run(mcool):
    store = mcool.with_name("short [red].zarr")
    assert main(["sample", str(mcool), "-o", str(store), *SHORT, "-q"]) == 3
    return store


def positions(store):
    return gwchrom.open_ensemble(store)["posterior"]["position"].to_numpy()


def assert_refused(result, *words):
    assert (result.status, result.out) == (2, "")
    # Progress lines may come first.
    (line,) = [line for line in result.err.splitlines() if not re.match(r"\[\d+:", line)]
    assert line.startswith("Error: ") and all(word in line for word in words), line


def test_a_run_that_is_too_short_exits_3_and_can_be_continued(run, mcool):
    first = run("sample", mcool, "-o", "run.zarr", *SHORT)
    assert first.status == 3
    assert first.out.startswith("Not mixed") and re.search(r"regions.*chr\d:\d+-\d+", first.out)
    assert "sampling" in first.err and "gwchrom resume" in first.err
    before = positions("run.zarr")

    second = run("resume", "run.zarr", "--max-sweeps", "12,000", "-p", "1", "-q")
    assert (second.status, second.out[:5], second.err) == (0, "Mixed", "")
    np.testing.assert_array_equal(positions("run.zarr")[:, :30], before)
    assert run("diagnose", "run.zarr", "-p", "1").status == 0


def test_options_override_the_config_file_and_reach_the_store(run, mcool):
    Path("my.yaml").write_text("chains: 2\nseed: 9\nweight: 0.5\ndecompose: no\nregion: chr1\n")
    options = ["--config", "my.yaml", "--seed", "0", "--region", "2", "--circular"]
    assert run("sample", mcool, *options, "-o", "run.zarr", *SHORT).status == 3
    settings = json.loads(run("status", "run.zarr", "--json").out)["attributes"]["settings"]
    assert gwchrom.Settings(**settings) == gwchrom.Settings(
        resolution=100_000,
        draws=30,
        tune=10,
        chains=2,
        weight=0.5,
        decompose=False,
        region="2",
        circular=True,
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["nothing.cool"], ["nothing.cool", "does not exist"]),
        (["MAP"], ["100000", "200000", "--resolution"]),
        (["MAP", *SHORT, "--region", "chr9"], ["'chr9'", "chr1, chr2"]),
        (["MAP", *SHORT, "--domains", "nothing.bed"], ["nothing.bed"]),
        (["MAP", "--config", "nothing.yaml"], ["nothing.yaml"]),
        (["MAP", "--weight", "2"], ["weight cannot be '2'"]),
        (["MAP", "--chian", "2"], ["--chian", "--chains"]),
        (["MAP", "-p", "0"], ["--nproc"]),
        (["MAP", "--submit"], ["--cluster"]),
        (["MAP", "--submit", "--cluster", "slurm.yaml"], ["--resolution"]),
        (["--circular", "MAP"], ["INPUT", "--circular=all"]),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, mcool, words, expected):
    words = [mcool if word == "MAP" else word for word in words]
    assert_refused(run("sample", *words, "-o", "run.zarr"), *expected)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["resume", "status", "diagnose", "domains", "inspect"])
def test_every_command_names_a_missing_argument(run, command):
    assert_refused(run(command, "nothing"), "nothing")
    assert_refused(run(command), "Missing argument")


def test_only_force_replaces_and_only_a_store(run, mcool):
    command = ["sample", mcool, *SHORT, "--weight", "0.5", "-o"]
    run(*command, "run.zarr")
    before = positions("run.zarr")
    assert_refused(run(*command, "run.zarr", "--seed", "1"), "--force")
    np.testing.assert_array_equal(positions("run.zarr"), before)
    assert run(*command, "run.zarr", "--seed", "1", "--force").status == 3
    assert not np.array_equal(positions("run.zarr"), before)

    thesis = Path("work/thesis.tex")
    thesis.parent.mkdir()
    thesis.write_text("mine")
    for output in (thesis.parent, thesis):
        assert_refused(run(*command, output, "--force"), "not a gwchrom store")
    assert thesis.read_text() == "mine"


def test_a_traceback_needs_debug(run):
    for words in (["-d", "status", "nothing"], ["status", "nothing", "--debug"]):
        result = run(*words)
        assert result.status == 2 and "Traceback" in result.err


def test_diagnose_prints_the_figures_of_its_json(run, short_run):
    text, data = (run("diagnose", short_run, "-p", "1", *more) for more in ([], ["--json"]))
    assert text.status == data.status == 3
    result = json.loads(data.out)
    assert text.out.startswith(result["verdict"])
    for row in result["strata"]:
        assert re.search(rf"^{row['stratum']} .* no .* {row['rhat_max']:.3f} ", text.out, re.M)
    for row in result["chromosomes"]:
        assert re.search(rf"^{row['chrom']} +no +{row['cis_rhat']:.3f} ", text.out, re.M)
    worst = max(
        (n for n in result["nodes"] if n["depth"] > 1), key=lambda n: (n["rhat"], n["depth"])
    )
    assert re.search(rf"worst domains.*\n{worst['region']} ", text.out)


def test_status(run, short_run):
    result = run("status", short_run)
    assert result.status == 0
    assert str(short_run) in result.out and "4 chains x 30 draws" in result.out


def test_domains_come_out_as_bed_and_go_back_in(run, mcool, short_run):
    bed = run("domains", short_run).out
    assert run("domains", short_run, "-o", "tree.bed").status == 0
    assert Path("tree.bed").read_text() == bed and "\tchr1.2\t2\n" in bed
    assert_refused(run("domains", short_run, "-o", "tree.bed"), "--force")
    assert_refused(run("domains", short_run, "-o", "no/tree.bed"), "no/tree.bed")

    Path("own.bed").write_text("1\t1000000\t2000000\n")
    run("sample", mcool, "-o", "run.zarr", *SHORT, "--weight", "0.5", "--domains", "own.bed")
    assert "chr1\t1000000\t2000000\tchr1.2\t2\n" in run("domains", "run.zarr").out


def test_inspect(run, mcool):
    options = ["--resolution", "0.2Mb", "--region", "chr2"]
    data = json.loads(run("inspect", mcool, *options, "--json").out)
    assert (data["resolutions"], data["resolution"]) == ([100_000, 200_000], 200_000)
    assert data["masked"]["outside region"] == 20 and data["estimate"]["disk_bytes"] > 0
    text = run("inspect", mcool, *options).out
    assert "100kb, 200kb" in text and f"{data['modelled']} of 35 modelled" in text
    assert re.search(r"^chr1 +4,000,000 +20 +0 +20 outside region$", text, re.M)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_prints_a_command_that_works(run, mcool, number):
    store = "./-it's mine.zarr"
    words = ["sample", mcool, "-o", store, *SHORT, "--draws", "100000", "--weight", "0.5"]
    with subprocess.Popen([*GWCHROM, *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "sampling" in line)
            until(lambda: gwchrom.status(store).state == "sampling")
            process.send_signal(number)
            err = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and "Traceback" not in err
    assert err.splitlines()[-2] == "Interrupted."
    command = shlex.split(err.splitlines()[-1].removeprefix("Continue with: "))
    assert command == ["gwchrom", "resume", store, "--nproc", "1"]
    draws = gwchrom.status(store).draws + 30
    assert run(*command[1:], "--draws", draws).status in (0, 3)
    assert positions(store).shape[1] == draws


def test_a_failed_write_exits_1_with_the_resume_command(mcool, tmp_path):
    # A limit on the size of files fails as a full disk does.
    store = tmp_path / "run.zarr"
    assert main(["sample", str(mcool), "-o", str(store), *SHORT, "--weight", "0.5", "-q"]) == 3
    words = ["resume", store, "--draws", "60", "-p", "1", "-q"]
    limited = ["bash", "-c", 'ulimit -f 2; exec "$@"', "bash", *GWCHROM, *words]
    result = subprocess.run(limited, capture_output=True, text=True, timeout=120)
    error, advice = result.stderr.splitlines()
    assert result.returncode == 1 and error.startswith("Error: ") and str(store) in error
    assert advice == f"Continue with: gwchrom resume {store} --draws 60 --nproc 1"


def test_help_loads_nothing_heavy_and_blas_gets_one_thread():
    script = """
import sys
from gwchrom.cli import main
main(["sample", "--help"])
assert not {"numpy", "rich", "yaml", "dask", "zarr"} & set(sys.modules)
import numpy, threadpoolctl
assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} <= {1}
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert result.returncode == 0 and b"--max-sweeps" in result.stdout, result.stderr


def test_version_and_no_arguments(run):
    assert run("-V") == (0, f"gwchrom {version('gwchrom')}\n", "")
    assert run().status == 2 and "Commands:" in run().err


def test_the_manual_names_every_command_and_option():
    manual = (Path(__file__).parents[1] / "docs/cli.md").read_text()
    words = set(re.findall(r"[-\w]+", manual))
    for name, command in {"gwchrom": cli, **cli.commands}.items():
        shown = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
        assert {name, *(word for p in shown for word in p.opts + p.secondary_opts)} <= words


def test_the_package_alone_reaches_its_documented_modules():
    script = "import gwchrom; print(gwchrom.analysis.distance.__name__, dir(gwchrom))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.startswith("distance ") and "'reporting'" in result.stdout, result.stderr


def test_simulate_takes_a_resolution_as_sample_does(run):
    result = run("simulate", "-o", "x.cool", "--chromosomes", "2M", "--resolution", "100kb")
    assert result.status == 0 and "20 bins of 100,000 bp" in result.err
