import cooler
import hictkpy
import numpy as np
import pytest
from contacts.maps import notes, refused
from scipy import sparse

from gwchrom.contacts import find_rearrangements, read_contacts

# For each file: what a refusal of the bare path says, and the map inside it that can be read.
FORMATS = {
    "SRX263925_9958.matrix": ("cooler load -f coo --one-based BINS.bed", None),
    "SRX263925_9958_abs.bed": ("neither a cooler", None),
    "dec2_20_pluslig_1pGene_grch38_UBR4_D_1nt.pairwise.sorted.cool": (None, ""),
    "gm12878_KR.cool": (None, ""),
    "hic2cool_0.4.2_single_res.cool": (None, ""),
    "inter-removed.cool": (None, ""),
    "intra-removed.cool": ("only between chromosomes", None),
    "manycontigs.1.cool": ("10,000,000 beads", None),
    "matrix.mcool": ("--resolution: 40000, 80000", "::/0"),
    "multi_small_test_matrix.mcool": ("--resolution: 5000, 10000", "::/resolutions/20000"),
    "outfile_test.scool": ("holds 3 maps", "::/cells/GSM2687248_41669_ACAGTG-R1-DpnII.100000.cool"),
    "test.hic": (None, ""),
    "test_cool_1000000.cool": (None, ""),
    "test_cool_no_norms.multi.cool": ("--resolution: 500000", "::resolutions/4000000"),
    "test_matrix.bed": ("neither a cooler", None),
    "test_matrix.hicpro": ("--one-based --count-as-float", None),
    "toy.asymm.2.cool": (None, ""),
    "toy.symm.upper.2.mcool": ("--resolution: 2, 4, 8", "::/resolutions/2"),
    "toy.symm.upper.var.cool": (None, ""),
}


def test_the_table_covers_every_file(shared):
    assert set(FORMATS) == {path.name for path in (shared / "data/formats").iterdir()}


def reference(uri):
    if uri.endswith(".hic"):
        return hictkpy.File(uri).fetch().to_coo()
    file = cooler.Cooler(uri)
    matrix = file.matrix(balance=False, sparse=True)[:]
    return matrix + matrix.T if file.storage_mode == "square" else matrix


@pytest.mark.parametrize("name", FORMATS)
def test_every_format(shared, name):
    path, (message, group) = shared / "data/formats" / name, FORMATS[name]
    if message:
        refused(message, path)
    if group is None:
        return
    contacts = read_contacts(f"{path}{group}")
    first, second, count = map(np.concatenate, zip(*contacts.pixels(), strict=True))
    size = len(contacts.bins)
    ours = sparse.csr_array((count * contacts.count_unit, (first, second)), shape=(size, size))
    modelled = sparse.diags_array((contacts.bins["mask"] == "").to_numpy(float))
    theirs = modelled @ sparse.triu(reference(f"{path}{group}"), 1) @ modelled
    assert ours.nnz == theirs.count_nonzero() > 0
    assert (abs(ours - theirs) - 1e-6 * theirs).max() <= 0
    assert contacts.has_trans == (len(contacts.spans) > 1 and name != "inter-removed.cool")
    assert ("normalised" in notes(contacts)) == (name == "gm12878_KR.cool")


@pytest.mark.parametrize(
    ("name", "chromosomes"),
    [
        ("human_H1_hg19_1Mb", 23),
        ("human_GM12878_shallow_hg19_2Mb", 23),
        ("mouse_CN_mm9_10Mb", 20),
        ("yeast_10kb", 16),
        ("yeast_W303_G1_2kb", 16),
    ],
)
def test_normal_genomes_keep_their_bins_and_look_unrearranged(shared, name, chromosomes):
    contacts = read_contacts(shared / f"data/genome/{name}.cool")
    coverage, bias = contacts.bins["coverage"], contacts.bins["bias"]
    assert (bias[coverage > coverage[coverage > 0].median() / 2] > 0).mean() > 0.99
    assert 0.1 < bias[bias > 0].min() < bias.max() < 20
    assert (len(contacts.spans), contacts.max_separation) == (chromosomes, None)
    assert find_rearrangements(contacts).empty


def test_hic_weights_divide(shared):
    path = shared / "data/formats/test.hic"
    ours, stored = (read_contacts(path, region=["1"], clr_weight_name=n) for n in (None, "KR"))
    assert np.corrcoef(ours.bins["bias"][:100], stored.bins["bias"][:100])[0, 1] > 0.95
