"""How often `gwchrom compare` calls loci that do not differ, and whether it finds those that do.

    python benchmarks/compare.py DATA WORK [--draws N] [-p N]

DATA holds the public maps. Maps and runs are made in WORK, where a second call finds them.
"""

import argparse
import logging
from pathlib import Path

import cooler
import numpy as np
import pandas as pd

import gwchrom
from gwchrom.analysis import compare
from gwchrom.simulation import read_truth

PUBLIC = {
    "HIC001": "chromosome/HIC001_chr22_hg19_100kb.cool",
    "HIC002": "chromosome/HIC002_chr22_hg19_100kb.cool",
    "HIC003": "chromosome/HIC003_chr22_hg19_100kb.cool",
    "GM06990": "papers/GM06990_chr19_hg18_100kb.cool",
    "K562": "papers/K562_chr19_hg18_100kb.cool",
}
SIMULATED = {"control1": 1, "control2": 2, "compact1": 3, "compact2": 4}  # seeds of the noise
VARIANTS = {"": {}, "w1": {"weight": 1}, "mcmc5c": {"preset": "mcmc5c", "resolution": "500kb"}}
COMPARISONS = [
    ("HIC001", "HIC002"),
    ("HIC001", "HIC003"),
    ("HIC002", "HIC003"),
    ("HIC001 HIC002", "HIC003"),
    ("HIC001 HIC003", "HIC002"),
    ("HIC002 HIC003", "HIC001"),
    ("HIC001", "thinned"),
    ("HIC002 HIC003", "thinned"),
    ("GM06990", "K562"),
    ("GM06990-w1", "K562-w1"),
    ("GM06990", "GM06990-w1"),
    ("GM06990-mcmc5c", "K562-mcmc5c"),
    ("HIC001-mcmc5c", "HIC002-mcmc5c"),
    ("control1", "control2"),
    ("control1", "compact1"),
    ("control2", "compact2"),
    ("control1 control2", "compact1 compact2"),
]


def thin(source: Path, target: Path, share: float) -> None:
    whole = cooler.Cooler(str(source))
    pixels = whole.pixels()[:]
    pixels["count"] = np.random.default_rng(0).binomial(pixels["count"].astype(int), share)
    cooler.create_cooler(str(target), whole.bins()[:], pixels[pixels["count"] > 0])


def compacted_domain(work: Path) -> pd.Series:
    """The control's top-level domain of median length."""
    domains = read_truth(work / "control1.cool").domains(level=0)
    return domains.loc[(domains["end"] - domains["start"]).sort_values().index[len(domains) // 2]]


def make_maps(data: Path, work: Path) -> dict[str, Path]:
    maps = {name: data / path for name, path in PUBLIC.items()}
    compared = {name for sides in COMPARISONS for name in sides if "-" in name}
    maps |= {name: maps[name.partition("-")[0]] for name in sorted(compared)}
    maps |= {name: work / f"{name}.cool" for name in ("thinned", *SIMULATED)}
    if not maps["thinned"].exists():
        thin(maps["HIC001"], maps["thinned"], 0.1)
    for name, seed in SIMULATED.items():
        if not maps[name].exists():
            compact = None
            if name.startswith("compact"):
                compact = "{}:{}-{}".format(*compacted_domain(work))
            gwchrom.simulate(maps[name], seed=1, noise_seed=seed, compact=compact)
    return maps


def score(work: Path, first: str, second: str) -> dict[str, object]:
    sides = [[work / f"{name}.zarr" for name in side.split()] for side in (first, second)]
    result = compare(*sides, nproc=1)
    loci = result.loci
    row = {
        "A": first,
        "B": second,
        "loci": loci.sizes["bin"],
        "called": int(loci["different"].sum()),
        "correlation": loci.attrs["correlation"],
        "structures": result.structures.attrs["purity"],
        "chains": result.chains.attrs["purity"],
        "apart": float(result.runs["distance"][0, -1]),
        "mixed": f"{int(result.runs['mixed'].sum())} of {result.runs.sizes['run']}",
    }
    if second.startswith("compact"):
        chrom, start, end = compacted_domain(work)
        inside = (loci["chrom"] == chrom) & (loci["start"] >= start) & (loci["end"] <= end)
        found = inside & loci["different"] & (loci["log2_ratio"] < 0)
        row["found"] = f"{int(found.sum())} of {int(inside.sum())}"
        gap = np.maximum(start - loci["end"], loci["start"] - end) / (loci["end"] - loci["start"])
        beside = (loci["chrom"] == chrom) & (gap < loci.attrs["window"])
        row["elsewhere"] = str(int((loci["different"] & ~beside).sum()))
        row["change"] = 2 ** float(loci["log2_ratio"][inside].median()) - 1
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--draws", type=int, help="per chain; by default, until mixed")
    parser.add_argument("-p", "--nproc", type=int)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    logging.getLogger("gwchrom").setLevel(logging.ERROR)
    for name, path in make_maps(options.data, options.work).items():
        if not (run := options.work / f"{name}.zarr").exists():
            settings = {"draws": options.draws, **VARIANTS[name.partition("-")[2]]}
            gwchrom.sample(path, run, nproc=options.nproc, progress=False, **settings)
    rows = [score(options.work, *sides) for sides in COMPARISONS]
    print(pd.DataFrame(rows).round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
