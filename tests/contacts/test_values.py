import dataclasses
import json

import cooler
import numpy as np
import pytest
from contacts.maps import (
    SIZES,
    bin_table,
    dense,
    draw,
    notes,
    off_diagonal,
    rates,
    refused,
    separation,
    write,
)

from gwchrom.contacts import Span, find_rearrangements, read_contacts, summarise_map


def test_biases_match_coolers_balancing(path):
    truth = np.random.default_rng(2).uniform(0.5, 1.5, 90)
    write(path, draw(rates(depth=3000) * np.outer(truth, truth)))
    weight, _ = cooler.balance_cooler(cooler.Cooler(str(path)), ignore_diags=1, mad_max=0)
    np.testing.assert_allclose(
        read_contacts(path).bins["bias"], 1 / weight / np.mean(1 / weight), 3e-3
    )


def test_a_map_that_cannot_be_balanced_gets_moderate_biases(path):
    # Plain iterative correction drives a star's centre and leaves apart without end.
    star = np.zeros((40, 40), dtype=int)
    star[20, :] = star[:, 20] = 1
    bias = read_contacts(write(path, star, {"chr1": 40})).bins["bias"]
    assert bias.mean() == pytest.approx(1)
    assert 0.5 < bias.min() < bias.max() < 20


def test_weight_columns_matter_only_when_named(path, plain, counts):
    bias = off_diagonal(counts).sum(axis=1) / off_diagonal(counts).sum(axis=1)[1:].mean()
    bias[0] = np.nan
    bins = bin_table().assign(weight=7 / bias, KR=3 * bias, VC=1 / bias, failed=np.nan)
    default, bare = read_contacts(write(path, counts, bins=bins)), read_contacts(plain)
    assert default.bins.equals(bare.bins) and default.checksum == bare.checksum
    for name in ("weight", "KR"):
        contacts = read_contacts(path, clr_weight_name=name)
        np.testing.assert_allclose(contacts.bins["bias"], np.nan_to_num(bias))
        assert (contacts.bins["mask"][0], contacts.notes) == ("no weight", ())
    assert "look inverted" in notes(read_contacts(path, clr_weight_name="VC"))
    refused("no usable value", path, clr_weight_name="failed")
    refused("no weight column 'ICE'.*KR, VC, failed, weight", path, clr_weight_name="ICE")
    refused("weights for its own bins", path, clr_weight_name="KR", resolution=2000)


def test_checksum_sees_one_changed_count(path, plain, counts):
    changed = counts.copy()
    changed[3, 50] += 1
    assert read_contacts(write(path, changed)).checksum != read_contacts(plain).checksum


@pytest.mark.parametrize("depth", [10, 300, 30_000])
def test_normalised_maps_get_their_depth_back_at_any_scale(path, depth):
    counts = draw(rates(depth=depth))
    weight = np.random.default_rng(3).uniform(0.9, 1.1, 90)
    balanced = counts * np.outer(weight, weight) / depth
    contacts = read_contacts(write(path, balanced))
    assert contacts.depth == pytest.approx(np.triu(counts).sum(), rel=0.25 if depth < 1000 else 0.5)
    assert "normalised" in notes(contacts)
    for scale in (1e-6, 1000, 1e15):
        scaled = read_contacts(write(path, balanced * scale))
        np.testing.assert_allclose(dense(scaled), dense(contacts), rtol=1e-4)
        np.testing.assert_allclose(scaled.bins["bias"], contacts.bins["bias"], rtol=1e-4)


def test_scaling_rounded_values_into_whole_ones_does_not_make_them_counts(path, counts):
    quarters = dense(read_contacts(write(path, counts / 4)))
    np.testing.assert_allclose(dense(read_contacts(write(path, counts * 250.0))), quarters, 1e-5)


def test_whole_floats_are_counts(path, plain, counts):
    contacts = read_contacts(write(path, counts.astype(float)))
    np.testing.assert_array_equal(dense(contacts), off_diagonal(counts))
    assert (contacts.notes, contacts.checksum) == ((), read_contacts(plain).checksum)


def without_diagonals(counts, number):
    return counts * ((separation() < 0) | (separation() >= number))


@pytest.mark.parametrize("number", [1, 2, 4])
def test_blank_diagonals_equal_ignored_ones(path, plain, counts, number):
    blank = read_contacts(write(path, without_diagonals(counts, number)))
    ignored = read_contacts(plain, ignore_diags=number)
    assert blank.ignore_diags == ignored.ignore_diags == number
    np.testing.assert_array_equal(dense(ignored), without_diagonals(counts, number))
    np.testing.assert_array_equal(blank.bins["bias"], ignored.bins["bias"])


def test_cut_off_map(path, counts):
    write(path, counts * (separation() <= 12))
    contacts = read_contacts(path)
    assert contacts.max_separation == 12 and "cut off" in notes(contacts)


