"""Do domain boundaries leave a mark? A region is sampled with them, without, and with them moved.

Each run is compared with the first: the root mean square of the log ratio of mean distances, for
pairs that cross a boundary and for those that do not. New seeds set the scale of such differences.
"""

import numpy as np
import pandas as pd
from harness import DATA, arguments, sample, score, show

import gwchrom

MAP = DATA / "chromosome/Rao2014_chr20_hg19_50kb.cool"
REGION = ("--region", "chr20:30M-55M", "--draws", 600)
CASES = {
    "new-seed": ("--seed", 2),
    "another-seed": ("--seed", 3),
    "undecomposed": ("--seed", 4, "--no-decompose"),
    "moved": ("--seed", 5, "--domains"),
}


def mean_distances(run, first, second):
    xyz = gwchrom.open_ensemble(run)["posterior"].position.values
    return np.linalg.norm(xyz[:, :, first] - xyz[:, :, second], axis=-1).mean(axis=(0, 1))


def main():
    folder, cases = arguments(__doc__, CASES)
    reference, bed = folder / "seams.zarr", folder / "moved.bed"
    sample(MAP, reference, *REGION, "--seed", 1)
    ensemble = gwchrom.open_ensemble(reference)
    tree = ensemble["hierarchy"].to_dataset().to_dataframe()
    starts = ensemble["posterior"].start.values
    leaves = tree[~tree.index.isin(tree["parent"])]
    middles = (leaves["start"] + leaves["end"]).to_numpy() // 100_000 * 50_000
    moved = pd.DataFrame({"chrom": "chr20", "start": middles[:-1], "end": middles[1:]})
    moved.to_csv(bed, sep="\t", header=False, index=False)

    rng = np.random.default_rng(0)
    first = rng.integers(0, len(starts) - 16, 2000)
    second = first + rng.integers(1, 16, len(first))
    domain = np.searchsorted(leaves["start"], starts, side="right")
    crosses = domain[first] != domain[second]
    expected = mean_distances(reference, first, second)
    show("reference", score(reference, "--map", MAP)["fit"])
    for name in cases:
        run = folder / f"seams-{name}.zarr"
        cost = sample(MAP, run, *REGION, *CASES[name], *[bed] * (name == "moved"))
        change = np.log(mean_distances(run, first, second) / expected)
        figures = {
            "exit": cost.status,
            "across": np.sqrt(np.mean(change[crosses] ** 2)),
            "within": np.sqrt(np.mean(change[~crosses] ** 2)),
            "across_minus_within": change[crosses].mean() - change[~crosses].mean(),
        }
        show(name, figures | score(run, "--map", MAP)["fit"])


if __name__ == "__main__":
    main()
