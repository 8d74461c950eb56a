import gzip
import shutil

import h5py
import numpy as np
import pytest
from contacts.maps import refused, separation, write


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (bytes(range(256)), "neither a cooler .* nor a .hic"),
        (b"0.5 0.1 0.2 0.1\n" * 4, "cooler load -f coo"),
        (gzip.compress(b"1 1 5\n", mtime=0), "gzip-compressed"),
        (b"## pairs format v1.0\n", "cooler cload pairs"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=["empty", "binary", "dense", "gzip", "pairs", "lfs"],
)
def test_files_that_are_not_maps(path, content, message):
    path.write_bytes(content)
    refused(message, path)


def test_paths_that_are_not_files(path):
    refused("does not exist", path)
    refused("Is a directory", path.parent)


def test_truncated_cooler(path, plain):
    path.write_bytes(plain.read_bytes()[:20_000])
    refused("is truncated", path)


def test_hdf5_that_is_not_a_cooler(path):
    with h5py.File(path, "w") as file:
        file["matrix/data"] = [1, 2]
    refused("holds no cooler", path)


def test_corrupt_metadata(path, plain):
    path.write_bytes(plain.read_bytes().replace(b"SNOD", b"????"))
    refused("is damaged", path)


def test_corrupt_chunk(path, plain):
    with h5py.File(plain) as file:
        at = file["pixels/count"].id.get_chunk_info(0).byte_offset
    content = bytearray(plain.read_bytes())
    content[at : at + 50] = bytes(50)
    path.write_bytes(content)
    refused("/pixels/count cannot be read", path)


@pytest.mark.parametrize(
    ("table", "at", "value", "message"),
    [
        ("pixels/bin2_id", 5, 90, "outside its bins"),
        ("pixels/bin2_id", -1, 0, "below the diagonal"),
        ("pixels/bin1_id", 0, 7, "not sorted"),
        ("indexes/bin1_offset", -1, 10**6, "index does not fit"),
        ("indexes/chrom_offset", -1, 91, "do not fit its chromosomes"),
        ("pixels/count", None, None, "incomplete cooler: no pixels/count"),
    ],
)
def test_inconsistent_tables(path, plain, table, at, value, message):
    shutil.copy(plain, path)
    with h5py.File(path, "r+") as file:
        if at is None:
            del file[table]
        else:
            file[table][at] = value
    refused(message, path)


@pytest.mark.parametrize(
    ("value", "message"), [(-2, "negative"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_impossible_counts_are_located(path, counts, value, message):
    matrix = counts.astype(float)
    matrix[3, 45] = value
    refused(f"has {message} counts .*chr1:3000 x chr2:5000", write(path, matrix))


def test_all_zero_map(path, plain, counts):
    refused("every count .* is zero", write(path, 0 * counts))
    shutil.copy(plain, path)
    with h5py.File(path, "r+") as file:
        file["pixels/count"][:] = 0
    refused("every count .* is zero", path)


def test_nothing_left_to_model(path, plain, counts):
    refused("only between chromosomes", write(path, counts * (separation() < 0)))
    refused("no contacts between different bins", write(path, counts * (separation() == 0)))
    refused("nothing is left", plain, resolution=20_000)
    refused("nothing is left", plain, region=["chr1"], ignore_diags=40)
    refused("--ignore-diags", plain, ignore_diags=40)


def test_observed_over_expected(path):
    flat = np.random.default_rng(0).lognormal(0, 0.2, (90, 90))
    refused("observed-over-expected", write(path, flat))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("selection.MAX_BEADS", 89, "90 beads, and the limit is 89"),
        ("selection.MAX_CHROMOSOMES", 2, "3 chromosomes, and the limit is 2"),
        ("source.MAX_FILE_BINS", 89, "90 bins, and the limit for a stored map is 89"),
    ],
)
def test_limits_are_checked_before_any_pixel_is_read(plain, monkeypatch, limit, value, message):
    monkeypatch.setattr(f"gwchrom.contacts.{limit}", value)
    monkeypatch.delattr("gwchrom.contacts.survey.scan")
    refused(message, plain)