def test_coarse_diagonals_that_are_partly_measured_are_dropped(path, plain, counts):
    write(path, without_diagonals(counts, 2) * (separation() <= 12))
    contacts = read_contacts(path, resolution=2000)
    assert (contacts.ignore_diags, contacts.max_separation) == (2, 5)
    apart = separation({name: size // 2 for name, size in SIZES.items()})
    complete = dense(read_contacts(plain, resolution=2000))
    np.testing.assert_array_equal(dense(contacts), complete * np.isin(apart, [-1, 2, 3, 4, 5]))


def test_a_cut_in_bp_across_variable_bins(path):
    end = np.cumsum(np.r_[[500] * 40, [2000] * 40])
    bins = bin_table({"chr1": 80}).assign(start=np.r_[0, end[:-1]], end=end)
    start, counts = bins["start"].to_numpy(), draw(rates({"chr1": 80}))
    contacts = read_contacts(
        write(path, counts * (abs(start[:, None] - start) <= 16_000), bins=bins)
    )
    assert contacts.max_separation in (6, 7, 8)  # 8 of the wide bins
    inside = separation({"chr1": 80}) <= contacts.max_separation
    np.testing.assert_array_equal(dense(contacts), off_diagonal(counts) * inside)


@pytest.mark.parametrize("seed", range(3))
def test_a_shallow_map_is_not_mistaken_for_a_cut_one(path, seed):
    contacts = read_contacts(write(path, draw(rates(depth=1), seed)))
    assert (contacts.ignore_diags, contacts.max_separation) == (1, None)
    assert (contacts.bins["mask"] == "").mean() > 0.9


def test_sparse_map_names_a_resolution_that_is_not_sparse(path):
    sizes = {"chr1": 300, "chr2": 200}
    contacts = read_contacts(write(path, draw(rates(sizes, depth=5)), sizes))
    assert "too sparse" in notes(contacts)
    assert f"--resolution {contacts.supported_resolution}." in notes(contacts)
    assert contacts.supported_resolution == 5000
    assert "too sparse" not in notes(read_contacts(path, resolution=5000))
    assert "too sparse" in notes(read_contacts(path, resolution=2000))


def test_cis_only_map(path, counts):
    contacts = read_contacts(write(path, counts * (separation() >= 0)))
    assert not contacts.has_trans and len(contacts.spans) == 3
    assert "not informed by data" in notes(contacts)


def test_poor_bins_are_masked_with_reasons(path):
    sizes, bias = {"chr1": 100, "chrY": 10}, np.ones(110)
    bias[[0, 99]] = bias[30:60] = bias[100:] = 0
    bias[[10, 45, 80]] = 0.05, 3, 0.5
    write(path, draw(rates(sizes) * np.outer(bias, bias)), sizes)
    contacts = read_contacts(path)
    mask = contacts.bins["mask"]
    assert mask[[0, 10, 45, 80]].tolist() == ["no contacts", "low coverage", "isolated", ""]
    assert set(mask[100:]) == {"empty chromosome"} and "chrY" in notes(contacts)
    assert contacts.spans == (Span("chr1", 1, 99),)
    assert ((contacts.bins["bias"] > 0) == (mask == "")).all()
    assert (dense(contacts).any(axis=0) == (mask == "")).all()
    assert read_contacts(path, circular=True).spans == (Span("chr1", 0, 100, circular=True),)

    summary = summarise_map(path)
    assert summary.masked == mask[mask != ""].value_counts().to_dict()
    assert [chrom.modelled for chrom in summary.chromosomes] == [(mask == "").sum(), 0]
    assert json.loads(json.dumps(dataclasses.asdict(summary)))["depth"] == contacts.depth


def test_summary_gives_depth_and_trans_share(plain, counts):
    summary, upper = summarise_map(plain), np.triu(counts)
    assert (summary.depth, summary.pixels) == (upper.sum(), np.count_nonzero(np.triu(counts, 1)))
    assert summary.trans_share == pytest.approx(upper[separation() < 0].sum() / upper.sum())
    assert summary.recommended_resolution == 1000


def test_a_translocation_is_reported_but_a_hub_and_a_repeat_are_not(path):
    sizes = {f"chr{number}": 40 for number in range(1, 6)}
    normal = rates(sizes, depth=100)
    centromere = np.flatnonzero(abs(np.arange(200) % 40 - 10) <= 3)
    normal[np.ix_(centromere, centromere)] += 15
    normal[150, 190] = normal[190, 150] = 500
    assert find_rearrangements(read_contacts(write(path, draw(normal), sizes))).empty

    swap = np.r_[0:28, 108:120, 40:108, 28:40, 120:200]
    contacts = read_contacts(write(path, draw((normal + normal[np.ix_(swap, swap)]) / 2), sizes))
    (found,) = find_rearrangements(contacts).itertuples()
    assert (found.chrom1, found.chrom2) == ("chr1", "chr3")
    assert found.start1 <= 28_000 <= found.end1 and found.start2 <= 28_000 <= found.end2
    assert "as if they were joined: chr1:" in notes(contacts)
