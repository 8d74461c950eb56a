"""The population preset against held-out contacts, microscopy and simulated truths."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import DATA, H1, arguments, sample, score, show
from maps import GPSEQ
from peers.phic import CASES as PEER_CASES
from peers.phic import WANG
from scipy.spatial.distance import cdist, pdist
from scipy.stats import rankdata, spearmanr

import gwchrom
from gwchrom.analysis.prediction import run_input
from gwchrom.presets.population.method import Population
from gwchrom.presets.population.targets import Targets
from gwchrom.simulation import simulate
from gwchrom.store import open_store

POPULATION, PRESETS = ("--preset", "population"), ("default", "population")
CELLS, NEAR, EXPONENTS = 400, 16, (2, 3, 4)  # as for the scorer's fit
SHELLS = np.array([0, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2])


def cells_of(run):
    """Evenly spaced draws in nuclear radii, as (cell, bead, axis), and the table of beads."""
    store = open_store(run)
    xyz = store.read_positions(slice(None, None, max(store.chains * store.draws() // CELLS, 1)))
    return np.vstack(xyz) / store.attributes()["nuclear_radius_nm"], store.read_table("posterior")


def h1(folder):
    cost = sample(H1, folder / "h1.zarr", *POPULATION, "--ploidy", 2, "-p", 1)
    show("h1", cost.row() | score(folder / "h1.zarr", "--map", H1, *GPSEQ))
    show("territories", territories(folder / "h1.zarr"))


def territories(run):
    xyz, beads = cells_of(run)
    strands = [xyz[:, rows] for rows in beads.groupby(["chrom", "copy"]).indices.values()]
    size = np.array([own.var(axis=1).sum(axis=1) ** 0.5 for own in strands])
    size /= size.mean(axis=1, keepdims=True)
    centroid = np.linalg.norm([own.mean(axis=1) for own in strands], axis=2)
    radius, rng = np.linalg.norm(xyz, axis=2), np.random.default_rng(0)

    def ball(count):
        points = rng.normal(size=(count, 3))
        return points * (rng.random(count) ** (1 / 3) / np.linalg.norm(points, axis=1))[:, None]

    def variation(cells):
        """SD / mean of the beads within a quarter of a radius of places inside the nucleus."""
        counts = np.array([(cdist(0.75 * ball(200), cell) < 0.25).sum(axis=1) for cell in cells])
        return counts.std() / counts.mean()

    return {
        "size_over_mean": {"least": size.min(), "most": size.max()},
        "beads_beyond": {r: (radius > r).mean() for r in (1, 1.1, 1.25)},
        "centroids_beyond": {r: (centroid > r).mean() for r in (1, 1.1)},
        "shells": SHELLS.tolist(),
        "density": (np.histogram(radius, SHELLS)[0] / radius.size / np.diff(SHELLS**3)).tolist(),
        "density_cv": variation(xyz[::20]),
        "density_cv_of_random_points": variation([ball(len(beads)) for _ in range(20)]),
    }


def held_out(folder):
    """The scorer's fits, on pairs that the springs were never fitted to and on the rest."""
    run = folder / "held-out.zarr"
    with patch.object(Population, "hold_out", True):
        gwchrom.sample(H1, run, preset="population", ploidy=2, force=True, nproc=1, progress=False)
    targets, contacts = Targets(**open_store(run).read_checkpoint("model")), run_input(run)
    xyz, beads = cells_of(run)
    bias = contacts.bins["bias"].to_numpy()
    bead = np.full((2, len(bias)), -1)
    bead[beads.groupby("bin_id").cumcount(), beads["bin_id"]] = np.arange(len(beads))
    with np.errstate(invalid="ignore"):
        balanced = contacts.matrix(np.arange(len(bias))) / np.outer(bias, bias)
    spans = [np.arange(span.start, span.stop) for span in contacts.spans]
    rows = [
        *_cis(targets, spans, balanced, xyz, bead),
        *_trans(targets, spans, balanced, xyz, bead),
    ]
    fits = pd.DataFrame(rows, columns=["pairs", "stratum", "exponent", "fit"])
    best = fits.groupby(["pairs", "stratum", "exponent"])["fit"].mean().groupby(level=[0, 1]).max()
    show("held-out", best.unstack().to_dict("index"))


