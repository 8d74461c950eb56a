"""NUTS on an exported density, in nutpie's environment: DENSITY.npz DRAWS.npy CPU_SECONDS

One chain, with nutpie's own warm-up of the step and the mass matrix, runs until the time is spent:
four would each need that warm-up. It prints its figures as JSON.
"""

import json
import sys
import time
from contextlib import suppress

import numba
import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

WARM_UP_SHARE, USUAL_STEPS, WARM_UP_DRAWS = 0.35, 500, (50, 1000)
MOST_DRAWS = 20_000
compiled = numba.njit(fastmath=True, error_model="numpy")
ZERO, ONE, TWO, HALF, THIRD, QUARTER, SERIES_BELOW = np.float32([0, 1, 2, 0.5, 1 / 3, 0.25, 0.03])


@compiled
def separations(x, node, bead, share, first, second, nodes, apart):
    nodes[:] = 0
    for k in range(node.size):
        for axis in range(3):
            nodes[node[k], axis] += share[k] * x[bead[k], axis]
    for k in range(first.size):
        for axis in range(3):
            apart[axis, k] = nodes[first[k], axis] - nodes[second[k], axis]


@compiled
def pair_terms(apart, ratio, core2, count, k, spring, repulsion, reach, logs, slope):
    """Leaves each cost's slope in d², and in `logs` two numbers to take logs of, and the rest."""
    for p in range(ratio.size):
        d2 = apart[0, p] * apart[0, p] + apart[1, p] * apart[1, p] + apart[2, p] * apart[2, p]
        soft, overlap = d2 + core2[p], max(ONE - d2 * reach[p], ZERO)
        odds = ratio[p] * soft * np.sqrt(soft)  # dispersion / mean
        # In float32, 1 + odds would round away what a count of 100,000 says.
        small = odds < SERIES_BELOW
        series = count[p] * odds * (ONE - odds * (HALF - odds * (THIRD - odds * QUARTER)))
        logs[0, p], logs[1, p] = ONE if small else ONE + odds, ONE + ONE / odds
        misfit = np.float32(1.5) * (count[p] * odds - k[p]) / ((ONE + odds) * soft)
        slope[p] = misfit + spring[p] - TWO * repulsion[p] * overlap * reach[p]
        priors = spring[p] * d2 + repulsion[p] * overlap * overlap
        logs[2, p] = priors + (series if small else ZERO)


@compiled
def pair_cost(logs, count, k):
    total = 0.0
    for p in range(count.size):
        total += count[p] * logs[0, p] + k[p] * logs[1, p] + logs[2, p]
    return total


@compiled
def pull_back(x, node, bead, share, first, second, nodes, apart, slope, confined, wall):
    """The cost of the nucleus, and the gradient of the log density."""
    force, total = np.zeros_like(nodes), 0.0
    for k in range(first.size):
        for axis in range(3):
            pull = TWO * slope[k] * apart[axis, k]
            force[first[k], axis] -= pull
            force[second[k], axis] += pull
    for k in confined:
        beyond = max(nodes[k, 0] ** 2 + nodes[k, 1] ** 2 + nodes[k, 2] ** 2 - 1, 0)
        total += wall * beyond**2
        for axis in range(3):
            force[k, axis] -= 4 * wall * beyond * nodes[k, axis]
    gradient = np.zeros_like(x)
    for k in range(node.size):
        for axis in range(3):
            gradient[bead[k], axis] += share[k] * force[node[k], axis]
    return total, gradient


class Density:
    """In float32, with vectorised arithmetic and NumPy's vectorised logarithm."""

    def __init__(self, table):
        assert table["alpha"] == 3
        node, bead, first, second = (
            table[name].astype(np.uint32) for name in ("node", "bead", "first", "second")
        )
        self.slope, self.logs = np.empty(first.size, "f4"), np.empty((3, first.size), "f4")
        self.apart, nodes = np.empty((3, first.size), "f4"), np.empty((node.max() + 1, 3), "f4")
        self.geometry = node, bead, table["share"].astype("f4"), first, second, nodes, self.apart
        k = table["dispersion"]
        terms = (k / table["exposure"], table["core2"], table["count"], k * table["seen"])
        priors = (table["spring"] / 2, table["repulsion"], 1 / table["range2"])
        self.terms = [values.astype("f4") for values in (*terms, *priors)]
        self.nucleus, self.calls = (table["confined"], float(table["wall"])), 0

    def __call__(self, flat):
        self.calls += 1
        x = flat.reshape(-1, 3).copy()
        separations(x, *self.geometry)
        pair_terms(self.apart, *self.terms, self.logs, self.slope)
        np.log(self.logs[:2], out=self.logs[:2])
        cost = pair_cost(self.logs, *self.terms[2:4])
        wall, gradient = pull_back(x, *self.geometry, self.slope, *self.nucleus)
        return -(cost + wall), gradient.ravel()


def check(density, starts, energies):
    """How far its log density differences are from gwchrom's. Its gradient must be its slope."""
    mismatch = np.ptp([density(x)[0] + energy for x, energy in zip(starts, energies, strict=True)])
    assert mismatch < 0.05, f"log density differences are {mismatch} from gwchrom's"
    gradient = density(starts[0])[1]
    nudge = 0.1 * gradient / (gradient @ gradient)
    rise = density(starts[0] + nudge)[0] - density(starts[0] - nudge)[0]
    assert abs(rise - 0.2) < 0.02, f"the log density rises by {rise}, and not 0.2"
    return mismatch


def main(path, output, seconds):
    table = dict(np.load(path))
    density, starts = (
        Density(table),
        table["starts"].reshape(len(table["starts"]), -1).astype(float),
    )
    mismatch, began = check(density, starts, table["energies"]), time.process_time()
    for _ in range(100):
        density(starts[0])
    each = (time.process_time() - began) / 100
    warm_up = int(np.clip(WARM_UP_SHARE * seconds / (each * USUAL_STEPS), *WARM_UP_DRAWS))
    draws, clock = [], []

    def record(x):
        draws.append(x.astype("f4").reshape(-1, 3))
        clock.append((time.process_time(), density.calls))
        return {"first": np.array(x[:1])}

    model = from_pyfunc(
        starts.shape[1],
        lambda: density,
        lambda *seeds: record,
        [np.dtype("float64")],
        [(1,)],
        ["first"],
        make_initial_point_fn=lambda seed: starts[0].copy(),
    )
    options = {"chains": 1, "seed": 0, "progress_bar": False, "blocking": False}
    began = time.process_time()
    sampler = nutpie.sample(model, tune=warm_up, draws=MOST_DRAWS, return_raw_trace=True, **options)
    while time.process_time() - began < seconds:
        with suppress(TimeoutError):
            sampler.wait(timeout=0.2)
            break
    else:
        sampler.abort()
    if len(draws) <= warm_up:
        raise SystemExit(f"NUTS made {len(draws)} of {warm_up} draws of warm-up in {seconds} s")
    cpu, steps = np.subtract(clock[-1], clock[warm_up - 1])
    np.save(output, [draws[warm_up:]])
    figures = {
        "cpu_s": cpu,
        "warm_up_cpu_s": clock[warm_up - 1][0] - began,
        "warm_up_draws": warm_up,
        "steps_per_draw": steps / (len(draws) - warm_up),
        "ns_per_pair": 1e9 * cpu / steps / len(table["first"]),
        "log_density_mismatch": mismatch,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
