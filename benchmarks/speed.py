"""The cost of every feature and peer: python benchmarks/speed.py FOLDER [NAME ...]

Each feature runs as a command and as a Python call, on a small input and on one with ten times the
bins. A call's cost leaves out imports. CPU time is that of all threads and child processes; a local
run is one process, so its peak memory is the whole. Rows are lines of JSON; a table follows.
"""

import argparse
import os
import subprocess
import sys
from contextlib import suppress
from fnmatch import fnmatch
from importlib import import_module
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory

import features
from calls import apart, limit_cpu, namespace, timed_call
from harness import gwchrom, show, timed, yardstick

PEERS = {
    "phic": ("mouse-10Mb", "chr21-250kb"),
    "nuts": ("chr14-1Mb", "chr1-1Mb", "chr20-50kb", "mouse-10Mb"),
}
FEATURES = ["start-up", "compilation", *features.features(0)]
NAMES = [*FEATURES, "gradient", *(f"{p}-{case}" for p, cases in PEERS.items() for case in cases)]
_TINY = ("--chromosomes", "5M,3M", "--resolution", 200_000)


def command(folder, arguments):
    with (folder / "stderr.txt").open("w") as log:
        cost = timed(*arguments, cwd=folder, stderr=log, preexec_fn=limit_cpu)
    return cost, (folder / "stderr.txt").read_text()[-300:]


def measure(folder, name, sizes):
    """A row for each interface."""
    rows = {}
    for size in sizes:
        home, width = folder / size, features.SIZES[size]
        home.mkdir(exist_ok=True)
        feature = features.features(width)[name]
        apart(home, features.prepare, width, str(feature))
        for interface, code in zip(("command", "python"), feature, strict=True):
            if code is None:
                continue
            features.reset(home, name)
            if interface == "command":
                cost, log = command(home, code)
            else:
                cost = timed_call(home, code)
                log = cost.output
            row = rows.setdefault(interface, {"interface": interface})
            row[size] = cost.row() if cost.status in (0, 3) else {"exit": cost.status, "error": log}
    for row in rows.values():
        if len(sizes) == 2:
            row["growth"] = row["large"].get("cpu_s", nan) / row["small"].get("cpu_s", nan)
    return list(rows.values())


def start_up():
    costs = [gwchrom("--help") for _ in range(5)]
    return [{"interface": "command", "small": sorted(costs, key=lambda cost: cost.cpu)[2].row()}]


def compilation(folder):
    """A first default run, with an empty cache, less the same run again."""
    gwchrom("simulate", "-o", folder / "tiny.cool", "--force", *_TINY)
    run = ("-m", "gwchrom", "sample", "tiny.cool", "-o", "tiny.zarr", "-f", "-q", "--draws", 50)
    with TemporaryDirectory() as cache:
        options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": cache}}
        first, second = (timed(*run, **options) for _ in range(2))
    if first.status not in (0, 3):
        return [{"interface": "command", "small": {"exit": first.status, "error": "see stderr"}}]
    extra = {key: first.row()[key] - second.row()[key] for key in ("yardsticks", "cpu_s", "wall_s")}
    return [{"interface": "command", "small": first.row() | extra}]


def warm(folder, names):
    """Fill the kernels' cache, with small inputs, so that no row but one pays for compiling."""
    home, width = folder / "small", features.SIZES["small"]
    home.mkdir(exist_ok=True)
    chosen = {name: feature for name, feature in features.features(width).items() if name in names}
    apart(home, features.prepare, width, str(chosen))
    apart(home, _call_all, {name: feature.call for name, feature in chosen.items() if feature.call})


def _call_all(calls):
    for name, call in calls.items():
        features.reset(Path(), name)
        with suppress(Exception):  # its own row will say what failed
            exec(call, namespace())


def table(rows, sizes):
    keys = {"cpu_s": "CPU s", "wall_s": "wall s", "memory_gb": "GB", "yardsticks": "yardsticks"}
    heads = [f"{size}: {head}" for size in sizes for head in keys.values()]
    lines = [["Feature", "Through", *heads, "Growth"], ["---"] * (len(heads) + 3)]
    for name, row in rows:
        cells = [
            "failed" if "error" in row.get(size, {}) else row.get(size, {}).get(key)
            for size in sizes
            for key in keys
        ]
        cells = [
            f"{c:.2f}" if isinstance(c, float) else c or "" for c in (*cells, row.get("growth"))
        ]
        lines.append([name, row["interface"], *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="outside the project; inputs in it are reused")
    parser.add_argument(
        "names", nargs="*", help=f"'features', or patterns of: {', '.join(NAMES)}. By default, all"
    )
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--compiled", action="store_true", help="the kernels' cache is full")
    chosen = parser.parse_intermixed_args()
    names = []
    for pattern in chosen.names or ["*"]:
        found = FEATURES if pattern == "features" else [n for n in NAMES if fnmatch(n, pattern)]
        if not found:
            parser.error(f"no name matches {pattern}")
        names += found
    chosen.names, chosen.folder = list(dict.fromkeys(names)), chosen.folder.resolve()
    return chosen


def main():
    chosen, rows, failed = options(), [], False
    folder, sizes = chosen.folder, ["small"] if chosen.small else list(features.SIZES)
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    show("caps", {"note": features.CAPS})
    if not chosen.compiled and set(chosen.names) & set(features.features(0)):
        warm(folder, chosen.names)
    yardstick()
    for name in chosen.names:
        peer, _, case = name.partition("-")
        if peer in PEERS:
            # Imported in the child, which keeps NumPy out of this process.
            try:
                show(name, apart(folder, _run_peer, peer, case, folder))
            except (Exception, SystemExit) as error:  # the other rows are still worth having
                show(name, {"error": repr(error)})
                failed = True
        elif name == "gradient":
            script = Path(__file__).with_name("gradient.py")
            failed |= bool(subprocess.run([sys.executable, script]).returncode)
        else:
            special = {"start-up": start_up, "compilation": lambda: compilation(folder)}
            for row in special[name]() if name in special else measure(folder, name, sizes):
                show(name, row)
                rows.append((name, row))
    _inspect_against_cooler(rows, sizes)
    if rows:
        print(table(rows, sizes))
    return int(failed or any("error" in row.get(size, {}) for _, row in rows for size in sizes))


def _run_peer(peer, case, folder):
    return import_module(f"peers.{peer}").measure(folder, case)


def _inspect_against_cooler(rows, sizes):
    found = {(name, row["interface"]): row for name, row in rows}
    for interface in ("command", "python"):
        ours, theirs = (found.get((name, interface)) for name in ("inspect", "read-by-cooler"))
        if ours and theirs:
            ratios = {s: ours[s].get("cpu_s", nan) / theirs[s].get("cpu_s", nan) for s in sizes}
            show("inspect-over-cooler", {"interface": interface} | ratios)


if __name__ == "__main__":
    sys.exit(main())
