"""What the decomposition and the weights each buy on the human map, at about equal CPU time.

The default run of benchmarks/maps.py is the comparison. Without the decomposition the density is
the same, up to the noise in choosing its weights.
"""

from harness import H1, arguments, sample, score, show

CASES = {
    "undecomposed": ("--no-decompose", "--draws", 400),
    "weight1": ("--weight", 1, "--max-sweeps", 750),
}


def main():
    folder, cases = arguments(__doc__, CASES)
    for name in cases:
        run = folder / f"{name}.zarr"
        cost = sample(H1, run, "--seed", 1, *CASES[name])
        show(name, cost.row() | score(run, "--map", H1) | {"verdict": cost.output})


if __name__ == "__main__":
    main()
