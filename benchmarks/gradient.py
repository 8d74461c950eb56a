"""The cost of the gradient per real pair: python benchmarks/gradient.py [MAP ...]

It is timed as the sampler calls it, chromosome by chromosome, with padding, short rows, centroids
and bonds. A plain float64 loop over the same pairs, and the processor's own rate of arithmetic, are
timed in the same run. By default the map is the human one at 1 Mb.
"""

import os
import re
import sys
import time

os.environ["GWCHROM_JIT_CACHE"] = "0"  # numba cannot show the assembly of a cached kernel

import numba
import numpy as np
from harness import H1, show

from gwchrom import Settings
from gwchrom._jit import kernel
from gwchrom._simd import LANES, load, store
from gwchrom.contacts import read_contacts
from gwchrom.model import pieces
from gwchrom.model._kernels import gradient, unpack
from gwchrom.samplers import start
from gwchrom.samplers.moves import trajectory_steps
from gwchrom.scheduling.default import DefaultMethod

TRIALS = 7  # the quickest counts, since other jobs only ever add time
ARITHMETIC = re.compile(r"^\s+v(add|sub|mul|fn?m(?:add|sub)|max|rsqrt|rcp)\d*(ps|ss)\s(.*)", re.M)


@kernel
def ours(packed, positions, steps):
    for chrom in range(len(steps)):
        terms, xyz = unpack(packed, chrom, positions)
        grad = np.empty((6, xyz.shape[1]), np.float32)
        for _ in range(steps[chrom]):
            gradient(terms, xyz, grad)


@numba.njit
def plain(xyz, first, second, count, exposure, core2, k, alpha, grad):
    """The counts' terms alone."""
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        dx, dy, dz = xyz[i, 0] - xyz[j, 0], xyz[i, 1] - xyz[j, 1], xyz[i, 2] - xyz[j, 2]
        square = dx * dx + dy * dy + dz * dz + core2[pair]
        mean = exposure[pair] * square ** (-alpha / 2)
        pull = alpha * k * (count[pair] - mean) / ((mean + k) * square)
        grad[i, 0] += pull * dx
        grad[i, 1] += pull * dy
        grad[i, 2] += pull * dz
        grad[j, 0] -= pull * dx
        grad[j, 1] -= pull * dy
        grad[j, 2] -= pull * dz


@kernel
def multiply_adds(values, rounds):
    """Ten independent chains, which keep the multipliers full."""
    x = load(values, 0)
    a, b, c, d, e, f, g, h, i, j = x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9
    for _ in range(rounds):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    store(values, LANES, a + b + c + d + e + f + g + h + i + j)


def nanoseconds(function, *arguments):
    function(*arguments)
    times = []
    for _ in range(TRIALS):
        began = time.process_time_ns()
        function(*arguments)
        times.append(time.process_time_ns() - began)
    return min(times)


def inner_loop():
    """The arithmetic of the loop over slots, which is the shortest to have both estimates."""
    assembly = gradient.inspect_asm(gradient.signatures[0])
    loops = [b for b in re.split(r"\n\.LBB\w+:", assembly) if "vrsqrtps" in b and "vrcpps" in b]
    if not loops:
        raise SystemExit("The assembly has no AVX loop. This benchmark reads only x86's.")
    found = ARITHMETIC.findall(min(loops, key=len))
    if not all(kind == "ps" and "%ymm" in operands for _, kind, operands in found):
        raise SystemExit("The loop over slots is not vectorised at full width.")
    return [name for name, _, _ in found]


def measure(uri):
    _, model, plan, _ = DefaultMethod.prepare(read_contacts(uri), Settings())
    rng, chroms = np.random.default_rng(0), model.chromosomes
    walks = [rng.normal(size=(3, n)).cumsum(axis=1) * model.typical2[0] ** 0.5 for n in model.beads]
    xyz = start.scatter(model, walks, rng).xyz
    own = [
        pieces.held_piece(model, plan.weights, pieces.whole(model, c), coupled=False)
        for c in chroms
    ]
    steps, pairs = (
        np.array(list(map(trajectory_steps, model.beads))),
        np.diff(model.pair_starts[:-1]),
    )
    cost = nanoseconds(ours, pieces.pack(model, own), xyz, steps) / (pairs @ steps)

    cis, wide = slice(pairs.sum()), np.ascontiguousarray(xyz.T, float)
    columns = (
        model.count[cis].astype(float),
        model.exposure[cis].astype(float),
        model.core2[model.level[cis]],
    )
    arguments = (wide, model.first[cis], model.second[cis], *columns, 0.2, model.alpha)
    reference = nanoseconds(plain, *arguments, np.zeros_like(wide)) / pairs.sum()

    # Sums and differences may have units of their own, so the limit counts only the others.
    operations = inner_loop()
    products = sum(name not in ("add", "sub") for name in operations)
    each = nanoseconds(multiply_adds, np.full(2 * LANES, 0.5, np.float32), 10**6) / 10**7
    return {
        "pairs": pairs.sum(),
        "lanes_filled": pairs.sum() / (LANES * sum(len(piece.slots) for piece in own)),
        "ns_per_pair": cost,
        "plain_ns_per_pair": reference,
        "times_faster": reference / cost,
        "vector_operations": len(operations),
        "of_them_on_multipliers": products,
        "times_the_limit": cost / (products * each / LANES),
    }


if __name__ == "__main__":
    for uri in sys.argv[1:] or [H1]:
        show(str(uri), measure(uri))
