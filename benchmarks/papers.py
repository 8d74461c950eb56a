"""The results of docs/papers.md: the MCMC5C and ChromStruct presets against their papers."""

import numpy as np
import pandas as pd
from harness import DATA, H1, arguments, gwchrom, sample, score, show
from scipy.optimize import minimize
from scipy.spatial.distance import pdist

from gwchrom import analysis
from gwchrom.config import Settings
from gwchrom.contacts import read_contacts
from gwchrom.diagnostics import convergence
from gwchrom.presets.mcmc5c import shapes
from gwchrom.presets.mcmc5c.model import KAPPA, build_model, random_start
from gwchrom.presets.mcmc5c.original import energies_of
from gwchrom.store import open_store, read_tree

CHR14 = DATA / "papers/GM06990_chr14_hg18_1Mb.cool"
CHR19 = DATA / "papers/GM06990_chr19_hg18_100kb.cool"
CHR1Q = DATA / "papers/ChromStruct_chr1q_100kb.cool"
GLOBIN = [DATA / f"5C/Bau2011_{cell}_alpha-globin_hg18.tsv" for cell in ("GM12878", "K562")]
XIC = [DATA / f"5C/Nora2012_{cell}_Xic_mm9.tsv.gz" for cell in ("E14", "MEF")]
TEMPERED, ORIGINAL, ANNEALED = (
    ("--preset", name, "-p", 1) for name in ("mcmc5c", "mcmc5c-original", "chromstruct")
)


def mixing(run, cpu):
    found = score(run)["mixing"]
    strata = [stratum for stratum in found.values() if isinstance(stratum, dict)]
    ess, rhat = min(s["ess_q01"] for s in strata), max(s["rhat_max"] for s in strata)
    return {"mixed": found["mixed"], "rhat": rhat, "ess": ess, "ess_per_s": ess / cpu}


def rates(run):
    stats = open_store(run).read_stats()
    return {name: values.mean() for name, values in stats.items() if "acceptance" in name}


def mean_lp(run):
    return [round(lp) for lp in open_store(run).read_stats()["lp"].mean(axis=(1, 2))]


def chr14(folder):
    run = folder / "chr14.zarr"
    for seed in (0, 1):
        cost = sample(CHR14, run, *TEMPERED, "--seed", seed)
        figures = cost.row() | mixing(run, cost.cpu) | rates(run)
        show(f"chr14 mcmc5c {seed}", figures | {"lp": mean_lp(run)})


def chr14_original(folder):
    """For about as long as `chr14` takes: chains that are stuck have one ESS at any length."""
    run = folder / "chr14-original.zarr"
    for radius in (15, 40, 100):
        options = ("--step-radius", radius, "--max-sweeps", 40_960, "--draws", 250)
        cost = sample(CHR14, run, *ORIGINAL, *options)
        figures = cost.row() | mixing(run, cost.cpu) | open_store(run).attributes()["burn_in"]
        show(f"chr14 original {radius} nm", figures | rates(run) | {"lp": mean_lp(run)})


def agreement(folder):
    """Ten beads. Differences of mean distances are in Monte Carlo standard errors."""
    means, variances = [], []
    for preset, options in ((TEMPERED, ("--hops", 100)), (ORIGINAL, ())):
        run = folder / "small.zarr"
        cost = sample(CHR19, run, *preset, *options, "--region", "chr19:10M-11M")
        show(f"small {preset[1]}", cost.row() | mixing(run, cost.cpu))
        xyz = open_store(run).read_positions()
        values = np.array([[pdist(x) for x in chain] for chain in xyz], "f4").transpose(2, 0, 1)
        means.append(values.mean(axis=(1, 2)))
        variances.append(values.var(axis=(1, 2)) / convergence(values)["ess_bulk"])
    z = np.abs(means[0] - means[1]) / np.sqrt(sum(variances))
    show("agreement", {"worst_z": z.max(), "worst_share": np.abs(means[0] / means[1] - 1).max()})


def best_structure(run):
    store = open_store(run)
    lp = store.read_stats()["lp"].sum(axis=2)
    return store.read_positions()[np.unravel_index(lp.argmax(), lp.shape)].astype(float)


