import pickle
import shlex
import shutil
import sys

import cooler
import h5py
import hictkpy
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from contacts.maps import SIZES, WIDTH, bin_table, chrom_ids, dense, off_diagonal, refused, write
from cooler.cli import cli as cooler_cli

from gwchrom.contacts import Span, list_resolutions, read_contacts, summarise_map


def summed(matrix, edges):
    return np.add.reduceat(np.add.reduceat(matrix, edges), edges, axis=1)


def test_pixels_match_coolers_own_matrix(plain):
    contacts = read_contacts(plain)
    matrix = cooler.Cooler(str(plain)).matrix(balance=False)[:]
    np.testing.assert_array_equal(dense(contacts), off_diagonal(matrix))
    np.testing.assert_array_equal(contacts.bins["diagonal"], np.diag(matrix))
    np.testing.assert_array_equal(contacts.bins["coverage"], off_diagonal(matrix).sum(axis=1))
    assert contacts.spans == (Span("chr1", 0, 40), Span("chr2", 40, 70), Span("chr3", 70, 90))
    assert (contacts.resolution, contacts.ignore_diags, contacts.max_separation) == (WIDTH, 1, None)
    assert (contacts.genome_length, contacts.has_trans, contacts.notes) == (90_000, True, ())


def test_a_map_on_disk_in_strips_reads_the_same(plain, request):
    whole = read_contacts(plain)
    request.getfixturevalue("small_strips")
    strips = pickle.loads(pickle.dumps(read_contacts(plain)))
    assert len(list(strips.pixels())) > 3
    np.testing.assert_array_equal(dense(strips), dense(whole))
    np.testing.assert_allclose(strips.bins["bias"], whole.bins["bias"], rtol=1e-5)
    assert strips.checksum == whole.checksum


@pytest.mark.parametrize("groups", [("resolutions/1000", "resolutions/2000"), ("1", "0")])
def test_multi_resolution_layouts_under_any_suffix(path, plain, counts, groups):
    write(f"{path}::{groups[0]}", counts)
    cooler.coarsen_cooler(str(plain), f"{path}::{groups[1]}", 2, 10**6, mode="a")
    assert list_resolutions(path) == [1000, 2000]
    refused("--resolution: 1000, 2000", path)
    refused("no resolution that divides 1500.*1000, 2000", path, resolution=1500)
    refused(f"no map at ::/nothing.*::/{groups[0]}", f"{path}::/nothing")
    assert read_contacts(path, resolution=4000).uri.endswith(groups[1])
    expected = dense(read_contacts(plain, resolution=2000))
    for uri in (f"{path}::{groups[1]}", f"{path}::/{groups[1]}"):
        np.testing.assert_array_equal(dense(read_contacts(uri)), expected)
    summary = summarise_map(path)
    assert (summary.resolutions, summary.resolution) == ([1000, 2000], 1000)


def test_one_cell_of_a_scool(path, plain, counts):
    pixels = cooler.Cooler(str(plain)).pixels()[:]
    cooler.create_scool(str(path), bin_table(), {"a": pixels[::2], "b": pixels})
    refused("holds 2 maps.*/cells/a, /cells/b", path)
    np.testing.assert_array_equal(dense(read_contacts(f"{path}::cells/b")), off_diagonal(counts))


def test_no_attributes_in_a_read_only_folder(path, plain):
    shutil.copy(plain, path)
    with h5py.File(path, "r+") as file:
        file.attrs.clear()
    path.chmod(0o444)
    path.parent.chmod(0o555)
    contacts = read_contacts(path)
    assert (contacts.resolution, contacts.checksum) == (WIDTH, read_contacts(plain).checksum)


@pytest.mark.usefixtures("small_strips")
@pytest.mark.parametrize("region", [(), ("chr1:10k-30k", "chr3")])
@pytest.mark.parametrize("kind", ["mirrored", "split", "lower"])
def test_square_storage_gives_the_same_contacts(path, plain, counts, kind, region):
    lower = np.random.default_rng(1).binomial(np.tril(counts, -1), 0.5)
    stored = {
        "mirrored": counts,
        "split": np.triu(counts) - lower.T + lower,
        "lower": np.tril(counts),
    }
    square = read_contacts(write(path, stored[kind], square=True), region=region)
    upper = read_contacts(plain, region=region)
    np.testing.assert_array_equal(dense(square), dense(upper))
    assert square.checksum == upper.checksum


