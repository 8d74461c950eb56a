"""5C tables drawn from a known structure under the MCMC5C noise model."""

import numpy as np
import pandas as pd

WIDTH = 2000  # bp per fragment


def curve(beads, seed=0):
    """A smooth random walk with unit steps."""
    steps = np.random.default_rng(seed).normal(size=(beads + 1, 3))
    steps = steps[1:] + 0.5 * steps[:-1]
    return np.cumsum(steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)


def table(xyz, *, depth=2000.0, alpha=2.0, alternate=False, sd=None):
    """With `alternate`, only even fragments meet odd ones. `sd` is a share of the mean."""
    i, j = np.triu_indices(len(xyz), 1)
    if alternate:
        i, j = i[(j - i) % 2 == 1], j[(j - i) % 2 == 1]
    mean = depth * np.linalg.norm(xyz[i] - xyz[j], axis=1) ** -alpha
    noise = np.sqrt(mean + 10) if sd is None else sd * mean
    count = np.random.default_rng(1).normal(mean, noise).clip(0).round(2)
    columns = {}
    for side, bead in (("1", i), ("2", j)):
        columns |= {f"chrom{side}": "chr7", f"start{side}": bead * WIDTH}
        columns[f"end{side}"] = (bead + 1) * WIDTH
    return pd.DataFrame(columns | {"count": count} | ({} if sd is None else {"sd": noise}))


def saved(frame, path):
    frame.to_csv(path, sep="\t", index=False)
    return path
