"""The notebooks, and the commands that the manual shows, run on tiny maps."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import nbformat
import pytest
from nbclient import NotebookClient

import gwchrom
from gwchrom.cli import cli, main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNS = ("run", "control", "treated", "control1", "control2", "treated1", "treated2")
SHORT = ["--draws", "25", "--tune", "5"]
# These need a cluster, minutes or a user's own files, so their options are only parsed.
PARSED_ONLY = re.compile(r"--cluster |--scheduler|--chromosomes human|--preset|shared/")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("gwchrom ")]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, lengths = tmp_path_factory.mktemp("inputs"), {"chr7": 20_000_000, "chr14": 62_000_000}
    gwchrom.simulate(folder / "map.mcool", chromosomes=lengths, resolution=100_000)
    gwchrom.simulate(folder / "map.cool", chromosomes=lengths, resolution=1_000_000)
    gwchrom.sample(folder / "map.cool", folder / "run.zarr", draws=50, tune=5, progress=False)
    (folder / "signal.bedGraph").write_text("chr14\t0\t30000000\t1.5\n")
    write_measurements(folder)
    return folder


def write_measurements(folder):
    starts = range(2_000_000, 20_000_000, 3_000_000)
    loci = {start: f"chr7\t{start}\t{start + 100_000}" for start in starts}
    pairs = [(a, b) for a in starts for b in starts if a < b]
    files = {
        "loci.bed": loci.values(),
        "medians.tsv": (" ".join(str(abs(a - b) ** 0.4) for a in starts) for b in starts),
        "fish.tsv": (f"{loci[a]}\t{loci[b]}\t{(b - a) ** 0.4}" for a, b in pairs),
        "gpseq.bedGraph": (f"{locus}\t{start}" for start, locus in loci.items()),
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))
    gwchrom.export(folder / "run.zarr", folder / "tracing.csv", region="chr7", assembly="hg38")


@pytest.fixture
def workspace(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.zarr"))
    for name in RUNS:
        shutil.copytree(inputs / "run.zarr", tmp_path / f"{name}.zarr")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run(page, workspace):
    for line in commands(page):
        verb, *words = shlex.split(line, comments=True)[1:]
        if PARSED_ONLY.search(line):
            assert cli.commands[verb].make_context(verb, words).params
            continue
        if verb == "sample":
            words += ["--force", *SHORT]
        allowed = (0, 3) if verb in ("sample", "resume", "diagnose") else (0,)
        assert main([verb, *words]) in allowed, line
        if verb == "demo":
            assert "<canvas" in next(Path().glob("*/report.html")).read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "printed", "made"),
    [("api.md", "ess_bulk", "first.cif"), ("report.md", "", "chr14.pdf")],
)
def test_python_examples_run(name, printed, made, workspace, capsys):
    matplotlib.use("agg")
    for code in blocks(ROOT / "docs" / name, "python"):
        exec(code, {})
    assert printed in capsys.readouterr().out and Path(made).exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_store_no_output(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert list(tmp_path.glob("*/run*.zarr"))
