"""Do 90% intervals cover the true distances, on maps simulated from one known structure?

Counts fix no unit of length, so each ensemble is first rescaled by one factor. With `known`, the
run is given the true biases; otherwise it balances the map, as a default run does.
"""

import numpy as np
from harness import arguments, sample, show

import gwchrom

SEEDS = (1, 2, 3)
CASES = {
    "weight1-known": ("--weight", 1, "--clr-weight-name", "true_weight"),
    "weight1": ("--weight", 1),
    "auto": (),
}


def simulated(path, seed):
    truth = gwchrom.simulate(
        path, kind="structure", chromosomes="8M,6M,5M,4M", resolution=200_000, seed=seed, force=True
    )
    return truth.positions


def coverage(run, positions):
    posterior = gwchrom.open_ensemble(run)["posterior"]
    xyz = posterior.position.values.reshape(-1, posterior.sizes["bin"], 3)
    true_xyz = positions[posterior.bin_id.values]
    first, second = np.triu_indices(len(true_xyz), 1)
    true = np.linalg.norm(true_xyz[first] - true_xyz[second], axis=-1)
    drawn = np.linalg.norm(xyz[:, first] - xyz[:, second], axis=-1)
    low, middle, high = np.quantile(drawn, [0.05, 0.5, 0.95], axis=0)
    scale = np.median(middle / true)
    return {
        "covered": np.mean((low <= scale * true) & (scale * true <= high)),
        "scale": scale,
        "width": np.median((high - low) / middle),
    }


def main():
    folder, cases = arguments(__doc__, CASES)
    for seed in SEEDS:
        uri, run = folder / "structure.cool", folder / "structure.zarr"
        positions = simulated(uri, seed)
        for name in cases:
            cost = sample(uri, run, "--seed", seed, "--draws", 300, *CASES[name])
            show(name, {"seed": seed, "exit": cost.status, **coverage(run, positions)})


if __name__ == "__main__":
    main()
