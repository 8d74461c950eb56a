"""What the benchmarks share: timed commands, the yardstick and the outside scorer."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SHARED = Path(os.environ.get("GWCHROM_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = SHARED / "data"
H1 = DATA / "genome/human_H1_hg19_1Mb.cool"


@dataclass(frozen=True)
class Cost:
    status: int
    cpu: float  # seconds, with those of any child processes
    wall: float
    memory: float  # peak, in GB
    output: str

    def row(self):
        return {
            "exit": self.status,
            "yardsticks": self.cpu / yardstick(),
            "cpu_s": self.cpu,
            "wall_s": self.wall,
            "memory_gb": self.memory,
        }


def timed(*arguments, python=sys.executable, **options):
    """Run Python with these arguments, and these options of `subprocess.Popen`."""
    started = time.monotonic()
    command = [python, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - started
    return Cost(os.waitstatus_to_exitcode(status), cpu, wall, usage.ru_maxrss * 1024 / 1e9, output)


def gwchrom(*arguments):
    cost = timed("-m", "gwchrom", *arguments)
    if cost.status not in (0, 3):
        raise SystemExit(f"gwchrom {arguments[0]} failed with status {cost.status}")
    return cost


def sample(uri, output, *options):
    return gwchrom("sample", uri, "-o", output, "--force", "--quiet", *options)


@cache
def yardstick():
    seconds = float(timed(SHARED / "yardstick.py").output)
    show("yardstick", {"cpu_s": seconds})
    return seconds


def peer_python(folder, name, *requirements):
    """The interpreter of a peer's own environment, which uv makes in this folder."""
    home = folder / "peers" / name
    python = home / "bin/python"
    install = ["uv", "pip", "install", "--quiet", "--compile-bytecode"]  # or a first run would pay
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, home], check=True)
    subprocess.run([*install, "-p", python, *requirements], check=True)
    return python


def score(run, *options):
    return json.loads(timed(SHARED / "score.py", run, *options).output)


def show(name, figures):
    """One line of JSON, with three significant digits or so."""
    text = json.dumps({"case": name, **figures}, default=float)
    print(json.dumps(json.loads(text, parse_float=lambda x: float(f"{float(x):.4g}"))), flush=True)


def arguments(description, cases):
    """The folder for the runs, and the chosen cases. The kernels are compiled first."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the maps and runs are kept")
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(cases)}; by default, all")
    chosen = parser.parse_args()
    if unknown := set(chosen.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    chosen.folder.mkdir(parents=True, exist_ok=True)
    warm = chosen.folder / "warm.cool"
    gwchrom("simulate", "-o", warm, "--force", "--chromosomes", "5M,3M", "--resolution", 200_000)
    sample(warm, warm.with_suffix(".zarr"), "--draws", 50)
    return chosen.folder, chosen.cases or list(cases)
