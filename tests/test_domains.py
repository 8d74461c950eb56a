from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from stored_runs import BIN, genome

from gwchrom.contacts import Span, read_contacts
from gwchrom.errors import InputError
from gwchrom.hierarchy.domains import MAX_CHILDREN, MAX_LEAF, MIN_LEAF, domain_tree
from gwchrom.hierarchy.multiscale import multiscale
from gwchrom.hierarchy.tree import Node
from gwchrom.simulation import simulate
from gwchrom.store import create_store, tree_bed


def called(contacts, bed=None):
    return domain_tree(contacts, multiscale(contacts), bed)


def cuts(tree):
    return sorted({child.start for d, node in tree.walk() if d for child in node.children[1:]})


def assert_well_formed(tree, contacts):
    assert [(n.start, n.stop) for n in tree.children] == [(s.start, s.stop) for s in contacts.spans]
    for depth, node in list(tree.walk())[1:]:
        if node.children:
            assert 2 <= len(node.children) <= MAX_CHILDREN
            assert (node.children[0].start, node.children[-1].stop) == (node.start, node.stop)
            assert all(a.stop == b.start for a, b in pairwise(node.children))
        else:
            assert (MIN_LEAF if depth > 1 else 1) <= node.stop - node.start <= MAX_LEAF


def planted(size, *levels, masked=(), depth=200, ring=False, diags=1, farthest=None):
    """One chromosome, in which each level of boundaries that a pair crosses halves its contacts."""
    contacts, _ = genome((size,), masked=masked)
    i, j = (rows.astype(np.int32) for rows in np.triu_indices(size, diags))
    rate = depth / (np.minimum(j - i, size - j + i) if ring else j - i)
    for boundaries in levels:
        rate /= 1 + (np.digitize(i, boundaries) != np.digitize(j, boundaries))
    bias = contacts.bins["bias"].to_numpy()
    count = np.random.default_rng(0).poisson(
        rate * bias[i] * bias[j] * (j - i <= (farthest or size))
    )
    return replace(
        contacts,
        pixels=lambda: iter([(i, j, count.astype(np.float32))]),
        spans=(Span("chr1", 0, size, ring),),
        ignore_diags=diags,
        max_separation=farthest,
    )


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    path = tmp_path_factory.mktemp("domains") / "map.cool"
    truth = simulate(path, chromosomes="24M,12M", resolution=40_000)
    return truth, read_contacts(path)


def test_simulated_boundaries_are_found_where_they_are(population):
    truth, contacts = population
    tree = called(contacts)
    assert_well_formed(tree, contacts)
    found = np.array(cuts(tree))
    large, small = (np.flatnonzero(np.diff(truth.bins[f"domain_{level}"])) + 1 for level in (0, 2))
    offsets = found - small[np.abs(found[:, None] - small).argmin(axis=1)]
    assert np.mean(offsets == 0) > 0.9
    assert abs(offsets.mean()) < 0.15
    assert np.mean(np.abs(found[:, None] - large).min(axis=0) <= 1) > 0.85


BOUNDARIES = [17, 41, 53, 75, 101, 117, 138]


@pytest.mark.parametrize(
    "kind",
    [{}, {"diags": 3}, {"farthest": 9}, {"ring": True}, {"masked": [8, 29, 30, 31, 90, 127]}],
    ids=str,
)
def test_unmeasured_pairs_are_not_boundaries(kind):
    assert cuts(called(planted(160, BOUNDARIES, **kind))) == BOUNDARIES


def test_large_domains_hold_the_small_ones():
    small = [21, 45, 61, 83, 105, 119, 141, 163, 181, 203, 221]
    (chromosome,) = called(planted(240, small, [83, 163], [83, 163])).children
    assert [domain.start for domain in chromosome.children] == [0, 83, 163]
    assert cuts(Node(0, 240, (chromosome,))) == small


def test_a_long_gap_is_cut_at_its_edges():
    contacts = planted(200, masked=range(70, 135))
    tree = called(contacts)
    assert_well_formed(tree, contacts)
    assert {70, 135} <= set(cuts(tree))


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize("depth", [0, 0.3, 200])
@pytest.mark.parametrize("size", [1, 2, 13, 30, 31, 48, 257])
def test_a_map_without_domains_still_gets_a_tree(size, depth, ring):
    contacts = planted(size, depth=depth, ring=ring)
    tree = called(contacts)
    assert_well_formed(tree, contacts)
    assert bool(cuts(tree)) == (size > MAX_LEAF)


def from_bed(tmp_path, *lines):
    path = tmp_path / "domains.bed"
    path.write_text("".join(f"{c}\t{a * BIN:.0f}\t{b * BIN:.0f}\n" for c, a, b in lines))
    contacts, _ = genome((40, 70))
    return called(replace(contacts, spans=(Span("chr1", 2, 40), Span("chr2", 40, 110))), path)


def test_intervals_nest_and_the_rest_is_filled_in(tmp_path):
    lines = [("1", 12, 20), ("1", 9.6, 30.4), ("1", 10, 30), ("1", 0, 5), ("chr2", 0, 99)]
    middle = Node(10, 30, (Node(10, 12), Node(12, 20), Node(20, 30)))
    assert from_bed(tmp_path, *lines).children == (
        Node(2, 40, (Node(2, 5), Node(5, 10), middle, Node(30, 40))),
        Node(40, 110),
    )


def test_what_a_file_lacks_or_has_too_much_of_is_reported(tmp_path, caplog):
    first, second = from_bed(tmp_path, ("chr1", 2, 9), ("chr1", 20, 20.2), ("chrY", 0, 9)).children
    assert first.children == (Node(2, 9), Node(9, 40)) and second.children
    for words in ("lacks (chrY)", "narrower than a bin (1)", "for 1 of 2 chromosomes"):
        assert words in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([("chr1", 15, 25), ("chr2", 0, 9), ("chr1", 5, 20)], "lines 1 and 3: .* overlap in part"),
        ([("2L", 0, 9)], "no chromosome '2L'. Choose from: chr1, chr2"),
        ([("chr1", 50, 60)], "No interval .* covers a modelled bin"),
        ([("chr2", 0, end) for end in range(1, 70)], "nest more than 64 deep"),
    ],
)
def test_unusable_files(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        from_bed(tmp_path, *lines)


def test_an_exported_tree_reads_back(population, tmp_path, caplog):
    contacts = population[1]
    tree, bed = called(contacts), tmp_path / "tree.bed"
    with create_store(
        tmp_path / "run.zarr", contacts=contacts, tree=tree, chains=1, seed=0, settings={}
    ) as writer:
        bed.write_text("".join(tree_bed(writer.store)))
    assert called(replace(contacts, pixels=lambda: iter(())), bed) == tree
    assert not caplog.text