def globin_run(folder, index):
    run = folder / f"globin{index}.zarr"
    if not run.exists():
        cost = sample(GLOBIN[index], run, *TEMPERED)
        show(GLOBIN[index].name, cost.row() | mixing(run, cost.cpu))
    return run


def recovery(folder):
    """As in the paper, the truth is the best structure of a real table, with that table's pairs."""
    real = globin_run(folder, 0)
    truth, table = best_structure(real), pd.read_csv(GLOBIN[0], sep="\t")
    starts = open_store(real).read_table("posterior")["start"]
    i, j = (np.searchsorted(starts, table[name]) for name in ("start1", "start2"))
    mean = (
        open_store(real).attributes()["c_nm"] / np.linalg.norm(truth[i] - truth[j], axis=1)
    ) ** 2
    table["count"] = np.random.default_rng(0).normal(mean, np.sqrt(mean + KAPPA)).clip(0)
    table.to_csv(folder / "simulated.tsv", sep="\t", index=False)
    for seed in range(4):
        run = folder / "simulated.zarr"
        options = ("--chains", 1, "--draws", 250, "--seed", seed)
        sample(folder / "simulated.tsv", run, *TEMPERED, *options)
        scale = open_store(real).attributes()["c_nm"] / open_store(run).attributes()["c_nm"]
        found = best_structure(run) * scale
        turn, _ = shapes.superposition(found, truth)
        misses = np.linalg.norm(found @ turn - truth, axis=1) / np.sqrt(truth.var(axis=0).sum())
        figures = {"rmsd_over_rg": np.sqrt(np.mean(misses**2)), "median_miss": np.median(misses)}
        figures |= {"correlation": np.corrcoef(pdist(found), pdist(truth))[0, 1]}
        draws = open_store(run).read_positions()[0] * scale
        spread = shapes.superposition(draws, found)[1].mean() / (truth**2).sum()
        figures["draws_from_best"] = np.sqrt(spread)
        show(f"recovery {seed}", figures | {"mirrored": bool(np.linalg.det(turn) < 0)})


def descent(folder):
    """Restarted descent on the squared misfit of distances, absolute and relative."""
    lp = open_store(globin_run(folder, 0)).read_stats()["lp"]
    show("sampled", {"lp": np.quantile(lp, [0, 0.5, 1]).round().astype(int).tolist()})
    model = build_model(read_contacts(GLOBIN[0]), Settings(), 100)
    terms, implied = model.terms(2, np.inf), model.implied_distances(2)
    i, j = np.nonzero(np.triu(implied > 0))
    starts = random_start(model.terms(2, model.wall(2)), np.random.default_rng(0), 20)

    def misfit(flat, weight):
        apart = flat.reshape(-1, 3)[i] - flat.reshape(-1, 3)[j]
        distance, gradient = np.linalg.norm(apart, axis=1), np.zeros((model.beads, 3))
        miss = distance - implied[i, j]
        pull = (2 * weight * miss / distance)[:, None] * apart
        np.add.at(gradient, i, pull)
        np.add.at(gradient, j, -pull)
        return (weight * miss**2).sum(), gradient.ravel()

    for name, weight in (("absolute", 1.0), ("relative", implied[i, j] ** -2)):
        fits = [minimize(misfit, x.ravel(), (weight,), "L-BFGS-B", jac=True) for x in starts]
        lp = -energies_of(terms, np.array([fit.x.reshape(-1, 3) for fit in fits]))
        minima = len({f"{fit.fun:.4g}" for fit in fits})
        show(
            name,
            {"lp": np.quantile(lp, [0, 0.5, 1]).round().astype(int).tolist(), "minima": minima},
        )


def alpha(folder):
    run = folder / "alpha.zarr"
    for path in (GLOBIN[0], CHR14):
        options = ("--alpha", "auto", "--hops", 0, "--chains", 1, "--draws", 1)
        cost, store = sample(path, run, *TEMPERED, *options), open_store(run)
        scale = {name: store.attributes()[name] for name in ("alpha", "c_nm")}
        show(
            path.name,
            cost.row() | scale | {"curve": store.read_table("alpha_curve").to_dict("list")},
        )


