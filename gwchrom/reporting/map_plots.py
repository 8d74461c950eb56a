"""Maps of pairs, curves against separation, and a picture of one structure."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from gwchrom.analysis import superpose
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.strands import bonds, strands
from gwchrom.errors import InputError
from gwchrom.reporting.axes import (
    BLUE,
    GREY,
    ORANGE,
    axes,
    categories,
    label_chromosomes,
    literal,
    polymer_colours,
)

_NAMES = {"observed": "Observed", "predicted": "Predicted", "baseline": "Separation only"}
_ENRICHMENT = 4


def _heat_map(ax: Axes, result: xr.Dataset, values: np.ndarray, cmap: str, **scale: Any) -> Any:
    """One chromosome is drawn to scale, with its gaps; several are drawn bin by bin."""
    owner, names = pd.factorize(result["chrom1"].to_numpy())
    colours = colormaps[cmap].with_extremes(bad="#D8D8D8")
    if len(names) == 1:
        start = result["start1"].to_numpy()
        edges = np.unique(np.r_[start, result["end1"]])
        full, rows = np.full((len(edges) - 1,) * 2, np.nan), np.searchsorted(edges, start)
        full[np.ix_(rows, rows)] = values
        image: Any = ax.pcolormesh(edges, edges, full, cmap=colours, rasterized=True, **scale)
        ax.set(aspect="equal", ylim=edges[[-1, 0]], xlabel=literal(names[0]))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(4))
            axis.set_major_formatter(EngFormatter("b"))
        return image
    edges = np.r_[np.flatnonzero(np.diff(owner, prepend=-1)), owner.size] - 0.5
    for axis in (ax.xaxis, ax.yaxis):
        label_chromosomes(axis, names, edges, width=52)
    ax.set_ylabel("")
    return ax.imshow(values, cmap=colours, interpolation="none", **scale)


def _colour_bar(ax: Axes, image: Any, label: str) -> Any:
    return ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.035, 1)), label=label)


def plot_contacts(
    maps: xr.Dataset, lower: str = "predicted", *, relative: bool = False, ax: Axes | None = None
) -> Axes:
    """`predicted_map`: the observed map above the diagonal, and `predicted` or `baseline` below.

    With `relative`, each map is divided by its own mean at every separation.
    """
    if lower not in maps:
        raise InputError(f"These maps have no {lower!r}. They have: {', '.join(map(str, maps))}.")
    ax, upper = axes(ax, 6, 5), "observed" if "observed" in maps else lower

    def half(name: str) -> np.ndarray:
        usual = maps["predicted_baseline" if name == "predicted" else "baseline"]
        return (maps[name] / usual if relative else maps[name]).to_numpy()

    values = np.where(np.tri(maps.sizes["bin1"], dtype=bool), half(lower), half(upper))
    # The upper map alone sets the colours, so that panels can be compared.
    low, high = np.quantile(half(upper)[half(upper) > 0], [0.02, 0.998])
    if relative:
        low, high = 1 / _ENRICHMENT, _ENRICHMENT
    cmap = "RdBu_r" if relative else "magma_r"
    image = _heat_map(ax, maps, np.maximum(values, low), cmap, norm=LogNorm(low, high))
    bar = _colour_bar(ax, image, "Over the mean at that separation" if relative else _unit(maps))
    if relative:
        bar.set_ticks([0.25, 0.5, 1, 2, 4], labels=["1/4", "1/2", "1", "2", "4"])
        bar.minorticks_off()
    box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 2}
    for name, at, across, down in ((upper, 0.98, "right", "top"), (lower, 0.02, "left", "bottom")):
        ax.text(at, at, _NAMES[name], ha=across, va=down, transform=ax.transAxes, bbox=box)
    return ax


def _unit(maps: xr.Dataset) -> str:
    if "observed" not in maps:
        return "Relative contact"
    return f"{'Balanced' if maps.attrs['balanced'] else 'Raw'} counts per pair of bins"


def _against_separation(ax: Axes, label: str) -> None:
    ax.set(xscale="log", yscale="log", xlabel="Separation", ylabel=label)
    ax.xaxis.set_major_formatter(EngFormatter("b"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def plot_contact_curve(maps: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """`predicted_map`: mean contact against separation. The observed curve is the baseline."""
    ax = axes(ax)
    if "observed" in maps:
        observed = maps["observed_curve"].where(maps["observed_curve"] > 0)
        ax.plot(maps["separation"], observed, color=ORANGE, linewidth=3, label="Observed")
    ax.plot(maps["separation"], maps["predicted_curve"], color=BLUE, label="Predicted")
    _against_separation(ax, _unit(maps))
    ax.legend(frameon=False)
    return ax


def plot_scaling(curve: xr.Dataset, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """`mean_squared_distance`: its mean, and the range of 95% of draws."""
    ax = axes(ax)
    colour = tuple(categories(len(ax.lines) + 1)[-1])
    x = curve["separation"]
    ax.fill_between(x, curve["lower"], curve["upper"], color=colour, alpha=0.25, linewidth=0)
    ax.plot(x, curve["mean"], color=colour, label=label)
    _against_separation(ax, "Mean squared distance (nm²)")
    return ax


def plot_distance_map(result: xr.Dataset, value: str = "mean", *, ax: Axes | None = None) -> Axes:
    """The `mean`, `sd` or `mean_error` of `distance_map`."""
    ax = axes(ax, 6, 5)
    image = _heat_map(ax, result, result[value].to_numpy(), "viridis")
    _colour_bar(ax, image, f"Distance, {value.replace('_', ' ')} (nm)")
    return ax


def plot_structure(
    run: RunLike,
    region: str | None = None,
    *,
    draw: tuple[int, int] = (0, 0),
    ax: Axes | None = None,
) -> Axes:
    """One (chain, draw), coloured by chromosome, or by position if there is only one."""
    ax, ensemble = axes(ax, 5, 5), Ensemble(run)
    polymers = strands(ensemble, ensemble.select(region))
    xyz, joined = superpose(run, region, draws=[draw])["position"].to_numpy()[0], bonds(polymers)
    colours = np.repeat(polymer_colours(polymers), polymers["stop"] - polymers["first"], axis=0)
    if len(polymers) == 1:
        colours = colormaps["viridis"](np.linspace(0, 1, len(xyz)))[:, :3]
    joined = joined[np.argsort(xyz[joined, 2].sum(axis=1))]
    haze = np.linspace(0.55, 0, len(joined))[:, None]
    tint = colours[joined[:, 0]] * (1 - haze) + haze
    width = float(np.clip(45 / len(xyz) ** (1 / 3), 0.5, 6))
    # Each bond is drawn twice, first wider and darker, so that crossings show which is in front.
    lines = LineCollection(
        list(np.repeat(xyz[joined, :2], 2, axis=0)),
        colors=np.stack([tint * 0.65, tint], axis=1).reshape(-1, 3),
        linewidths=[width * 1.3, width],
        capstyle="round",
    )
    ax.add_collection(lines)
    low, length = xyz.min(axis=0), float(f"{np.ptp(xyz[:, 0]) / 6:.1g}")
    ax.plot([low[0], low[0] + length], [low[1]] * 2, color=GREY, linewidth=2)
    ax.annotate(f"{length:,g} nm", low[:2], (0, -13), textcoords="offset points", color=GREY)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax
