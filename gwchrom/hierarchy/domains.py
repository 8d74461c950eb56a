"""The tree of chromosomes, domains and sub-domains. docs/domains.md gives the rule."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter1d

from gwchrom.contacts.table import Contacts
from gwchrom.hierarchy.insulation import WINDOW, boundary_depths
from gwchrom.hierarchy.intervals import read_domains
from gwchrom.hierarchy.multiscale import Chain, Multiscale
from gwchrom.hierarchy.tree import Node

MIN_LEAF, MAX_LEAF, MAX_CHILDREN = 7, 30, 8
_CLEAR_DEPTH = 0.15  # a domain that could be a leaf is split only by a boundary this deep
_PEER_SHARE = 0.5  # shallower boundaries than this share of the deepest wait for a lower level


def domain_tree(contacts: Contacts, multiscale: Multiscale, bed: str | Path | None = None) -> Node:
    """The genome, its chromosomes, and domains that tile their parents, as rows of the bins.

    Domains are called from the map, except on the chromosomes that `bed` has intervals for.
    """
    given = {} if bed is None else read_domains(bed, contacts)
    chromosomes = (
        given.get(chain.span.name) or _call_domains(chain, band)
        for chain, band in zip(multiscale.chains, multiscale.bands, strict=True)
    )
    return Node(0, len(contacts.bins), tuple(chromosomes))


def _level(beads: int) -> int:
    """The level whose window is an eighth to a quarter of a domain."""
    return max((beads // (4 * WINDOW)).bit_length() - 1, 0)


def _call_domains(chain: Chain, band: np.ndarray) -> Node:
    depths = boundary_depths(chain, band, _level(chain.pyramid.beads) + 1)
    peaks = [
        np.where(depth == maximum_filter1d(depth, (WINDOW << level) + 1), depth, 0)
        for level, depth in enumerate(depths)
    ]

    def split(start: int, stop: int) -> Node:
        level = _level(stop - start)
        cuts = _cuts(depths[level, start:stop], peaks[level][start:stop])
        edges = [start, *(start + cut for cut in cuts), stop] if cuts else []
        children = tuple(split(*piece) for piece in pairwise(edges))
        return Node(chain.span.start + start, chain.span.start + stop, children)

    return split(0, chain.pyramid.beads)


def _cuts(depth: np.ndarray, peaks: np.ndarray) -> list[int]:
    """The joints at which to split one domain: the deepest boundaries that leave room between."""
    beads = len(depth)
    room = max(MIN_LEAF, -(-beads // MAX_CHILDREN))
    if beads < 2 * room:
        return []
    inner = slice(room, beads - room + 1)
    peaks = peaks[inner]
    floor = max(_PEER_SHARE * peaks.max(), _CLEAR_DEPTH if beads <= MAX_LEAF else 1e-3)
    candidates = np.flatnonzero(peaks >= floor)
    cuts: list[int] = []
    for joint in (room + candidates[np.argsort(-peaks[candidates], kind="stable")]).tolist():
        if all(abs(joint - cut) >= room for cut in cuts):
            cuts.append(joint)
    if cuts or beads <= MAX_LEAF:
        return sorted(cuts)
    # No boundary, yet too long for a leaf. Where the map is flat, as in a gap, take the middle.
    off_centre = np.abs(np.arange(beads) / beads - 0.5)
    return [room + int(np.argmax((depth - 0.01 * off_centre)[inner]))]
