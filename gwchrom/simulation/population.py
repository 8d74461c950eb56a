"""A population of cells as a Gaussian polymer ensemble whose distances have a closed form.

In one cell, a bin's position is a sum of independent Gaussian terms:

- its chromosome's offset from the centre of the nucleus, scaled by the bin's radial preference;
- a fractional Brownian path along the chromosome, so that distance grows as separation^(1/3);
- one offset for each of the nested domains that hold it;
- smooth modes that all cells share: preferred folds, neighbours and compartments.

Copies of a chromosome share only those modes, so in a cell each has its own shape and place.
Everything is drawn in base pairs, so a seed gives the same genome at every resolution.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from gwchrom.simulation import _kernels as k

# In units of `domain_scale`, which is 1 Mb in a mammal.
_DOMAIN_SIZES = (2.0, 0.8, 0.3)
_N_MODES = 4
# A stretch of s bp spans about (_PACKING * s / density)^(1/3) nm.
_PACKING = 1.2


def domain_scale(lengths: dict[str, int]) -> float:
    return min(1e6, sum(lengths.values()) / len(lengths) / 12)


def within_bin_distance(lengths: dict[str, int], resolution: int, density: float) -> float:
    """The distance that gives the diagonal the contacts of all separations below one bin."""
    # With a slope of -1, every e-fold of separation holds the same number of contacts.
    e_folds = max(2.0, np.log(1000 * resolution / domain_scale(lengths)))
    return float(1.35 * (_PACKING * resolution / density / e_folds) ** (1 / 3))


def draw_population(
    bins: pd.DataFrame,
    lengths: dict[str, int],
    n_strands: int,
    radius: float,
    density: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the shared modes (1, bin, mode), the kernels' traits, and columns for the bins."""
    chrom = bins.chrom.cat.codes.to_numpy()
    edges = bins[["start", "end"]].to_numpy(float)
    unit, typical = domain_scale(lengths), np.median(list(lengths.values()))
    modes, traits = np.zeros((len(bins), _N_MODES)), np.zeros((len(bins), k.N_TRAITS))
    compartment = np.zeros(len(bins))
    volume = _PACKING / density
    # Few chromosomes each span most of the nucleus, which leaves their centres less room.
    room = radius * max(0.25, 0.665 - 1.2 / n_strands)
    for index, length in enumerate(lengths.values()):
        rows = slice(*np.searchsorted(chrom, [index, index + 1]))
        spans, own = edges[rows], traits[rows]
        middle = spans.mean(axis=1)
        own[:, k.CHROM] = index

        cuts = np.array([0.0, length])
        for level, size in enumerate(_DOMAIN_SIZES):
            cuts = _subdivide(cuts, size * unit, rng)
            label = np.searchsorted(cuts, middle) - 1
            strength = 0.13 * rng.lognormal(0, 0.4, cuts.size - 1)
            own[:, k.DOMAIN + level] = label + traits[:, k.DOMAIN + level].max() + 1
            own[:, k.DOMAIN_SPREAD + level] = (strength * (volume * np.diff(cuts)) ** (2 / 3))[
                label
            ]
            if level == 1:
                blocks = cuts

        # Compartments switch at domain boundaries, in runs of a few domains.
        centres = (blocks[:-1] + blocks[1:]) / 2
        runs = np.sum([_noise(centres, length, s * unit, 2, rng) for s in (1, 2, 10)], axis=0)
        activity, subtype = np.tanh(1.3 * (runs - 0.7 * runs.mean(axis=0))).T
        compartment[rows] = _bin_means(blocks, activity, spans)
        own[:, k.FLAVOUR] = 0.52 * compartment[rows]
        own[:, k.FLAVOUR + 1] = 0.28 * _bin_means(blocks, subtype, spans)

        # Active chromatin is the more open.
        openness = np.exp(0.35 * activity + rng.normal(0, 0.2, activity.size))
        contour = np.r_[0, np.cumsum(volume * openness * np.diff(blocks))]
        own[:, k.CONTOUR] = np.interp(middle, blocks, contour)

        modes[rows] = rng.normal(0, 0.16 * room, _N_MODES)
        scale = unit
        while scale < length:
            amplitude = 0.17 * (volume * scale) ** (1 / 3)
            modes[rows] += amplitude * _noise(middle, length, scale, _N_MODES, rng)
            scale *= 3

        # Active regions and short chromosomes lie inwards. A chain cannot cross the nucleus
        # within one domain, so position follows the activity of a wider window.
        window = np.clip(middle[:, None] + [-5 * unit, 5 * unit], 0, length)
        inward = _bin_means(blocks, activity, window)
        offset = room * np.clip(length / typical, 0.2, 2) ** 0.15 * rng.lognormal(0, 0.04)
        own[:, k.RADIAL] = offset * (1 - 0.3 * inward)
        own[:, k.SPREAD] = own[:, k.RADIAL] ** 2 + _spread_about_centroid(own[:, k.CONTOUR])

    modes -= modes.mean(axis=0)
    offsets = traits[:, k.DOMAIN_SPREAD : k.DOMAIN_SPREAD + k.N_LEVELS].sum(axis=1)
    radial = np.sqrt(traits[:, k.SPREAD] + offsets + (modes**2).sum(axis=1))
    columns = {"compartment": compartment, "radial": radial}
    for level in range(k.N_LEVELS):
        columns[f"domain_{level}"] = np.unique(traits[:, k.DOMAIN + level], return_inverse=True)[1]
    return modes[None], traits, columns


def _subdivide(cuts: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    """Cut each interval into uneven pieces of about `size`."""
    pieces = [cuts[:1]]
    for start, end in pairwise(cuts):
        shares = rng.gamma(4, size=max(1, round((end - start) / size)))
        pieces += [start + (end - start) * np.cumsum(shares)[:-1] / shares.sum(), np.array([end])]
    return np.concatenate(pieces)


def _noise(
    at: np.ndarray, length: int, scale: float, n_columns: int, rng: np.random.Generator
) -> np.ndarray:
    """Random curves of about unit size that vary over `scale` bp."""
    knots = (np.arange(int(length / scale) + 3) - rng.random()) * scale
    curves = rng.standard_normal((n_columns, knots.size))
    return np.column_stack([np.interp(at, knots, curve) for curve in curves])


def _bin_means(cuts: np.ndarray, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Mean of a step function over each (start, end)."""
    integral = np.interp(spans, cuts, np.r_[0, np.cumsum(values * np.diff(cuts))])
    return (np.diff(integral) / np.diff(spans))[:, 0]


def _spread_about_centroid(contour: np.ndarray) -> np.ndarray:
    """Variance of the Brownian path about the centroid of up to 64 evenly spaced bins."""
    step = -(-contour.size // 64)
    anchors = contour[::step]
    to_anchors = np.zeros_like(contour)
    for anchor in anchors:
        to_anchors += np.abs(contour - anchor) ** (2 / 3) / anchors.size
    return to_anchors - to_anchors[::step].mean() / 2
