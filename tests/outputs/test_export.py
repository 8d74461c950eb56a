"""Each export is read back by a program other than its writer."""

import cooler
import h5py
import numpy as np
import pandas as pd
import pytest
from Bio.PDB import MMCIFParser, PDBParser
from Bio.PDB.MMCIF2Dict import MMCIF2Dict
from scipy.spatial.distance import pdist

from gwchrom import InputError, analysis, export
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.analysis.files import from_text
from gwchrom.analysis.strands import bonds, strands
from gwchrom.cli import main
from gwchrom.store import open_store

DRAWS = [(0, 3), (2, 40)]
AXES = list("xyz")


def assert_shapes(models, run, draws=DRAWS, unit=1):
    stored = open_store(run).read_positions()
    for xyz, draw in zip(models, draws, strict=True):
        expected = pdist(stored[draw])
        np.testing.assert_allclose(pdist(xyz) * unit, expected, atol=1e-5 * expected.max() + 0.02)


def table(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize(("bond", "unit"), [(30, 1), (3000, 100)])
@pytest.mark.parametrize(
    ("suffix", "parser", "chains"),
    [("cif", MMCIFParser, ["chr1", "chr2"]), ("pdb", PDBParser, "AB")],
)
def test_biopython_reads_models(make_run, tmp_path, suffix, parser, chains, bond, unit):
    run = make_run(tmp_path / "run.zarr", bond=bond)
    path, beads = export(run, tmp_path / f"x.{suffix}", draws=DRAWS)
    models = list(parser().get_structure("x", path))
    assert {chain.id: len(chain) for chain in models[1]} == dict(zip(chains, (39, 30), strict=True))
    assert f"1 angstrom stands for {unit} nm" in " ".join(
        path.read_text().replace("REMARK 999", "").split()
    )
    assert_shapes([[atom.coord for atom in model.get_atoms()] for model in models], run, unit=unit)
    rmsf = analysis.superpose(run)["rmsf"]
    np.testing.assert_allclose([a.bfactor for a in models[0].get_atoms()], rmsf / unit, atol=0.006)
    assert table(beads).loc[5, "chain":"end"].tolist() == [chains[0], 6, "chr1", 6000, 7000]


def test_bonds_close_rings_and_never_join_chromosomes(make_run, tmp_path):
    run = make_run(tmp_path / "run.zarr", rings=["chr2"])
    expected = [(i, i + 1) for i in range(1, 69) if i != 39] + [(69, 40)]
    lines = export(run, tmp_path / "x.pdb")[0].read_text().splitlines()
    assert [(int(s[6:11]), int(s[11:])) for s in lines if s.startswith("CONECT")] == expected
    cif = MMCIF2Dict(export(run, tmp_path / "x.cif")[0])
    columns = [cif[f"_struct_conn.ptnr{k}_auth_{n}_id"] for k in "12" for n in ("asym", "seq")]
    assert len(columns[0]) == 68
    assert [column[-1] for column in columns] == ["chr2", "30", "chr2", "1"]
    part = export(run, tmp_path / "part.pdb", region="chr2:0-10000")[0]
    assert part.read_text().count("CONECT") == 9


def test_each_copy_is_its_own_polymer(make_run, tmp_path):
    run = make_run(tmp_path / "run.zarr", (20, 30), copies=(2, 1))
    found, names = strands(Ensemble(run), np.arange(68)), ["chr1_copy0", "chr1_copy1", "chr2_copy0"]
    assert set(range(68)) - set(bonds(found)[:, 0]) == {18, 37, 67}
    atoms = pd.read_csv(export(run, tmp_path / "x.cif")[1], sep="\t")
    points = pd.read_csv(export(run, tmp_path / "x.3dg")[0], sep="\t", header=None)
    assert atoms["chain"].unique().tolist() == points[0].unique().tolist() == names
    table = pd.read_csv(export(run, tmp_path / "x.tsv", region="chr1:0-3000")[0], sep="\t")
    assert table.query("model == 1")["copy"].tolist() == [0, 0, 0, 1, 1, 1]


def test_every_format_keeps_shapes_and_hostile_names(hostile, tmp_path):
    names = open_store(hostile).read_table("posterior")["chrom"].tolist()

    def write(suffix, draws=DRAWS):
        return export(hostile, tmp_path / f"=1+1.{suffix}", draws=draws, assembly="hg38")

    def assert_text(column):
        assert not column.str.startswith("=").any()
        assert column.map(from_text).tolist() == names * (len(column) // len(names))

    tidy = table(write("tsv")[0])
    assert_shapes([rows[AXES] for _, rows in tidy.groupby("model")], hostile)
    assert_text(tidy["chrom"])
    dg = pd.read_csv(write("3dg", DRAWS[:1])[0], sep="\t", names=["chrom", "start", *AXES])
    assert_shapes([dg[AXES]], hostile, DRAWS[:1])
    assert_text(dg["chrom"])
    spots = pd.read_csv(write("csv")[0], comment="#", header=None)
    assert_shapes([rows[[2, 3, 4]] for _, rows in spots.groupby(8)], hostile, unit=1000)
    assert_text(spots[5])
    assert spots[0].is_unique and spots[1].nunique() == 6
    atoms = [
        line.split()[1:] for line in write("xyz")[0].read_text().splitlines() if line[0] == "C"
    ]
    assert_shapes(np.array(atoms, float).reshape(2, -1, 3), hostile)
    with h5py.File(write("sw")[0]) as file:
        groups = {g.attrs["name"]: g for key, g in file.items() if key != "Header"}
        groups = [groups[name] for name in dict.fromkeys(names)]
        assert [r[0].decode() for g in groups for r in g["genomic_position/regions"]] == names
        traces = [np.concatenate([g[f"spatial_position/t_{k}"] for g in groups]) for k in (0, 1)]
    assert_shapes(traces, hostile)
    for suffix in ("pdb", "cif"):
        path, beads = write(suffix)
        assert_text(table(beads)["chrom"])
    assert [c.id for c in MMCIFParser().get_structure("x", path)[0]] == list(dict.fromkeys(names))
    contacts = cooler.Cooler(str(write("cool", ())[0]))
    assert contacts.chromnames == list(dict.fromkeys(names))
    assert contacts.matrix(balance=False)[:].max() == 200


def test_choice_of_structures(make_run, tmp_path):
    run, path = make_run(tmp_path / "run.zarr"), tmp_path / "x.tsv"

    def chosen(*words):
        assert main(["export", str(run), "-o", str(path), "-f", *words]) == 0
        return table(path).drop_duplicates("model")

    assert len(chosen("--structures", "5").drop_duplicates(["chain", "draw"])) == 5
    assert chosen("--draw", "1:7")[["chain", "draw"]].to_numpy().tolist() == [[1, 7]]
    best, found = chosen("--clusters", "3"), analysis.cluster_structures(run, clusters=3)
    assert best["draw"].tolist() == found["best_draw"].values.tolist()
    assert best["weight"].sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("x.pdb", {}, "at most 62 chains.*mmCIF"),
        ("x.mol", {}, "names no format"),
        ("x.sw", {}, "--assembly"),
        ("x.3dg", {"structures": 2}, "one structure"),
        ("x.cif", {"draws": [(0, 50)]}, "no draw 50"),
        ("x.cif", {"draws": DRAWS, "structures": 2}, "only one of"),
        ("x.cool", {"region": "chr1"}, "whole run"),
    ],
)
def test_a_refusal_leaves_no_file(make_run, tmp_path, name, options, message):
    run = make_run(tmp_path / "run.zarr", sizes=[8] * 63)
    with pytest.raises(InputError, match=message):
        export(run, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == [run]


def test_the_bead_table_is_not_replaced_without_force(hostile, tmp_path):
    (tmp_path / "x.cif.beads.tsv").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        export(hostile, tmp_path / "x.cif")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_export_gives_each_caveat_once(make_run, tmp_path, caplog):
    export(make_run(tmp_path / "run.zarr"), tmp_path / "x.tsv", representatives=True)
    assert caplog.text.count("not been shown to mix") == 1
