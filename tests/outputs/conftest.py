from dataclasses import replace

import numpy as np
import pytest
from known_shapes import tumbled, walks
from stored_runs import genome, write_segments

import gwchrom
from gwchrom.store import create_store


@pytest.fixture(scope="package")
def make_run():
    """Stores random walks under any names."""

    def make(
        path, sizes=(40, 30), names=None, bond=100.0, draws=50, rings=(), copies=None, **attributes
    ):
        contacts, tree = genome(sizes, masked=[5], copies=copies)
        old = [span.name for span in contacts.spans]
        new = dict(zip(old, names or old, strict=True))
        contacts = replace(
            contacts,
            bins=contacts.bins.assign(chrom=contacts.bins["chrom"].map(new)),
            spans=[replace(s, name=new[s.name], circular=s.name in rings) for s in contacts.spans],
        )
        fixed = {"chains": 4, "seed": 0, "settings": {}, "attributes": attributes}
        with create_store(path, contacts=contacts, tree=tree, **fixed) as writer:
            if draws:
                xyz = tumbled(walks(writer.store.n_bins, bond, draws))
                lp = np.random.default_rng(0).normal(size=(4, draws, len(sizes)))
                write_segments(writer.store, xyz, {"lp": lp})
                writer.commit(draws)
        return path

    return make


@pytest.fixture(scope="package")
def hostile(tmp_path_factory):
    """A real run, in which the chromosomes and the files are named like markup and formulas."""
    folder = tmp_path_factory.mktemp("hostile") / "<" / "script><b>"
    folder.mkdir(parents=True)
    lengths = {"</script><b>": 4_000_000, "=1+1": 3_000_000, r"$\nosuch$": 2_000_000}
    gwchrom.simulate(folder / "=1+1.cool", chromosomes=lengths, resolution=100_000)
    options = {"draws": 50, "tune": 10, "nproc": 1, "progress": False}
    return gwchrom.sample(folder / "=1+1.cool", folder / "<b>.zarr", **options)
