"""What plots share: colours, labels, and an axis along the genome."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import to_rgb
from matplotlib.ticker import EngFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#F0E442",
)
GREY = "#777777"
base_pairs = EngFormatter("b")


def categories(count: int) -> np.ndarray:
    """RGB rows: the palette, then again darker, lighter and greyer."""
    base = np.array([to_rgb(colour) for colour in PALETTE])
    return np.resize(np.r_[base, base * 0.55, base * 0.45 + 0.5, base * 0.3 + 0.3], (count, 3))


def polymer_colours(polymers: pd.DataFrame) -> np.ndarray:
    """A colour for each chromosome, which its copies share unless they are all that is shown."""
    kinds, names = pd.factorize(polymers["chrom" if polymers["chrom"].nunique() > 1 else "name"])
    return categories(len(names))[kinds]


def axes(ax: Axes | None, width: float = 5.5, height: float = 4) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # chooses a backend, which reports do without

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A name that matplotlib will not take for a formula."""
    return str(name).replace("$", r"\$")


def label_chromosomes(axis: Axis, names: Any, edges: np.ndarray, width: int = 110) -> None:
    """Names between `edges`, less a "chr" that all share, on an axis that fits `width` letters."""
    prefix = "chr" if all(name.startswith("chr") for name in names) else ""
    labels = np.array([literal(name.removeprefix(prefix)) for name in names])
    across = isinstance(axis, XAxis)
    upright = across and max(map(len, labels)) > 5
    middles, letter = (edges[:-1] + edges[1:]) / 2, (edges[-1] - edges[0]) / width
    shown, taken = [], -np.inf
    for index, (label, middle) in enumerate(zip(labels, middles, strict=True)):
        half = letter * (len(label) + 0.6 if across and not upright else 1.5) / 2
        if middle - half >= taken:
            shown.append(index)
            taken = middle + half
    axis.set_ticks(middles[shown], labels[shown].tolist(), fontsize=8, rotation=90 * upright)
    axis.set_tick_params(length=0)
    axis.set_label_text("Chromosome")


def along_genome(ax: Axes, loci: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Lay the chromosomes of `loci` end to end on the x axis, and return the loci's two ends."""
    spans = loci.groupby("chrom", sort=False).agg(start=("start", "min"), end=("end", "max"))
    edges = np.r_[0, np.cumsum(spans["end"] - spans["start"])] + spans["start"].iloc[0]
    ax.set_xlim(edges[0], edges[-1])
    if len(spans) == 1:
        ax.xaxis.set_major_formatter(EngFormatter("b"))
        ax.set_xlabel(literal(spans.index[0]))
    else:
        label_chromosomes(ax.xaxis, spans.index, edges)
        for low, high in zip(edges[1::2], edges[2::2], strict=False):
            ax.axvspan(low, high, color="#F0F0F0", linewidth=0, zorder=0)
    shift = loci["chrom"].map(edges[:-1] - spans["start"]).to_numpy()
    return loci["start"].to_numpy() + shift, loci["end"].to_numpy() + shift


def legend_above(ax: Axes) -> None:
    """Outside the axes, where it hides no data."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
    ax.legend(**place, ncols=5, frameon=False, fontsize=9)