def _cis(targets, spans, balanced, xyz, bead):
    for chrom, bins in enumerate(spans):
        pairs = targets.own(chrom, 0)
        core2 = (
            np.median((np.diff(xyz[:, bead[0, bins[bead[0, bins] >= 0]]], axis=1) ** 2).sum(2)) / 4
        )
        for offset in np.unique(np.geomspace(1, (bead[0, bins] >= 0).sum() // 2, 24).astype(int)):
            own = pairs[(pairs["second"] - pairs["first"] == offset) & (pairs["second"] >= 0)]
            if len(own) < 10:
                continue
            i, j = bins[own["first"]], bins[own["second"]]
            square = ((xyz[:, bead[:, i]] - xyz[:, bead[:, j]]) ** 2).sum(axis=3) + core2
            for exponent in EXPONENTS:
                predicted = (square ** (-exponent / 2)).mean(axis=(0, 1))
                # Spearman's formula. A diagonal holds out too few pairs to rank them alone.
                terms = 1 - 6 * (rankdata(balanced[i, j]) - rankdata(predicted)) ** 2 / (
                    len(i) ** 2 - 1
                )
                for name, chosen in (("held_out", own["held_out"]), ("fitted", ~own["held_out"])):
                    if chosen.any():
                        yield (
                            name,
                            "near" if offset < NEAR else "far",
                            exponent,
                            terms[chosen].mean(),
                        )


def _trans(targets, spans, balanced, xyz, bead):
    width = 1 << targets.block_level
    blocks = [bins[at : at + width] for bins in spans for at in range(0, len(bins), width)]
    blocks = [bins[bead[0, bins] >= 0] for bins in blocks]
    held = targets.trans["held_out"]
    for name, pairs in (("held_out", targets.trans[held]), ("fitted", targets.trans[~held][::9])):
        ends = [(blocks[pair["first"]], blocks[pair["second"]]) for pair in pairs]
        observed = [balanced[np.ix_(*two)].mean() for two in ends]
        probes = np.array([[b[[len(b) // 4, 3 * len(b) // 4]] for b in two] for two in ends])
        one, other = np.hstack(bead[:, probes[:, 0]]), np.hstack(bead[:, probes[:, 1]])
        predicted = np.zeros((len(EXPONENTS), len(pairs)))
        for cell in xyz:
            square = ((cell[one][:, None] - cell[other][:, :, None]) ** 2).sum(axis=3)
            square += np.median(square[::10]) / 25
            predicted += [(square ** (-e / 2)).sum(axis=(1, 2)) for e in EXPONENTS]
        for exponent, values in zip(EXPONENTS, predicted, strict=True):
            yield name, "trans", exponent, spearmanr(observed, values).statistic


def imaging(folder):
    """Three seeds, and one long run whose Monte Carlo error is small."""
    uri, width, _ = PEER_CASES["chr21-250kb"]
    run, files = folder / "chr21.zarr", {"loci": WANG[1], "nproc": 1}
    for options in (("--seed", 1), ("--seed", 2), ("--seed", 3), ("--draws", 5000)):
        cost = sample(uri, run, *POPULATION, "--resolution", width, *options)
        scores = gwchrom.validate(run, medians=WANG[2], **files).scores.set_index("measure")
        ours = scores[scores["predictor"] == scores["predictor"].iloc[0]]
        traces = DATA / "truth/Wang2016_chr21_traces_nm.tsv.gz"
        spread = gwchrom.validate(run, traces=traces, **files).spread
        figures = ours[["value", "value_lower", "value_upper"]].T.to_dict("list")
        figures["cv"] = {side: spread[side] for side in ("run", "traces")}
        show(f"chr21 {options[0]} {options[1]}", cost.row() | figures)


def mouse(folder):
    uri, run = PEER_CASES["mouse-10Mb"][0], folder / "mouse.zarr"
    show("mouse-10Mb", sample(uri, run, *POPULATION).row() | score(run, "--map", uri)["fit"])


def mixture(folder):
    uri = folder / "mixture.cool"
    folds = [simulate(uri, kind="structure", seed=seed, force=True).positions for seed in (1, 2)]
    truth = simulate(uri, positions=folds, fractions=[1, 1], force=True)
    for preset in PRESETS:
        cost = sample(uri, folder / "mixture.zarr", "--preset", preset, "--draws", 100, "-p", 1)
        xyz, beads = cells_of(folder / "mixture.zarr")
        i, j = np.triu_indices(len(beads), 1)
        bins, chrom = beads["bin_id"].to_numpy(), beads["chrom"].to_numpy()
        found, true = sum(map(pdist, xyz)), truth.mean_distance(bins[i], bins[j])
        error, cis = np.abs(found * np.median(true / found) / true - 1), chrom[i] == chrom[j]
        figures = {
            name: {"pearson": np.corrcoef(found[at], true[at])[0, 1], "error": error[at].mean()}
            for name, at in (("all", slice(None)), ("cis", cis), ("trans", ~cis))
        }
        show(f"mixture {preset}", {"exit": cost.status} | figures)


def radial(folder):
    """Of the small genome, whose radii vary little, and of a human one."""
    uri, run = folder / "diploid.cool", folder / "diploid.zarr"
    for genome, width in (("small", "200kb"), ("human", "10Mb")):
        bins = simulate(uri, chromosomes=genome, resolution=width, ploidy=2, force=True).bins
        for preset in PRESETS:
            cost = sample(uri, run, "--preset", preset, "--ploidy", 2, "--draws", 100, "-p", 1)
            xyz, beads = cells_of(run)
            found = pd.Series((xyz**2).sum(axis=2).mean(axis=0)).groupby(beads["bin_id"]).mean()
            figures = {"exit": cost.status, "spearman": found.corr(bins["radial"], "spearman")}
            show(f"radial {genome} {preset}", figures)


def growth(folder):
    for width, contacts in (("1Mb", 1.5e8), ("100kb", 3e8)):
        uri, run = folder / f"human_{width}.cool", folder / "growth.zarr"
        if not uri.exists():
            simulate(uri, chromosomes="human", resolution=width, contacts=contacts, seed=1)
        cost = sample(uri, run, *POPULATION, "--draws", 25, "--tune", 25, "-p", 1)
        show(f"growth {width}", cost.row() | {"beads": open_store(run).n_bins})


CASES = {case.__name__: case for case in (h1, held_out, imaging, mouse, mixture, radial, growth)}


def main():
    folder, cases = arguments(__doc__, CASES)
    sample(folder / "warm.cool", folder / "warm.zarr", *POPULATION, "--draws", 25)  # compiles
    for name in cases:
        CASES[name](folder)


if __name__ == "__main__":
    main()