def genome(folder):
    default = sample(H1, folder / "h1.zarr", "-p", 1)
    show("H1 default", default.row())
    run, draws = folder / "h1-original.zarr", 50
    cpu = sample(H1, run, *ORIGINAL, "--max-sweeps", 5120, "--draws", draws).cpu
    while cpu < 10 * default.cpu:
        draws += 25
        cpu += gwchrom("resume", run, "--draws", draws, "-p", 1, "--quiet").cpu
    figures = {"cpu_s": cpu, "draws": draws} | open_store(run).attributes()["burn_in"]
    show("H1 original", figures | mixing(run, cpu) | rates(run))


def chromstruct(folder):
    # 151.5-155.1 Mb and 162-165.5 Mb, in a file that starts at 150.28 Mb.
    regions = ("chr1q_region:1.3M-4.8M", "chr1q_region:11.7M-15.2M")
    for options in (("--tolerance", 1e-5), ("--tolerance", 1e-2), ("--reuse", 3)):
        run = folder / f"chr1q{options[1]}.zarr"
        cost, store = sample(CHR1Q, run, *ANNEALED, *options), open_store(run)
        stats, (whole,) = store.read_stats(), read_tree(store).children
        figures = {
            "spread": stats["lp"].std() / -stats["lp"].mean(),
            "mean_score": -stats["lp"].mean(),
            "cycles": np.median(stats["cycles"]),
            "normal_p": float(analysis.score_normality(run)["p"][0]),
            "blocks": " ".join(str(block.stop - block.start) for block in whole.children),
        }
        show(f"chromstruct {options[0]} {options[1]}", cost.row() | figures)
        fit = analysis.coadded_map(run, run.with_suffix(".cool"), force=True, nproc=1)
        show("co-added", fit.sel(stratum="cis").to_pandas().to_dict() | {"nm": fit.threshold_nm})
        sizes = analysis.compare_regions(run, *regions, nproc=1).isel(separation=[4, 9, 19, 29])
        figures = {"ratio": sizes["mean1"] / sizes["mean2"], "p": sizes["p"]}
        show("0.5, 1, 2 and 3 Mb", {name: v.to_numpy().tolist() for name, v in figures.items()})


def halves(path, folder):
    """Two tables that share the reads of one at random."""
    table = pd.read_csv(path, sep="\t")
    half = np.random.default_rng(0).binomial(table["count"], 0.5)
    for index, count in enumerate((half, table["count"] - half)):
        table.assign(count=count).to_csv(folder / f"half{index}.tsv", sep="\t", index=False)
        yield folder / f"half{index}.tsv"


def cell_types(folder):
    def purity(name, runs, **figures):
        found = analysis.compare(*runs, nproc=1)
        purities = {"structures": found.structures.purity, "chains": found.chains.purity}
        apart = float(found.runs["distance"][0, 1])
        show(name, purities | {"apart": apart, "mixed": found.loci.mixed} | figures)

    purity("globin mcmc5c", [globin_run(folder, index) for index in (0, 1)])
    for name, tables, options in (("globin", GLOBIN, ()), ("Xic", XIC, ("--resolution", "50kb"))):
        for kind, paths in (("cell types", tables), ("halves", halves(tables[0], folder))):
            runs = [folder / f"{name}-{side}.zarr" for side in "ab"]
            for seed, (path, run) in enumerate(zip(paths, runs, strict=True)):
                sample(path, run, "-p", 1, "--seed", seed, *options)
            purity(f"{name} default, {kind}", runs)
    runs = [folder / f"Xic-{side}.zarr" for side in "ab"]
    for path, run in zip(XIC, runs, strict=True):
        sample(path, run, *TEMPERED, "--resolution", "50kb", "--max-sweeps", 3000)
    purity("Xic mcmc5c", runs)


if __name__ == "__main__":
    every = (
        chr14,
        chr14_original,
        agreement,
        recovery,
        descent,
        alpha,
        chromstruct,
        cell_types,
        genome,
    )
    cases = {case.__name__: case for case in every}
    folder, chosen = arguments(__doc__, cases)
    for preset in (TEMPERED, ORIGINAL, ANNEALED):  # to compile their kernels
        options = ("--region", "chr1", "--chains", 2, "--draws", 1)
        sample(folder / "warm.cool", folder / "warm.zarr", *preset, *options)
    for name in chosen:
        cases[name](folder)
