"""Plots along the genome."""

from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gwchrom.analysis import Comparison
from gwchrom.analysis.ensemble import LOCUS, RunLike
from gwchrom.contacts import find_chromosome
from gwchrom.reporting.axes import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    SKY,
    along_genome,
    axes,
    categories,
    legend_above,
)
from gwchrom.store import open_store

_MOST_POINTS = 4000


def _loci(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame({name: result[name].to_numpy() for name in LOCUS})


def _band(ax: Axes, x: np.ndarray, track: xr.Dataset, middle: str, colour: str, name: str) -> None:
    """A line with its interval, broken at gaps. Neighbours are averaged if there are too many."""
    loci = _loci(track)
    breaks = (loci["start"] != loci["end"].shift()) | (loci["chrom"] != loci["chrom"].shift())
    step = -(-len(loci) // _MOST_POINTS)
    piece = np.cumsum(breaks) if step == 1 else pd.factorize(loci["chrom"])[0]
    table = pd.DataFrame({k: track[k].to_numpy() for k in (middle, "lower", "upper")}).assign(x=x)
    table = table.groupby([piece, table.index // step]).mean()
    cuts = np.flatnonzero(np.diff(table.index.codes[0])) + 1
    y, lower, upper, x = np.insert(table.to_numpy(), cuts, np.nan, axis=0).T
    ax.fill_between(x, lower, upper, color=colour, alpha=0.25, linewidth=0)
    ax.plot(x, y, color=colour, linewidth=0.9, label=name)


def plot_track(track: xr.Dataset, *, label: str = "", ax: Axes | None = None) -> Axes:
    """`radial_position` or `density_tracks`: the mean, and the range of 95% of draws."""
    ax = axes(ax, 10, 3)
    x = np.mean(along_genome(ax, _loci(track)), axis=0)
    if "measure" in track.dims:
        for name, colour in zip(track["measure"].values, cycle(PALETTE)):
            _band(ax, x, track.sel(measure=name), "mean", colour, str(name))
        legend_above(ax)
    else:
        _band(ax, x, track, "mean", BLUE, label)
    if "centre" in track.attrs:
        label = label or f"From the centre of\nthe {track.attrs['centre']}"
    elif "radius_nm" in track.attrs:
        label = label or f"DNA within {track.attrs['radius_nm']:,.0f} nm"
    ax.set_ylabel(f"{label} ({track['mean'].attrs['units']})")
    return ax


def plot_differences(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each locus's size in B against A, with its 95% interval. Dots mark those called different."""
    ax, loci = axes(ax, 10, 3), comparison.loci
    x = np.mean(along_genome(ax, _loci(loci)), axis=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    _band(ax, x, loci, "log2_ratio", BLUE, "estimate and 95% interval")
    called = loci["different"].to_numpy()
    label = f"different ({called.sum():,})"
    ax.plot(x[called], loci["log2_ratio"][called], "o", color=RED, markersize=3, label=label)
    ax.set_ylabel("log2 size, B over A")
    legend_above(ax)
    return ax


def plot_domains(run: RunLike, chrom: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The tree of domains, a row for each level, of the genome or of one chromosome."""
    ax, nodes = axes(ax, 10, 2.5), open_store(run).read_table("hierarchy").iloc[1:]
    if chrom is not None:
        nodes = nodes[nodes["chrom"] == find_chromosome(chrom, list(nodes["chrom"].unique()))]
    start, end = along_genome(ax, nodes)
    for depth, rows in nodes.groupby("depth").indices.items():
        bars = list(zip(start[rows], end[rows] - start[rows], strict=True))
        ax.broken_barh(bars, (depth - 0.4, 0.8), facecolors=[BLUE, SKY], linewidth=0)
    ax.set(ylim=(nodes["depth"].max() + 0.6, 0.4), ylabel="Level")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def plot_masked(run: RunLike, *, ax: Axes | None = None) -> Axes:
    """Where the modelled chromosomes have masked bins, a row for each reason."""
    ax, bins = axes(ax, 10, 2), open_store(run).read_table("bins")
    bins = bins[bins["chrom"].isin(bins.loc[bins["mask"] == "", "chrom"])]
    start, end = along_genome(ax, bins)
    reasons = {why: rows for why, rows in bins.groupby("mask").indices.items() if why}
    for row, (rows, colour) in enumerate(
        zip(reasons.values(), categories(len(reasons)), strict=True)
    ):
        apart = np.diff(rows) > 1
        low, high = start[rows[np.r_[True, apart]]], end[rows[np.r_[apart, True]]]
        bars = list(zip(low, high - low, strict=True))
        ax.broken_barh(bars, (row - 0.35, 0.7), color=tuple(colour), linewidth=0.4)
    ax.set_yticks(range(len(reasons)), list(reasons))
    return ax
