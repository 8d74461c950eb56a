"""A store from an earlier release opens whole. tests/data/README.md says how it was made."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwchrom
from gwchrom import analysis

# Per chain, the log density of the next draw, as the code that wrote the store gives it.
NEXT_LP = [-1067.181, -1075.012, -1063.769, -1066.745]


def test_format_1_is_read_and_goes_on_under_its_own_density(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "data" / "format1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    old = gwchrom.open_ensemble("run.zarr").load()
    position = old["posterior/position"].to_numpy()
    assert position.shape == (4, 25, 40, 3) and gwchrom.status("run.zarr").state == "finished"

    strata = gwchrom.diagnose("run.zarr").strata
    assert strata["rhat_max"].tolist() == pytest.approx(old["diagnostics/strata/rhat_max"].values)

    radius = analysis.radial_position("run.zarr")["mean"]
    assert radius.values == pytest.approx(np.linalg.norm(position, axis=3).mean((0, 1)), rel=1e-5)

    gwchrom.export("run.zarr", "one.tsv", draws=[(2, 7)])
    exported = pd.read_csv("one.tsv", sep="\t", comment="#")[["x", "y", "z"]].to_numpy()
    assert exported == pytest.approx(position[2, 7] - position[2, 7].mean(axis=0), abs=0.1)

    page = gwchrom.report("run.zarr", "run.html", nproc=1).read_text("utf-8")
    assert "Beyond separation" in page and "did NOT meet" in page

    new = gwchrom.resume("run.zarr", draws=50, nproc=1, progress=False).open()
    assert new["posterior/position"].shape[1] == 50
    assert np.array_equal(new["posterior/position"][:, :25], position)
    assert new["sample_stats/lp"][:, 25].sum("chromosome").values == pytest.approx(
        NEXT_LP, abs=0.01
    )
    weights = old.attrs["plan"]["weights"]
    assert "softness" not in weights and new.attrs["plan"]["weights"] == weights | {"softness": 0}