@pytest.mark.parametrize("seed", range(4))
def test_renaming_and_reordering_chromosomes_changes_nothing(path, plain, counts, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(3)
    styles = [["1", "2", "3"], ["chrI", "chrII", "chrIII"], ["NC_001133.9", "NC_001134.8", "CP1.1"]]
    names, sizes = rng.permutation(styles[seed % 3]), np.array(list(SIZES.values()))
    rows = np.concatenate([np.flatnonzero(chrom_ids() == chrom) for chrom in order])
    write(path, counts[np.ix_(rows, rows)], dict(zip(names, sizes[order], strict=True)))
    moved, original = read_contacts(path), read_contacts(plain)
    np.testing.assert_array_equal(dense(moved), dense(original)[np.ix_(rows, rows)])
    np.testing.assert_allclose(moved.bins["bias"], original.bins["bias"][rows], rtol=1e-4)


@pytest.mark.usefixtures("small_strips")
def test_coarsening_stops_at_chromosome_ends(plain, counts):
    contacts = read_contacts(plain, resolution=3000)
    edges = np.r_[0:40:3, 40:70:3, 70:90:3]
    np.testing.assert_array_equal(dense(contacts), off_diagonal(summed(counts, edges)))
    assert contacts.bins.loc[13, ["start", "end"]].tolist() == [39_000, 40_000]
    refused("not a multiple.*2000 or 3000", plain, resolution=2500)
    refused("--resolution is 0", plain, resolution=0)


def test_totals_above_32_bits(path, counts):
    large = (counts * 5_000_000 + 1).astype(np.int32)
    contacts = read_contacts(write(path, large), resolution=5000)
    assert contacts.depth == np.triu(large).sum(dtype=np.int64) > 2**32
    expected = off_diagonal(summed(large.astype(float), np.r_[0:90:5]))
    assert expected.max() > 2**31
    np.testing.assert_allclose(dense(contacts), expected, rtol=1e-6)


def test_variable_width_bins(path, counts):
    bins = bin_table()
    bins.loc[bins.index % 2 == 0, "end"] -= 300
    bins.loc[bins.index % 2 == 1, "start"] -= 300
    contacts = read_contacts(write(path, counts, bins=bins))
    assert (contacts.resolution, contacts.max_separation) == (None, None)
    assert contacts.bins["end"].tolist() == bins["end"].tolist()
    np.testing.assert_array_equal(dense(contacts), off_diagonal(counts))
    coarse = dense(read_contacts(path, resolution=2000))
    np.testing.assert_array_equal(coarse, off_diagonal(summed(counts, np.r_[0:90:2])))


@pytest.fixture(scope="module")
def hic(tmp_path_factory, plain):
    path = tmp_path_factory.mktemp("hic") / "map.hic"
    lengths = {name: size * WIDTH for name, size in SIZES.items()}
    writer = hictkpy.hic.FileWriter(str(path), lengths, [WIDTH, 2 * WIDTH], chunk_size=10_000)
    writer.add_pixels_from_dict(cooler.Cooler(str(plain)).pixels()[:].to_dict("list"))
    writer.finalize()
    return path


@pytest.mark.usefixtures("small_strips")
@pytest.mark.parametrize(
    "options",
    [{"resolution": 1000}, {"resolution": 4000}, {"resolution": 1000, "region": ["2:5k-25k", "3"]}],
)
def test_hic_equals_the_cooler_of_the_same_counts(hic, plain, options):
    ours, theirs = read_contacts(hic, **options), read_contacts(plain, **options)
    np.testing.assert_array_equal(dense(ours), dense(theirs))


def test_hic_refusals(hic, path, monkeypatch):
    refused("--resolution: 1000, 2000", hic)
    refused("no weight column 'KR'", hic, resolution=1000, clr_weight_name="KR")
    path.write_bytes(hic.read_bytes()[:2000])
    refused("truncated or damaged .hic", path, resolution=1000)
    monkeypatch.setitem(sys.modules, "hictkpy", None)
    refused(r"pip install 'gwchrom\[hic\]'", hic)


@pytest.mark.parametrize(("layout", "scale"), [("hicpro", 1), ("hicpro", 0.37), ("bg2", 1)])
def test_the_command_in_the_error_converts_a_text_matrix(
    tmp_path, monkeypatch, plain, counts, layout, scale
):
    monkeypatch.chdir(tmp_path)
    pixels = cooler.Cooler(str(plain)).pixels(join=layout == "bg2")[:]
    pixels["count"] *= scale
    if layout == "hicpro":
        pixels[["bin1_id", "bin2_id"]] += 1
    plain_text = {"sep": "\t", "header": False}
    pixels.to_csv("my map.matrix", index=False, **plain_text)
    bin_table().assign(number=np.arange(90) + 1).to_csv("BINS.bed", index=False, **plain_text)
    (pd.Series(SIZES) * WIDTH).to_csv("CHROM.sizes", **plain_text)
    command = refused("text matrix", "my map.matrix").split(": cooler ")[1]
    result = CliRunner().invoke(cooler_cli, shlex.split(command.replace("BINSIZE", str(WIDTH))))
    assert result.exit_code == 0
    contacts = read_contacts("map.cool")
    expected = off_diagonal(counts) * scale
    np.testing.assert_allclose(dense(contacts) * contacts.count_unit, expected, rtol=1e-6)
