"""Default runs of the public maps: cost, mixing and fit, as the outside scorer sees them."""

from harness import DATA, H1, arguments, sample, score, show

import gwchrom

GPSEQ = ("--radial", DATA / "truth/GPSeq_DamID_HAP1_hg19_1Mb.tsv", "gpseq_score")
RING = ("--circular", "all")
# A case is its map, its options, and the scorer's.
CASES = {
    **{f"h1-seed{seed}": (H1, ("--seed", seed), GPSEQ) for seed in (1, 2, 3)},
    "h1-diploid": (H1, ("--seed", 1, "--ploidy", 2), GPSEQ),
    "mouse-1Mb": (DATA / "genome/mouse_CN_mm9_1Mb_sampled.cool", (), ()),
    "mouse-10Mb": (DATA / "genome/mouse_CN_mm9_10Mb.cool", (), ()),
    "fly": (DATA / "genome/fly_4DNFI8DRD739_dm6_100kb.cool", (), ()),
    "yeast-10kb": (DATA / "genome/yeast_10kb.cool", (), ()),
    "gm12878-deep": (DATA / "genome/human_GM12878_chr1-3_hg19_1Mb.cool", (), ()),
    "gm12878-shallow": (DATA / "genome/human_GM12878_shallow_hg19_2Mb.cool", (), ()),
    "chr20-50kb": (DATA / "chromosome/Rao2014_chr20_hg19_50kb.cool", (), ()),
    "chr20-25kb": (DATA / "chromosome/IMR90_chr20_hg18_25kb.cool", (), ()),
    "yeast-2kb": (DATA / "genome/yeast_W303_G1_2kb.cool", (), ()),
    "fly-fragments": (DATA / "chromosome/fly_chrX_fragments.cool", (), ()),
    "caulobacter": (DATA / "genome/bacterium_Caulobacter_10kb.cool", RING, ()),
    "ecoli": (DATA / "genome/bacterium_Ecoli_10kb.cool", RING, ()),
    "bsubtilis": (DATA / "genome/bacterium_Bsubtilis_10kb.cool", RING, ()),
}


def radial_by_chromosome(run):
    """Spearman of chromosomes' mean radius and GPSeq, which works at any bin width."""
    import pandas as pd

    position = gwchrom.open_ensemble(run)["posterior"].position[:, ::10]
    radius = ((position - position.mean("bin")) ** 2).sum("axis") ** 0.5
    ours = pd.Series(radius.mean(("chain", "draw")).values).groupby(position.chrom.values).mean()
    measured = pd.read_csv(GPSEQ[1], sep="\t").groupby("chrom")[GPSEQ[2]].mean()
    return ours.corr(measured, method="spearman")


def main():
    folder, cases = arguments(__doc__, CASES)
    for name in cases:
        uri, options, scoring = CASES[name]
        run, twin = folder / f"{name}.zarr", folder / "h1-seed1.zarr"
        cost = sample(uri, run, *options)
        if name.startswith("h1-seed") and run != twin and twin.exists():
            scoring = (*scoring, "--twin", twin)
        predicted = gwchrom.inspect(uri, ploidy=1 + ("--ploidy" in options)).estimate
        disk = sum(file.stat().st_size for file in run.rglob("*") if file.is_file())
        figures = cost.row() | score(run, "--map", uri, *scoring)
        figures["estimate_over_actual"] = {
            "cpu": predicted.cpu_seconds / cost.cpu,
            "memory": predicted.memory_bytes / 1e9 / cost.memory,
            "disk": predicted.disk_bytes / disk,
        }
        if name == "gm12878-shallow":
            figures["radial_by_chromosome"] = radial_by_chromosome(run)
        show(name, figures)


if __name__ == "__main__":
    main()
