import gzip

import numpy as np
import pandas as pd
import pytest
from fivec_tables import WIDTH, curve, saved, table
from scipy.spatial.distance import pdist

import gwchrom
from gwchrom.contacts import read_contacts
from gwchrom.hierarchy.multiscale import multiscale

FRAME = table(curve(12), alternate=True, sd=0.1)


def matrices(contacts):
    rows = np.arange(len(contacts.bins))
    return (
        contacts.matrix(rows),
        contacts.exposures(rows),
        contacts.matrix(rows, contacts.variances),
    )


def test_a_zero_is_measured_and_an_absent_or_blank_pair_is_not(tmp_path):
    frame = FRAME.copy()
    frame.loc[:1, "count"] = 0, np.nan
    count, tested, variance = matrices(read_contacts(saved(frame, tmp_path / "5C.tsv")))
    assert tested[0, :6].tolist() == [0, 1, 0, 0, 0, 1]
    assert count[0, :6].tolist() == pytest.approx([0] * 5 + [frame["count"][2]])
    assert variance[5, 0] == pytest.approx(frame["sd"][2] ** 2)


def test_pooling_keeps_every_count_and_knows_how_many_pairs_each_sums(tmp_path):
    path = saved(FRAME, tmp_path / "5C.tsv")
    count, tested, _ = matrices(read_contacts(path, resolution=4 * WIDTH))
    apart = FRAME["start1"] // (4 * WIDTH) != FRAME["start2"] // (4 * WIDTH)
    np.testing.assert_array_equal(tested, 8 * (1 - np.eye(3)))
    assert count.sum() / 2 == pytest.approx(FRAME["count"][apart].sum())
    assert read_contacts(path, region="7:0-10k").spans[0].stop == 5


def test_the_way_a_table_is_saved_changes_nothing(tmp_path):
    swapped = FRAME.rename(columns=lambda name: name.translate(str.maketrans("12", "21")).upper())
    text = "\ufeff" + swapped[::-1].assign(note="é").to_csv(index=False, lineterminator="\r\n")
    (tmp_path / "5C.csv.gz").write_bytes(gzip.compress(text.encode()))
    plain = read_contacts(saved(FRAME, tmp_path / "5C.tsv"))
    assert read_contacts(tmp_path / "5C.csv.gz").checksum == plain.checksum


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (FRAME.drop(columns="count"), "needs one column each"),
        (FRAME[:0], "no row with a count"),
        (FRAME.assign(count=0), "no chromosome"),
        (FRAME.assign(count="1,5"), "row 1: count is '1,5'"),
        (FRAME.assign(count=-1), "row 1: count"),
        (FRAME.assign(sd=np.where(FRAME.index == 3, 0, 1)), "row 4: sd"),
        (FRAME.assign(end2=FRAME["start2"]), "row 1: end2"),
        (FRAME.assign(end1=FRAME["end1"] + 3 * WIDTH), "inside one another"),
    ],
)
def test_bad_tables_are_refused_in_one_line(frame, words, tmp_path):
    with pytest.raises(gwchrom.InputError, match=words) as error:
        read_contacts(saved(frame, tmp_path / "5C.tsv"))
    assert "\n" not in str(error.value)


def test_a_fragment_with_no_signal_is_masked(tmp_path):
    dead = (FRAME["start1"] == 5 * WIDTH) | (FRAME["start2"] == 5 * WIDTH)
    frame = pd.concat([FRAME[~dead], FRAME[dead].assign(count=0)])
    bins = read_contacts(saved(frame, tmp_path / "5C.tsv")).bins
    assert bins["mask"].tolist() == [""] * 5 + ["no contacts"] + [""] * 6


def test_the_default_preset_leaves_untested_pairs_out(serial, tmp_path):
    truth = curve(60)
    path = saved(table(truth, alpha=3, depth=50_000, alternate=True), tmp_path / "5C.tsv")
    pairs = multiscale(read_contacts(path)).chains[0].pairs
    single = pairs.level == 0
    np.testing.assert_array_equal(pairs.exposure[single] > 0, pairs.separation[single] % 2)
    run = gwchrom.sample(path, tmp_path / "run.zarr", draws=25, chains=2, progress=False)
    draws = run.open().posterior.position.to_numpy().reshape(50, 60, 3)
    assert np.corrcoef(np.mean([pdist(xyz) for xyz in draws], axis=0), pdist(truth))[0, 1] > 0.9
