"""Plots of how the chains behaved, and of how their structures group."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from scipy.cluster import hierarchy

from gwchrom.analysis.ensemble import RunLike
from gwchrom.diagnostics import TARGET_ESS, Diagnostics
from gwchrom.diagnostics.criteria import RHAT_LIMIT
from gwchrom.errors import InputError
from gwchrom.reporting.axes import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    along_genome,
    axes,
    categories,
    legend_above,
    literal,
)
from gwchrom.store import open_store

PAIRS = {"cis": "within chromosomes", "trans": "between chromosomes"}
_MEASURES = {
    "rhat": ("Worst R-hat", RHAT_LIMIT, "limit"),
    "ess_bulk": ("Lowest ESS", TARGET_ESS, "target for 99%"),
    "ess_tail": ("Lowest tail ESS", TARGET_ESS, "target of bulk ESS"),
}


def plot_mixing(diagnostics: Diagnostics, measure: str = "rhat", *, ax: Axes | None = None) -> Axes:
    """The worst `rhat`, `ess_bulk` or `ess_tail` of each smallest domain and each chromosome."""
    if measure not in _MEASURES:
        raise InputError(f"Unknown measure {measure!r}. Choose from: {', '.join(_MEASURES)}.")
    if diagnostics.nodes is None:
        raise InputError("A quick check has no domains. Use `gwchrom.diagnose`.")
    ax, nodes = axes(ax, 10, 2.8), diagnostics.nodes.iloc[1:]
    start, end = along_genome(ax, nodes)
    leaf, whole = ~nodes.index.isin(nodes["parent"]), (nodes["depth"] == 1).to_numpy()
    by_chrom = diagnostics.chromosomes.set_index("chrom").reindex(nodes["chrom"][whole])
    middle, values = (start + end) / 2, nodes[measure].to_numpy()
    ax.plot(middle[leaf], values[leaf], ".", color=GREY, markersize=4, label="in a domain")
    for (kind, words), colour in zip(PAIRS.items(), (BLUE, ORANGE), strict=True):
        if np.isfinite(worst := by_chrom[f"{kind}_{measure}"].to_numpy(float)).any():
            ax.hlines(worst, start[whole], end[whole], colour, linewidth=2, label=words)
    label, limit, meaning = _MEASURES[measure]
    ax.axhline(limit, color=RED, linestyle="--", linewidth=1, label=f"{meaning}: {limit}")
    ax.set(ylabel=label, ylim=(None if measure == "rhat" else 0, None))
    legend_above(ax)
    return ax


def plot_trace(distance: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The draws of `analysis.distance`, a line for each chain."""
    ax, draws = axes(ax, 10, 2.5), distance["draws"].transpose("chain", "draw", ...).to_numpy()
    label = "Distance (nm)" if draws.ndim == 2 else "Mean over\ncopies (nm)"
    draws = np.atleast_3d(draws).mean(axis=2)
    for chain, (values, colour) in enumerate(zip(draws, categories(len(draws)), strict=True)):
        ax.plot(values, color=colour, linewidth=0.6, alpha=0.85, label=f"chain {chain}")
    ends = [[distance[name + side].item() for name in ("chrom", "start")] for side in "12"]
    title = " to ".join(f"{literal(chrom)}:{start:,}" for chrom, start in ends)
    ax.set_title(title, loc="left", fontsize=9)
    ax.set(xlabel="Draw", ylabel=label)
    ax.margins(x=0)
    if len(draws) <= 5:
        legend_above(ax)
    return ax


def plot_weights(run: RunLike, *, ax: Axes | None = None) -> Axes:
    """How well each likelihood weight predicted held-out pairs, and the weights chosen."""
    curves = open_store(run).read_table("weight_curves")
    ax = _held_out_curves(axes(ax), curves, "weight", "Likelihood weight")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    return ax


def plot_learning(run: RunLike, *, ax: Axes | None = None) -> Axes:
    """How well a population predicted held-out pairs at each penalty, and the penalties chosen."""
    curves = open_store(run).read_table("learning_curves")
    return _held_out_curves(axes(ax), curves, "penalty", "Penalty (lower fits more closely)")


