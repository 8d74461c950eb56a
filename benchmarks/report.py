"""The size and cost of reports: python benchmarks/report.py WORK [RUN.zarr ...]

It measures the given runs, then a store of 300,000 beads of random walks that it writes in WORK.
That store has no input map, so its cost leaves out reading one.
"""

import sys
from pathlib import Path

import numpy as np
from harness import gwchrom, show

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from stored_runs import new_store

from gwchrom.store import SEGMENT_DRAWS

CHROMOSOMES, BEADS = 24, 12_500


def write_large(path):
    rng = np.random.default_rng(0)
    with new_store(path, force=True, sizes=[BEADS] * CHROMOSOMES, domain=100) as writer:
        for chain in range(writer.store.chains):
            steps = 15 * rng.standard_normal((SEGMENT_DRAWS, CHROMOSOMES, BEADS, 3), np.float32)
            writer.store.write_draws(chain, 0, steps.cumsum(axis=2).reshape(SEGMENT_DRAWS, -1, 3))
            writer.store.write_stats(chain, 0, {"lp": rng.normal(size=steps.shape[:2])})
        writer.commit(SEGMENT_DRAWS)


if __name__ == "__main__":
    work, *runs = map(Path, sys.argv[1:])
    write_large(work / "large.zarr")
    for run in (*runs, work / "large.zarr"):
        page = work / f"{run.stem}.html"
        cost = gwchrom("report", run, "-o", page, "--force", "-p", "1")
        show(run.name, {"mb": page.stat().st_size / 1e6, "cpu_s": cost.cpu, "gb": cost.memory})
