"""The picture of docs/population.md: python docs/images/territories.py RUN.zarr territories.png"""

import sys

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from gwchrom.store import open_store

run, output = sys.argv[1:]
store = open_store(run)
radius = store.attributes()["nuclear_radius_nm"]
xyz = store.read_positions(slice(None, None, 10)) / radius
chrom, _ = pd.factorize(store.read_table("posterior")["chrom"])
colours = np.array([*colormaps["tab20"].colors, *colormaps["tab20b"].colors[::4]])[chrom % 25]

figure = Figure((12, 3.4), layout="constrained")
*sections, profile = figure.subplots(1, 4)
for chain, ax in enumerate(sections):
    cell = xyz[chain, -1]
    slab = np.flatnonzero(np.abs(cell[:, 2]) < 0.2)
    slab = slab[np.argsort(cell[slab, 2])]
    ax.scatter(*cell[slab, :2].T, c=colours[slab], s=36, edgecolors="white", linewidths=0.3)
    ax.add_patch(Circle((0, 0), 1, fill=False, linestyle="--"))
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect=1, title=f"A cell of chain {chain}")
    ax.axis("off")
edges = np.r_[0, np.arange(0.2, 1.41, 0.05)]
counts = np.histogram(np.linalg.norm(xyz, axis=-1), edges)[0]
profile.stairs(counts / counts.sum() / np.diff(edges**3), edges * radius / 1000, fill=True)
profile.axvline(radius / 1000, color="black", linestyle="--")
profile.set(xlabel="Distance from the centre (µm)", ylabel="Density / that of an even nucleus")
figure.savefig(output, dpi=100)
Image.open(output).quantize().save(output, optimize=True)