def _held_out_curves(ax: Axes, curves: pd.DataFrame, name: str, label: str) -> Axes:
    for (kind, words), colour, marker in zip(PAIRS.items(), (BLUE, ORANGE), "os", strict=True):
        if len(curve := curves[curves["pairs"] == kind]):
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "capsize": 3,
                "label": words,
            }
            ax.errorbar(curve[name], curve["correlation"], curve["error"], **style)
            chosen = curve[f"chosen_{name}"].iloc[0]
            ax.axvline(chosen, color=colour, linestyle="--", label=f"used: {chosen:.2g}")
    ax.set(xscale="log", xlabel=label, ylabel="Held-out correlation")
    ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(fontsize=9)
    return ax


def _distance_label(structures: xr.Dataset) -> str:
    units = structures["distance"].attrs["units"]
    return "Distance between structures" + ("" if units == "1" else f" ({units})")


def plot_chain_distances(
    structures: xr.Dataset, by: str = "chain", *, ax: Axes | None = None
) -> Axes:
    """Distances between the structures of `cluster_structures`, within chains and between them.

    With `by="side"`, it takes the `structures` of a comparison.
    """
    ax, group = axes(ax), structures[by].to_numpy()
    i, j = np.triu_indices(group.size, 1)
    apart, same = structures["distance"].to_numpy()[i, j], group[i] == group[j]
    edges = np.histogram_bin_edges(apart, 40).tolist()
    kinds = {f"within a {by}": (same, BLUE, "-"), f"between {by}s": (~same, ORANGE, "--")}
    for label, (chosen, colour, line) in kinds.items():
        if chosen.any():
            share = np.histogram(apart[chosen], edges)[0] / chosen.sum()
            ax.stairs(share, edges, color=colour, linestyle=line, linewidth=1.5, label=label)
    ax.set(xlabel=_distance_label(structures), ylabel="Share of pairs")
    ax.ticklabel_format(axis="x", scilimits=(-3, 4), useMathText=True)
    legend_above(ax)
    return ax


def plot_dendrogram(structures: xr.Dataset, by: str = "chain", *, ax: Axes | None = None) -> Axes:
    """Ward's tree of `cluster_structures` over the heat map of distances, with a strip for `by`.

    With `by="side"` or `by="run"`, it takes the `structures` of a comparison.
    """
    ax = axes(ax, 5.5, 6)
    ax.set_axis_off()
    top, strip, heat, bar = (
        ax.inset_axes(box)
        for box in (
            (0, 0.8, 0.82, 0.2),
            (0, 0.755, 0.82, 0.04),
            (0, 0, 0.82, 0.75),
            (0.85, 0, 0.03, 0.75),
        )
    )
    tree = hierarchy.dendrogram(structures["linkage"].to_numpy(), no_plot=True)
    order = tree["leaves"]
    top.plot(np.transpose(tree["icoord"]), np.transpose(tree["dcoord"]), "k", linewidth=0.6)
    top.set(xlim=(0, 10 * len(order)), ylim=(0, None))
    names, group = np.unique(structures[by].to_numpy(), return_inverse=True)
    colours = categories(len(names))
    strip.imshow(colours[None, group[order]], aspect="auto", interpolation="nearest")
    apart = structures["distance"].to_numpy()[np.ix_(order, order)]
    image = heat.imshow(np.where(np.eye(len(order)), np.nan, apart), aspect="auto", cmap="viridis")
    ax.figure.colorbar(image, bar, label=_distance_label(structures))
    for part in (top, strip, heat):
        part.set_axis_off()
    keys = [Patch(color=c, label=f"{by} {name}") for name, c in zip(names, colours, strict=True)]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0.83, 1), "borderaxespad": 0}
    ax.legend(handles=keys[:8], frameon=False, fontsize=8, ncols=1 + (len(keys) > 4), **place)
    return ax
