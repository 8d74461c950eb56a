"""nutpie's NUTS against our sampler, on one density: the worst distance's ESS per CPU second.

Both rates are of sampling alone, without warm-up, compiling or diagnosis. Ours includes writing the
store; `with_diagnosis` adds opening and judging the run, which the peer is not charged for. Two
things favour the peer: it starts from one of our draws, and its ESS is that of one chain, which
cannot show a mode that it missed.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from harness import DATA, H1, peer_python, timed

import gwchrom
from gwchrom.model import pieces
from gwchrom.model._kernels import WALL, energy
from gwchrom.model.genome import Model
from gwchrom.scheduling.plan import Plan
from gwchrom.store import open_store

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from sampling.twin import Twin

# A case is its map, its settings, and the peer's CPU seconds, warm-up included.
CASES = {
    "chr14-1Mb": (H1, {"region": "chr14"}, 20),
    "chr1-1Mb": (H1, {"region": "chr1"}, 25),
    "chr20-50kb": (DATA / "chromosome/Rao2014_chr20_hg19_50kb.cool", {}, 65),
    "mouse-10Mb": (DATA / "genome/mouse_CN_mm9_10Mb.cool", {}, 40),
}
DRAWS, PAIRS = 1000, 1000
LEAST_ESS = 20  # an estimate under this says only that the ESS is small
_TERMS = (
    "exposure",
    "count",
    "dispersion",
    "seen",
    "core2",
    "range2",
    "spring",
    "repulsion",
)


def measure(folder, case):
    uri, settings, seconds = CASES[case]
    python, home = peer_python(folder, "nuts", "nutpie==0.16.8", "numba"), folder / f"nuts-{case}"
    home.mkdir(exist_ok=True)
    options = {"nproc": 1, "progress": False}
    run = gwchrom.sample(uri, home / "run.zarr", draws=25, force=True, **settings, **options)
    times = [time.process_time()]
    for _ in range(2):  # the second has nothing to draw
        gwchrom.resume(run, draws=25 + DRAWS, **options)
        times.append(time.process_time())
    whole, idle = np.diff(times)
    cpu, store = whole - idle, open_store(run)
    model = Model(**store.read_checkpoint("model"))
    weights = Plan.from_json(store.attributes()["plan"]).weights
    draws = store.read_positions(slice(25, None)) / np.float32(model.radius_nm)
    _export(model, weights, draws[:, -1], home / "density.npz")

    script = Path(__file__).with_name("nutpie_chain.py")
    files = home / "density.npz", home / "draws.npy"
    cost = timed(script, *files, seconds, python=python)
    if cost.status:
        raise RuntimeError("nutpie failed")
    peer = json.loads(cost.output)
    pairs = _pairs(len(model.modelled))
    ours = _mixing(draws, pairs) | {"cpu_s": cpu}
    peer |= _mixing(np.load(home / "draws.npy")[:, :, _rows(model)], pairs)
    ours["ess_per_cpu_s"] = ours["worst_ess"] / cpu
    if peer["worst_ess"] >= LEAST_ESS:
        peer["ess_per_cpu_s"] = peer["worst_ess"] / peer["cpu_s"]
        ratio = {"ratio": ours["ess_per_cpu_s"] / peer["ess_per_cpu_s"]}
    else:
        peer["ess_per_cpu_s_at_most"] = LEAST_ESS / peer["cpu_s"]
        ratio = {"ratio_at_least": ours["ess_per_cpu_s"] / peer["ess_per_cpu_s_at_most"]}
    ratio["with_diagnosis"] = next(iter(ratio.values())) * cpu / whole
    return ratio | {"ours": ours, "nuts": peer}


def _rows(model):
    """Among all beads, those that the store holds."""
    beads = np.concatenate([np.arange(*model.layout.beads(c)) for c in model.chromosomes])
    return np.searchsorted(beads, model.modelled)


def _export(model, weights, stored, path):
    """The terms of the density, each chain's last draw, and our kernel's energies of those."""
    parts = np.array_split(np.arange(len(model.first)), 1 + len(model.first) // 5000)
    columns = {name: [] for name in _TERMS}
    for part in parts:  # a twin of all the pairs at once would take gigabytes
        twin = Twin(model, weights, part)
        for name in _TERMS:
            columns[name].append(getattr(twin, name))
    # Masked beads are not stored, so they start along the line between their neighbours.
    every, rows = np.arange(len(twin.beads)), _rows(model)
    starts = np.apply_along_axis(lambda values: np.interp(every, rows, values), 1, stored)
    packed = pieces.pack(model, [pieces.genome_piece(model, weights)])
    node, bead = np.nonzero(twin.centroid)
    np.savez(
        path,
        **{name: np.concatenate(values) for name, values in columns.items()},
        first=model.first,
        second=model.second,
        node=node,
        bead=bead,
        share=twin.centroid[node, bead],
        confined=np.concatenate(model.layout.blocks),
        alpha=model.alpha,
        wall=WALL,
        starts=starts,
        energies=[energy(packed, 0, twin.state(x).xyz) for x in starts],
    )


def _pairs(beads):
    """Separations are even in their logarithm, from neighbours to the ends of the genome."""
    rng = np.random.default_rng(0)
    apart = (beads ** rng.random(PAIRS)).astype(int)
    first = rng.integers(0, beads - apart)
    return first, first + apart


def _mixing(draws, pairs):
    figures = {"draws": draws.shape[0] * draws.shape[1]}
    if draws.shape[1] < 8:  # too few for the estimator
        return figures | {"worst_ess": 0.0}
    lengths = np.linalg.norm(draws[:, :, pairs[0]] - draws[:, :, pairs[1]], axis=-1)
    axes = {"chain_axis": 0, "draw_axis": 1}
    ess = array_stats.ess(lengths, **axes)
    worst = {"worst_ess": ess.min()}
    if len(draws) > 1:
        worst["worst_rhat"] = array_stats.rhat(lengths, **axes).max()
    return figures | worst | {"median_ess": np.median(ess), "mean_distance": float(lengths.mean())}
