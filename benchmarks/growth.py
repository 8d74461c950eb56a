"""One simulated human genome at 1 Mb, 100 kb and 10 kb: how the cost grows with beads.

The 10 kb case takes about half an hour, and makes only 25 draws per chain. The time per draw is
that of resuming for 25 more draws, less that of a resume with nothing to do. `plot` draws the cases
that have been run, into docs/images/growth.png.
"""

import json
from pathlib import Path

from harness import arguments, gwchrom, sample, score, show

# A case is its bin width, its contacts, and the options of the run.
MAPS = {
    "1Mb": (1_000_000, 1.5e8, ()),
    "100kb": (100_000, 3e8, ()),
    "10kb": (10_000, 2.45e8, ("--draws", 25)),
}
PICTURE = Path(__file__).resolve().parents[1] / "docs/images/growth.png"


def measure(folder, name):
    resolution, contacts, options = MAPS[name]
    uri, run = folder / f"human_{name}.cool", folder / f"human_{name}.zarr"
    if not uri.exists():
        size = ("--chromosomes", "human", "--resolution", resolution, "--contacts", contacts)
        gwchrom("simulate", "-o", uri, "--seed", 1, *size)
    cost = sample(uri, run, *options)
    scored = score(run)
    chains, draws, beads, _ = scored["shape"]
    figures = cost.row() | scored | {"beads": beads, "verdict": cost.output}
    idle = gwchrom("resume", run, "--quiet", "--draws", draws)
    more = gwchrom("resume", run, "--quiet", "--draws", draws + 25)
    figures["cpu_s_per_draw"] = (more.cpu - idle.cpu) / (25 * chains)
    figures["verdict_after_more"] = more.output
    (folder / f"human_{name}.json").write_text(json.dumps(figures))
    show(name, figures)


def plot(folder):
    import matplotlib.pyplot as plt
    import numpy as np

    rows = [json.loads((folder / f"human_{name}.json").read_text()) for name in MAPS]
    beads = np.array([row["beads"] for row in rows])
    panels = {"cpu_s_per_draw": ("CPU seconds per draw", 1.15), "memory_gb": ("Peak GB", 1)}
    figure, axes = plt.subplots(1, 2, figsize=(7, 2.8), layout="constrained")
    for ax, (key, (label, limit)) in zip(axes, panels.items(), strict=True):
        values = np.array([row[key] for row in rows])
        ax.loglog(beads, values, "o-", color="#0072b2", label="measured")
        ax.loglog(beads, values[0] * (beads / beads[0]) ** limit, ":k", label=f"beads^{limit}")
        ax.set(xlabel="Beads", ylabel=label)
        ax.legend(frameon=False)
        show(key, {"exponents": (np.diff(np.log(values)) / np.diff(np.log(beads))).tolist()})
    figure.savefig(PICTURE, dpi=100)


def main():
    folder, cases = arguments(__doc__, [*MAPS, "plot"])
    for name in cases:
        plot(folder) if name == "plot" else measure(folder, name)


if __name__ == "__main__":
    main()
