import inspect
import json
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pytest
import yaml

from gwchrom.config import READING, Settings, load_settings
from gwchrom.contacts import read_contacts
from gwchrom.errors import InputError

CONFIGS = Path(__file__).parents[1] / "configs"


def from_file(tmp_path, text, **overrides):
    path = tmp_path / "run.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path, **overrides)


@pytest.mark.parametrize(
    "value", [100000, 1e5, np.int64(100000), "100kb", "100 Kb", "100k", "0.1Mb", "100,000", "1e5"]
)
def test_spellings_of_a_resolution(value):
    resolution = load_settings(resolution=value).resolution
    assert (resolution, type(resolution)) == (100_000, int)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("region", "chr1:1,000-2,500kb", ("chr1:1,000-2,500kb",)),
        ("region", "1,2, chrX:1,000,000-2M", ("1", "2", "chrX:1,000,000-2M")),
        ("region", [1, "X"], ("1", "X")),
        ("circular", True, ("all",)),
        ("circular", "false", ()),
        ("circular", 1, ("1",)),
        ("copies", "chrX=1, 21 = 3,", ("chrX=1", "21=3")),
        ("copies", ["chrX=1", "chrX=1,2=4"], ("chrX=1", "2=4")),
        ("copies", {"chrX": np.int64(1), 21: 3.0}, ("chrX=1", "21=3")),
        ("weight", "AUTO", "auto"),
        ("weight", "1", 1.0),
        ("decompose", False, False),
        ("seed", str(2**63 - 1), 2**63 - 1),
    ],
)
def test_values(name, value, expected):
    assert getattr(load_settings(**{name: value}), name) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("resolution", value) for value in (0, "1,5Mb", "0.5bp", "ten", "1e999", [100])),
        *(("chains", value) for value in (0, 2.5, True, 10**6)),
        *(("weight", value) for value in (0, 1.01, "nan", "best")),
        ("density", "0,012"),
        *(("copies", value) for value in (2, "", "X", "X=0", "X=9", "X=1.5", "X=1,X=2", "=1")),
        ("ploidy", 3),
        ("alpha", -3),
        ("nuclear_radius", 5),
        ("seed", -1),
        ("region", ""),
        ("region", [("chr1", 0, 10)]),
        ("decompose", "maybe"),
        ("view", ["a.bed"]),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(InputError) as error:
        load_settings(**{name: value})
    assert str(error.value).startswith(f"{name} cannot be {value!r}. Give")


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match=r"'chain'.*Did you mean 'chains'"):
        load_settings(chain=4)
    with pytest.raises(InputError, match="Did you mean 'default'"):
        load_settings(preset="defualt")


def test_keywords_override_the_file_unless_they_are_none(tmp_path):
    settings = from_file(tmp_path, "chains: 6\nseed: 5\nmax-sweeps: 010\n", chains=None, seed=0)
    assert settings == Settings(chains=6, seed=0, max_sweeps=10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows(tmp_path, encoding):
    text = "# 5 µm\r\n\r\nresolution: 1Mb\r\nregion:\r\n  - 1:10-20\r\n  - X\r\n".encode(encoding)
    assert from_file(tmp_path, text) == Settings(resolution=10**6, region=("1:10-20", "X"))


def test_paths_are_relative_to_the_file_or_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    settings = from_file(tmp_path, "view: arms.bed", domains=Path("tads.bed"))
    assert settings.view == str(tmp_path / "arms.bed")
    assert settings.domains == str(tmp_path.parent / "tads.bed")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nresolutoin: 1Mb", "line 2: .*Did you mean 'resolution'"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("\nchains: four", "line 2: chains cannot be 'four'"),
        ("region:\n  chrom: 1", "line 1: region holds a nested block"),
        ("seed: 1\nchains: [4", "line 2: .*Write YAML"),
        ("chains = 4", "holds no settings"),
        (b"# \xb5m\nseed: 1", "not UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"run\.yaml.*{message}") as error:
        from_file(tmp_path, text)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "text", ["{Y: 1, 21: 3}", "[Y=1, 21=3]", "Y=1,21=3", "\n  - Y: 1\n  - 21: 3"]
)
def test_copy_numbers_in_a_file(tmp_path, text):
    assert from_file(tmp_path, f"copies: {text}").copies == ("Y=1", "21=3")
    with pytest.raises(InputError, match="Give Y one number"):
        from_file(tmp_path, f"copies: {text.replace('21', 'Y')}")
    with pytest.raises(InputError, match="copies has no meaning for the preset mcmc5c"):
        from_file(tmp_path, f"copies: {text}", preset="mcmc5c")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.yaml: No such file"):
        load_settings(tmp_path / "nothing.yaml")


def test_json_round_trip():
    settings = load_settings(
        region=["chr1:1,000-9,000", "2"],
        view=Path("v.bed"),
        circular=True,
        weight=1e-5,
        tune=0,
        copies={"X": 2},
    )
    assert Settings(**json.loads(json.dumps(asdict(settings)))) == settings


def test_reading_settings_are_the_keywords_of_read_contacts():
    assert {"uri", *READING} == set(inspect.signature(read_contacts).parameters)


def test_the_file_of_defaults_is_complete_and_current():
    path = CONFIGS / "defaults.yaml"
    assert set(yaml.safe_load(path.read_text())) == {setting.name for setting in fields(Settings)}
    assert load_settings(path) == Settings()


@pytest.mark.parametrize("name", ["bacterium", "chromosome", "yeast"])
def test_examples_set_what_they_say(name):
    path = CONFIGS / f"{name}.yaml"
    changed = dict(asdict(load_settings(path)).items() - asdict(Settings()).items())
    assert set(changed) == set(yaml.safe_load(path.read_text()))
