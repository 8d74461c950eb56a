import numpy as np
import pytest
from sampling.twin import Twin, even_weights, observations, small_map, small_model

from gwchrom.hierarchy.multiscale import BAND, multiscale

MAPS = {
    "short chains": {"beads": (1, 2, 3, 15, 16, 17)},
    "long chains": {"beads": (257, 100)},
    "short rings": {"beads": (1, 2, 3, 15, 16, 17), "rings": range(6)},
    "long rings": {"beads": (257, 100, 67), "rings": range(3)},
    "gaps": {"beads": (90, 41), "rings": (1,), "masked": [3, *range(30, 66), 90, 130]},
    "ignored diagonals": {"beads": (90, 2), "ignore_diags": 3},
    "ignored diagonals of rings": {"beads": (90, 2, 3), "rings": range(3), "ignore_diags": 3},
    "many ignored diagonals": {"beads": (150,), "ignore_diags": 21},
    "limited separation": {"beads": (128,), "max_separation": 70},
}


def rows_of(chain, level):
    """The bins of each node of a level."""
    rows = np.arange(chain.span.start, chain.span.stop)
    nodes = chain.pyramid.nodes(level).tolist()
    return {node: rows[i << level : (i + 1) << level] for i, node in enumerate(nodes)}


def rectangles(data):
    """For every observation: the bins at both ends, its count and its exposure."""
    for chain in data.chains:
        rows, pairs = {}, chain.pairs
        for level in range(len(chain.pyramid.counts)):
            rows |= rows_of(chain, level)
        ends = ([rows[node] for node in nodes] for nodes in (pairs.first, pairs.second))
        yield from zip(*ends, pairs.count, pairs.exposure, strict=True)
    blocks = [rows for chain in data.chains for rows in rows_of(chain, data.block_level).values()]
    ends = ([blocks[block] for block in nodes] for nodes in (data.trans.first, data.trans.second))
    yield from zip(*ends, data.trans.count, data.trans.exposure, strict=True)


@pytest.mark.parametrize("band", [4, BAND])
@pytest.mark.parametrize("name", MAPS)
def test_each_pair_of_bins_is_observed_once(name, band):
    contacts, dense = small_map(**MAPS[name], depth=3000)
    bias, chrom = (contacts.bins[column].to_numpy() for column in ("bias", "chrom"))
    apart = np.abs(np.subtract.outer(*[np.arange(len(bias))] * 2))
    measured = (apart >= contacts.ignore_diags) & (apart <= (contacts.max_separation or np.inf))
    for span in (span for span in contacts.spans if span.circular):
        own = (slice(span.start, span.stop),) * 2
        measured[own] &= span.stop - span.start - apart[own] >= contacts.ignore_diags
    measured |= chrom[:, None] != chrom
    counts, covered, found, expected = dense + dense.T, np.zeros_like(dense), [], []
    for one, other, *observed in rectangles(observations(contacts, band=band, blocks=24)):
        cells = np.ix_(one, other)
        covered[cells] += 1
        found.append(observed)
        sums = np.array([counts[cells].sum(), bias[one].sum() * bias[other].sum()])
        expected.append(sums * measured[cells].all())
    np.testing.assert_array_equal(covered + covered.T, apart > 0)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_observations_grow_linearly_with_beads():
    sizes = np.array([600, 1200, 2400])
    pairs = [len(multiscale(small_map((n,), depth=1)[0]).chains[0].pairs.first) for n in sizes]
    per_added_bead = np.diff(pairs) / np.diff(sizes)
    assert per_added_bead[1] == pytest.approx(per_added_bead[0], rel=0.05)
    assert per_added_bead.max() < 2 * BAND


@pytest.mark.parametrize("beads", [3, 16, 17, 67])
@pytest.mark.parametrize("ring", [False, True])
def test_bonds_join_all_neighbours_whether_or_not_they_are_measured(beads, ring):
    model = small_model((beads, 5), rings=[0] * ring, masked=[1], ignore_diags=2)
    pairs = model.own_pairs(0)
    bonds = np.c_[model.first, model.second][pairs[model.spring[pairs] > 0]]
    expected = [[bead, (bead + 1) % beads] for bead in range(beads - 1 + ring)]
    assert sorted((bonds - model.layout.beads(0)[0]).tolist()) == expected


def test_a_centroid_is_the_mean_of_its_beads_weighted_by_bias():
    options = {"beads": (37, 1, 16), "masked": [2, *range(8, 16)]}
    model, bias = small_model(**options), small_map(**options)[0].bins["bias"].to_numpy()
    twin = Twin(model, even_weights(1))
    x = np.random.default_rng(0).normal(size=(len(bias), 3))
    xyz = np.zeros((3, model.layout.size), np.float32)
    xyz[:, twin.beads] = x.T
    model.layout.set_centroids(xyz, model.share)
    _, low, high = model.layout.extent
    for node in np.flatnonzero(high):
        own = (twin.beads >= low[node]) & (twin.beads < high[node])
        mean = np.average(x[own], axis=0, weights=bias[own] if bias[own].any() else None)
        np.testing.assert_allclose(xyz[:, node], mean, atol=1e-4)
