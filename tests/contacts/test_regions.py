import gzip

import numpy as np
import pytest
from contacts.maps import dense, draw, notes, off_diagonal, rates, refused, write

from gwchrom.contacts import Span, find_chromosome, parse_region, read_bed, read_contacts
from gwchrom.contacts.selection import minor_chromosomes, reasons
from gwchrom.contacts.source import Grid
from gwchrom.errors import InputError

YEAST = ["chrI", "chrIV", "chrIX", "chrX", "chrMito"]


@pytest.mark.parametrize(
    ("typed", "names", "meant"),
    [
        ("14", ["chr1", "chr14"], "chr14"),
        ("Chr14", ["1", "14"], "14"),
        ("chr1", ["chr01", "chr10"], "chr01"),
        ("chr4", YEAST, "chrIV"),
        ("10", YEAST, "chrX"),
        ("MT", YEAST, "chrMito"),
        ("chrX", ["chr9", "chr10"], None),
        ("2", ["I", "II", "X"], "II"),
        ("10", ["I", "II", "X"], None),
        ("chr10", ["chr1", "chrX"], None),
        ("NC_000913", ["NC_000913.3"], "NC_000913.3"),
    ],
)
def test_chromosome_names(typed, names, meant):
    if meant:
        assert find_chromosome(typed, names) == meant
    else:
        with pytest.raises(InputError, match=", ".join(names)):
            find_chromosome(typed, names)


@pytest.mark.parametrize(
    "text", ["chr14:18M-107M", "14:18,000,000-107,000,000", "chr14:18000kb - 0.107Gb", "chr14:18m-"]
)
def test_ucsc_strings(text):
    assert parse_region(text, {"chr14": 107_000_000}) == ("chr14", 18_000_000, 107_000_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr9", "no chromosome 'chr9'.*chr1, chr2, chr3"),
        ("chr1:5k", "not a region"),
        ("chr1:9k-5k", "does not end after"),
        ("chr1:50k-60k", "past the end of chr1 .40,000 bp"),
    ],
)
def test_bad_regions(plain, text, message):
    refused(message, plain, region=[text])


def test_regions_and_views_choose_the_bins_they_overlap(plain, counts, tmp_path):
    contacts = read_contacts(plain, region=["3", "chr1:10.5k-20,001"])
    assert contacts.spans == (Span("chr1", 10, 21), Span("chr3", 70, 90))
    inside = (contacts.bins["mask"] != "outside region").to_numpy()
    np.testing.assert_array_equal(dense(contacts), off_diagonal(counts) * np.outer(inside, inside))
    assert contacts.genome_length == 90_000
    view = tmp_path / "view.bed"
    view.write_text("1\t10500\t20001\tp\n3\t0\t99999\tq\n")
    assert read_contacts(plain, view=view).bins.equals(contacts.bins)
    view.write_text("1\t10500\t20001\n7\t0\t100\n")
    refused("line 2: There is no chromosome '7'", plain, view=view)


def test_two_regions_on_one_chromosome_share_a_span(plain):
    contacts = read_contacts(plain, region=["chr1:0-10k", "chr1:30k-40k"])
    assert contacts.spans == (Span("chr1", 0, 40),)
    assert set(contacts.bins["mask"][10:30]) == {"outside region"}
    assert "between its regions are masked" in notes(contacts)


def test_only_whole_chromosomes_are_rings(plain):
    assert [s.circular for s in read_contacts(plain, circular=["2"]).spans] == [False, True, False]
    refused("not a ring", plain, region=["chr1:0-20k"], circular=True)


def test_organelles_and_scaffolds_are_listed_and_can_be_brought_back(path):
    sizes = {"chrM": 6, "chr1": 50, "chr1_KI270706v1_random": 6}
    write(path, draw(rates(sizes)), sizes)
    contacts = read_contacts(path)
    assert (contacts.spans, contacts.genome_length) == ((Span("chr1", 6, 56),), 50_000)
    assert contacts.bins["mask"][[0, 61]].tolist() == ["organelle", "scaffold"]
    assert "chrM" in notes(contacts) and "_random" in notes(contacts)
    assert [span.name for span in read_contacts(path, keep=["MT"]).spans] == ["chrM", "chr1"]
    assert [span.name for span in read_contacts(path, region=["chrM"]).spans] == ["chrM"]
    assert len(read_contacts(path, keep=["all"]).spans) == 3


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        ({"chr1": 200_000, "chr33": 500, "scaffold_9": 500}, ["", "", "scaffold"]),
        ({"ChrC": 558, "ChrL": 1455, "ChrM": 1402, "mito_genome": 20}, ["", "", "", "organelle"]),
        ({"NW_0000001.1": 900, "NW_0000002.1": 800, "NW_0000003.1": 2}, ["", "", "scaffold"]),
        ({"NC_001136.10": 1532, "NC_001133.9": 230, "NC_001224.1": 86}, ["", "", "organelle"]),
    ],
)
def test_real_chromosomes_with_odd_names_or_sizes_stay(lengths, expected):
    end = np.array(list(lengths.values()))
    grid = Grid(list(lengths), np.arange(len(end) + 1), 0 * end, end, None)
    assert reasons(minor_chromosomes(grid)).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "1\t0\t100\ta b\nNA\t5\t200\n",
        "\ufeff1\t0\t100\ta b\r\n\r\nNA\t5\t200\r\n\t\t\r\n",
        'browser position 1:1-9\ntrack name="x y" useScore=1\n#c\n1\t0\t100\ta b\t0\t+\nNA\t5\t200',
        "My domains\nchrom\tstart\tend\tname\n1\t0\t100\ta b\nNA\t5.0\t200.0\t\n",
        "1  0 100 a b\n NA 5 200 \n",
        'chrom,start,end,name\n"1",0,100,"a b"\nNA,5,200,\n',
        '"1"\t0\t1e+02\t"a b"\n"NA"\t5\t2e+02\t""\n',
        "1;0;100;a b\nNA;5;200;\n",
    ],
)
def test_bed_files_as_people_save_them(tmp_path, text):
    (tmp_path / "a.bed").write_bytes(text.encode())
    (tmp_path / "a.bed.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("a.bed", "a.bed.gz"):
        rows = read_bed(tmp_path / name).drop(columns="line").to_numpy().tolist()
        assert rows == [["1", 0, 100, "a b"], ["NA", 5, 200, ""]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no intervals"),
        (b"chrom\tstart\tend\n", "no intervals"),
        (b"chr1\t0\t5\n\nchr1\t7\n", "line 3"),
        (b"chr1\t9\t5\n", "line 1"),
        (b"chr1\t-1\t5\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t0\t1,000\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t0\t1 000\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t0\t1.000\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t0\t1.2E+07\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t0\t5M\nchr1\t5\t9\n", "line 1"),
        (b"chr1\t\t5\nchr1\t5\t9\n", "line 1"),
        ("chr1\t0\t5\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faulty_bed_files_name_the_line(tmp_path, content, message):
    (tmp_path / "a.bed").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_bed(tmp_path / "a.bed")
