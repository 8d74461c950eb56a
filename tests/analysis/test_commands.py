"""The analysis commands, and the files that they read and write."""

import gzip
import io
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import stored_runs
from known_shapes import rod, walks

from gwchrom.analysis import read_bedpe
from gwchrom.cli import cli, main
from gwchrom.errors import InputError
from gwchrom.simulation import read_truth


@pytest.fixture
def table(capsys):
    def call(*words, header=0):
        assert main([str(word) for word in words]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t", header=header)

    return call


@pytest.mark.parametrize(
    "words, first, rows",
    [
        ("distance chr1:0-2k chr2", "chrom1", 1),
        ("distance-map --resolution 5kb", "chrom1", 6),
        ("clusters --clusters 3", "cluster", 3),
        ("clusters --members --structures 8", "structure", 8),
        ("superpose --no-mirror --region chr2", "chrom", 10),
        ("reliable -k 4", "chrom", 4),
        ("density --measure looping", "chrom", 20),
        ("scaling", "separation", 9),
        ("curve-clusters --clusters 2", "cluster", 2),
        ("regions chr1 chr2:0-5k", "separation", 4),
        ("scores", "part", 3),
        ("radial", "chrom", 20),
        ("gyration", "region", 2),
        ("neighbours", "chrom1", 2),
    ],
)
def test_each_command_writes_its_table(store, table, words, first, rows):
    name, *rest = words.split()
    found = table("analyse", name, store(walks(20, draws=25), sizes=(10, 10)), *rest)
    assert (found.columns[0], len(found)) == (first, rows)


def test_bedgraph_and_outputs_that_exist(store, table, tmp_path, capsys):
    run, path = store(rod(3)), tmp_path / "radial.bedGraph"
    command = ["analyse", "radial", run, "--bedgraph", "-o", str(path)]
    path.write_text("mine")
    assert main(command) == 2 and "--force" in capsys.readouterr().err
    assert main([*command, "-f", "--region", "chr7"]) == 2 and path.read_text() == "mine"
    assert main([*command, "-f"]) == 0
    assert path.read_text() == "chr1\t0\t1000\t0\nchr1\t1000\t2000\t10\nchr1\t2000\t3000\t20\n"


def test_compare_writes_loci_and_members(store, table, tmp_path):
    runs = [store(walks(50, draws=25, seed=seed), f"{seed}.zarr") for seed in range(3)]
    members = tmp_path / "members.tsv"
    loci = table("compare", "-a", runs[0], "-a", runs[1], "-b", runs[2], "--members", members)
    assert len(loci) == 50 and {"log2_ratio", "lower", "upper", "q"} <= set(loci)
    assert set(pd.read_csv(members, sep="\t")["run"]) == set(runs)
    assert table("compare", *runs[:2], "--bedgraph", header=None).shape == (50, 4)
    assert main(["compare", *runs]) == 2


def test_a_name_like_a_formula_stays_text_and_reads_back(store, table, tmp_path, monkeypatch):
    contacts, tree = stored_runs.genome((3,))
    spans = (replace(contacts.spans[0], name="=1+1"),)
    named = replace(contacts, bins=contacts.bins.assign(chrom="=1+1"), spans=spans)
    monkeypatch.setattr(stored_runs, "genome", lambda **_: (named, tree))
    run, path = store(rod(3)), tmp_path / "pairs.tsv"
    assert main(["analyse", "distance-map", run, "-o", str(path)]) == 0
    assert "\n'=1+1\t0\t1000\t'=1+1\t" in path.read_text()
    again = table("analyse", "distance", run, "--bedpe", path)
    assert again["mean"].tolist() == [10, 20, 10] and set(again["chrom1"]) == {"'=1+1"}
    assert table("analyse", "gyration", run, "--region", "'=1+1")["region"][0] == "'=1+1"


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t1000\t2000\tchr2\t100000\t200000\ta b\t.\t+\t-\n",
        "\ufeffLoops\r\n\r\nchr1;x1;x2;c2;y1;y2\r\nchr1;1000;2000;chr2;100000;200000;a b\r\n;;\r\n",
        '#c\ntrack name=x\n"chr1",1000.0,"2,000","chr2",1e+05,2e+05,"a b"',
        'chr1  1000 2000   chr2 100000 200000 "a b"\r',
    ],
)
def test_bedpe_as_people_save_it(tmp_path, text):
    (tmp_path / "x.bedpe.gz").write_bytes(gzip.compress(text.encode()))
    rows = read_bedpe(tmp_path / "x.bedpe.gz").values.tolist()
    assert rows == [["chr1", 1000, 2000, "chr2", 100_000, 200_000, "a b"]]


@pytest.mark.parametrize("line", ["1\t0\t5", "1\t9\t5\t1\t0\t5", "1\t1.2E+07\t1.3E+07\t1\t0\t5"])
def test_a_faulty_bedpe_line_is_named(tmp_path, line):
    (tmp_path / "x.bedpe").write_text(f"# pairs\n{line}\n1\t0\t5\t1\t0\t5\n")
    with pytest.raises(InputError, match="line 2"):
        read_bedpe(tmp_path / "x.bedpe")


def test_the_manual_names_every_analysis_and_option():
    words = set(re.findall(r"[-\w]+", (Path(__file__).parents[2] / "docs/cli.md").read_text()))
    for name, command in cli.commands["analyse"].commands.items():
        options = [p for p in command.params if p.param_type_name == "option"]
        assert {name, *(word for p in options for word in p.opts + p.secondary_opts)} <= words


def test_an_output_may_be_in_the_home_folder_and_gzipped(store, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["analyse", "radial", store(rod(9)), "-o", "~/radial.tsv.gz"]) == 0
    assert len(pd.read_csv(tmp_path / "radial.tsv.gz", sep="\t")) == 9
    assert main(["simulate", "-o", "~/map.cool", "--chromosomes", "1M", "--contacts", "100"]) == 0
    assert (tmp_path / "map.cool").exists() and len(read_truth("~/map.cool").bins)


def test_force_never_replaces_the_map_of_the_run(store, tmp_path):
    (source := tmp_path / "map.cool").write_text("counts")
    run = store(rod(9), attributes={"input": f"{source}::/resolutions/1000"})
    assert main(["analyse", "coadd", run, "--no-fit", "-o", str(source), "--force"]) == 2
    assert source.read_text() == "counts"
