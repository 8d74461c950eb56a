"""PHi-C2, with its defaults, against `--preset population`: CPU time and the scorer's fit."""

import os
import shutil
import subprocess

import cooler
import numpy as np
import pandas as pd
import xarray as xr
from harness import DATA, peer_python, sample, score, timed

TRUTH = DATA / "truth"
WANG = ("--imaging", TRUTH / "Wang2016_chr21_loci_hg18.bed", TRUTH / "Wang2016_chr21_median_nm.tsv")
# A case is its map, its bin width, and the scorer's options.
CASES = {
    "mouse-10Mb": (DATA / "genome/mouse_CN_mm9_10Mb.cool", 10_000_000, ()),
    "chr21-250kb": (TRUTH / "IMR90_chr21_hg18_25kb.cool", 250_000, WANG),
}
STRUCTURES = 400  # as many as the scorer's fit uses
_WIDTH = 100_000  # it only labels the bins, and a chromosome must stay under 2^31 bp
_CHAIN, _EMPTY_SHARE = "chr1", 0.6  # it drops a bin with more empty pixels than this


def measure(folder, case):
    uri, width, scoring = CASES[case]
    python, home = peer_python(folder, "phic", "phic==2.2.4"), folder / f"phic-{case}"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    bins = _as_one_chromosome(uri, width, home)
    steps = {
        "preprocessing": (
            *("--input", "map.mcool", "--res", _WIDTH, "--chr", _CHAIN, "--norm", "NONE"),
            *("--tolerance", _EMPTY_SHARE, "--plt-max-c", 0.1),
        ),
        "optimization": (),
        "sampling": ("--sample", STRUCTURES),
    }
    cpu = {}
    for step, options in steps.items():
        with (home / f"{step}.log").open("w") as log:
            words = (python.with_name("phic"), step, "--name", "result", *options)
            quiet = os.environ | {"MPLBACKEND": "agg"}
            cost = timed(*words, python=python, cwd=home, stderr=log, env=quiet)
        if cost.status:
            raise subprocess.CalledProcessError(cost.status, f"phic {step}; see {log.name}")
        cpu[step] = cost.cpu
    _write_store(home, bins)

    population = ("--resolution", width, "--preset", "population")
    sample(uri, home / "ours.zarr", *population, "--draws", 25)  # compiles
    ours = sample(uri, home / "ours.zarr", *population)
    scored = {n: score(home / f"{n}.zarr", "--map", uri, *scoring) for n in ("phic", "ours")}
    return {
        "cpu_over_phic": ours.cpu / sum(cpu.values()),
        "phic": {"cpu_s": sum(cpu.values()), "cpu_s_by_step": cpu} | scored["phic"],
        "population": {"cpu_s": ours.cpu, "exit": ours.status} | scored["ours"],
    }


def _as_one_chromosome(uri, width, home):
    """It models one chain. It divides by the diagonal, so balancing would change nothing."""
    source = cooler.Cooler(str(uri))
    if source.binsize != width:
        cooler.coarsen_cooler(str(uri), str(home / "coarse.cool"), width // source.binsize, 10**7)
        source = cooler.Cooler(str(home / "coarse.cool"))
    bins = source.bins()[:][["chrom", "start", "end"]]
    chain = cooler.binnify(pd.Series({_CHAIN: len(bins) * _WIDTH}), _WIDTH)
    cooler.create_cooler(f"{home / 'map.mcool'}::/resolutions/{_WIDTH}", chain, source.pixels()[:])
    return bins


def _write_store(home, bins):
    """Its structures, in the layout that the scorer reads."""
    kept = bins.iloc[pd.read_csv(home / "result/_meta_data/_remaining_segments.txt")["index"]]
    lines = (home / "result/data_sampling/conformations.xyz").read_text().splitlines()
    xyz = np.array([line.split()[1:] for line in lines if line.startswith("CA")], np.float32)
    loci = {name: ("bin", kept[name].to_numpy()) for name in kept}
    position = ("chain", "draw", "bin", "axis"), xyz.reshape(1, STRUCTURES, len(kept), 3)
    xr.Dataset({"position": position}, loci).to_zarr(
        home / "phic.zarr", group="posterior", consolidated=False
    )
