"""Small stores with known contents, for the tests of the store and of what reads it."""

import numpy as np
import pandas as pd

from gwchrom.contacts.table import Contacts, Span
from gwchrom.hierarchy.tree import Node
from gwchrom.store import SEGMENT_DRAWS, create_store

BIN = 1000


def genome(sizes=(40, 30), masked=(), domain=10, uri="map.cool", copies=None):
    """Contacts without pixels, and a tree of equal domains."""
    bins = pd.concat(
        [
            pd.DataFrame({"chrom": f"chr{k + 1}", "start": np.arange(size) * BIN})
            for k, size in enumerate(sizes)
        ],
        ignore_index=True,
    )
    bins = bins.assign(end=bins["start"] + BIN, bias=1.0, mask="")
    bins.loc[list(masked), ["bias", "mask"]] = 0.0, "low coverage"
    edges = np.cumsum([0, *sizes]).tolist()
    spans = tuple(
        Span(f"chr{k + 1}", edges[k], edges[k + 1], copies=number)
        for k, number in enumerate(copies or [1] * len(sizes))
    )
    chromosomes = []
    for span in spans:
        starts = range(span.start, span.stop, domain)
        domains = tuple(Node(start, min(start + domain, span.stop)) for start in starts)
        chromosomes.append(Node(span.start, span.stop, domains))
    contacts = Contacts(
        bins=bins,
        spans=spans,
        pixels=lambda: iter(()),
        resolution=BIN,
        ignore_diags=1,
        max_separation=None,
        has_trans=True,
        genome_length=sum(span.copies * (span.stop - span.start) for span in spans) * BIN,
        uri=uri,
        checksum="abc",
        notes=("a note",),
    )
    return contacts, Node(0, len(bins), tuple(chromosomes))


def new_store(path, chains=4, force=False, attributes=None, **shape):
    contacts, tree = genome(**shape)
    settings = {"weight": "auto"}
    return create_store(
        path,
        contacts=contacts,
        tree=tree,
        chains=chains,
        seed=7,
        settings=settings,
        attributes=attributes,
        force=force,
    )


def relabelled(xyz, sizes, copies, *, per="draw", seed=0):
    """The same cells, with each chromosome's copies in a random order in each chain or draw."""
    rng, parts = np.random.default_rng(seed), []
    blocks = np.split(xyz, np.cumsum(np.multiply(sizes, copies))[:-1], axis=2)
    for block, number in zip(blocks, copies, strict=True):
        order = rng.random((len(xyz), xyz.shape[1] if per == "draw" else 1, number)).argsort()
        apart = block.reshape(*xyz.shape[:2], number, -1, 3)
        parts.append(np.take_along_axis(apart, order[..., None, None], 2).reshape(block.shape))
    return np.concatenate(parts, axis=2)


def write_segments(store, xyz, stats=None):
    """Write (chain, draw, bin, axis) positions and (chain, draw, chromosome) statistics."""
    for chain in range(len(xyz)):
        for segment in range(xyz.shape[1] // SEGMENT_DRAWS):
            draws = slice(segment * SEGMENT_DRAWS, (segment + 1) * SEGMENT_DRAWS)
            store.write_draws(chain, segment, xyz[chain, draws])
            if stats:
                store.write_stats(chain, segment, {k: v[chain, draws] for k, v in stats.items()})


def stored(path, xyz, stats=None, **shape):
    """A finished store of these draws."""
    with new_store(path, chains=len(xyz), **shape) as writer:
        write_segments(writer.store, xyz, stats)
        writer.commit(xyz.shape[1])
    return writer.store
