import cooler
import numpy as np
import pytest
from contacts.maps import WIDTH, chrom_ids, dense, draw, notes, rates, refused, separation, write

from gwchrom.contacts import read_contacts, summarise_map

SIZES = {"chr1": 30, "chr2": 30, "chr3": 30, "chr21": 30, "chrX": 30, "chrY": 30}
KARYOTYPE = [2, 2, 2, 3, 1, 1]
NAMED = {"21": 3, "chrx": 1}


def karyotype_map(path, numbers):
    """Every copy alike, and no bias: the counts are sums over pairs of copies."""
    each = np.array(numbers, float)[chrom_ids(SIZES)]
    apart, within = rates(SIZES, 3000)[0, -1] / 3, separation(SIZES) >= 0
    rate = apart * np.outer(each, each) + within * each * (rates(SIZES, 3000) - apart)
    return write(path, draw(rate), SIZES)


@pytest.fixture(scope="module")
def male(tmp_path_factory):
    path = karyotype_map(tmp_path_factory.mktemp("male") / "map.cool", KARYOTYPE)
    cooler.balance_cooler(cooler.Cooler(str(path)), store=True, ignore_diags=1, mad_max=0)
    return path


@pytest.mark.parametrize("column", [None, "weight"])
def test_biases_are_per_copy(male, column):
    contacts = read_contacts(male, ploidy=2, copies=NAMED, clr_weight_name=column)
    assert [span.copies for span in contacts.spans] == KARYOTYPE
    assert contacts.genome_length == 30 * WIDTH * sum(KARYOTYPE)
    bias = contacts.bins["bias"].to_numpy()
    totals = (dense(contacts) / np.outer(bias, bias)).sum(axis=1).reshape(6, -1).mean(axis=1)
    np.testing.assert_allclose(totals / totals[0] * 2, KARYOTYPE, rtol=0.005)
    np.testing.assert_allclose(bias.reshape(6, -1).mean(axis=1), 1, atol=0.01)


def test_equal_copy_numbers_change_only_the_amount_of_dna(plain):
    one, two = read_contacts(plain), read_contacts(plain, ploidy=2)
    assert one.bins.equals(two.bins) and two.genome_length == 2 * one.genome_length
    assert two.notes == ()


def test_coverage_is_judged_per_copy(path):
    karyotype_map(path, [8, 8, 8, 8, 1, 8])
    assert "chrX" not in [span.name for span in read_contacts(path).spans]
    copies = dict.fromkeys(SIZES, 8) | {"chrX": 1}
    assert not read_contacts(path, copies=copies).bins["mask"].any()


def test_coverage_that_suggests_another_karyotype_is_noted(male):
    contacts = read_contacts(male, ploidy=2)
    assert not contacts.bins["mask"].any()
    assert "add --copies chr21=3,chrX=1." in notes(contacts)
    assert "chrY is given one copy" in notes(contacts)
    assert read_contacts(male, ploidy=2, copies=NAMED | {"Y": 1}).notes == ()
    assert read_contacts(male).notes == ()
    assert "add --ploidy 2" in notes(read_contacts(male, copies=["chr21=3"]))
    summary = summarise_map(male, ploidy=2, copies=["X=1"])
    assert [c.copies for c in summary.chromosomes] == [2, 2, 2, 2, 1, 1]


def test_bad_copy_numbers_are_refused(male):
    refused("--copies chr9=1: There is no chromosome 'chr9'", male, copies={"chr9": 1})
    refused("chrX both 1 and 2", male, copies=["chrX=1", "X=2"])
    refused("ploidy cannot be 3", male, ploidy=3)
