"""Check the options, build the truth, and draw a map from it."""

import os
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwchrom.config import parse_setting
from gwchrom.contacts.copies import Copies, copy_numbers
from gwchrom.errors import InputError
from gwchrom.simulation import counts, files, genome, population, structure
from gwchrom.simulation._kernels import N_TRAITS
from gwchrom.simulation.truth import Truth


def simulate(
    output: str | os.PathLike[str],
    *,
    kind: str = "population",
    chromosomes: genome.Chromosomes = "small",
    ploidy: int = 1,
    copies: Copies = (),
    resolution: int | str | None = None,
    contacts: float | None = None,
    seed: int = 0,
    noise_seed: int | None = None,
    alpha: float = 3.0,
    core: float | None = None,
    dispersion: float | None = None,
    bias_spread: float = 0.25,
    gaps: bool | None = None,
    density: float = 0.012,
    positions: ArrayLike | None = None,
    fractions: ArrayLike | None = None,
    compact: str | None = None,
    compact_factor: float = 0.7,
    force: bool = False,
) -> Truth:
    """Write a simulated Hi-C map to a .cool or .mcool file, and return the truth saved in it.

    Parameters
    ----------
    kind
        "population" averages over cells; "structure" draws counts from one structure.
    chromosomes
        "small" (5 chromosomes, 72 Mb), "human" (23, 3 Gb), or lengths in bp: a string such as
        "30M,20M", a list, or a mapping from names.
    ploidy, copies
        As for `sample`. Each copy has its own shape and place, and counts are summed over copies.
    resolution
        Bin size in bp. By default 200 kb for "small" and 1 Mb for "human".
    contacts
        Expected total count. By default 5,000 a bin, up to 300 million.
    seed, noise_seed
        `seed` fixes the genome and its biases; `noise_seed`, by default the same, the counts.
    alpha, core
        Mean counts are C b_i b_j (d² + core²)^(-alpha/2). By default `core` is half the spacing
        of beads, in nm, or 0 in a generated population.
    dispersion
        Counts have variance mean + mean² / dispersion. By default 20 for a structure, and
        infinite (Poisson) for a population.
    bias_spread
        Standard deviation of the log biases.
    gaps
        Whether centromeres and a few other bins are unmappable. By default, in a population.
    density
        DNA in bp per nm³, which sets the size of the nucleus.
    positions, fractions
        Coordinates in nm to use: (bead, 3) for a structure, or (state, bead, 3) for a population
        that mixes those structures in the given fractions, equal by default. Beads are the bins,
        chromosome by chromosome, and within one, copy by copy.
    compact, compact_factor
        A UCSC region, and the factor that multiplies every distance within it.
    force
        Replace `output` if it exists.
    """
    if kind not in ("population", "structure"):
        raise InputError(f"Unknown kind {kind!r}. Choose 'population' or 'structure'.")
    path = Path(output).expanduser()
    files.check_output(path, force)
    lengths = genome.chromosome_lengths(chromosomes)
    resolution = int(parse_setting("resolution", resolution) or genome.default_resolution(lengths))
    bins = genome.make_bins(lengths, resolution)
    inside = None if compact is None else genome.bins_in_region(bins, lengths, compact)
    density = _number("density", density, 1e-6, 1)
    numbers = copy_numbers(list(lengths), ploidy, copies)
    beads = genome.bead_table(bins, numbers[bins.chrom.cat.codes])
    radius = (3 * int(numbers @ list(lengths.values())) / density / (4 * np.pi)) ** (1 / 3)
    gaussian = kind == "population" and positions is None
    if gaussian and compact is not None and numbers.max() > 1:
        raise InputError(
            "A generated population with copies cannot be compacted. "
            "Use --kind structure or --positions, or leave out --compact."
        )
    if contacts is None:
        contacts = min(5000 * len(bins), 3e8)
    if core is None:
        core = 0 if gaussian else structure.bead_spacing(radius, len(beads)) / 2
    if dispersion is None:
        dispersion = 20 if kind == "structure" else np.inf
    dispersion = _number("dispersion", dispersion, 0.01, np.inf)
    within_bin = population.within_bin_distance(lengths, resolution, density) if gaussian else 0
    used: dict[str, Any] = {
        "kind": kind,
        "gaussian": gaussian,
        "chromosomes": lengths,
        "copies": dict(zip(lengths, numbers.tolist(), strict=True)),
        "resolution": resolution,
        "contacts": _number("contacts", contacts, 1, 1e13),
        "seed": _whole("seed", seed, 0),
        "noise_seed": _whole("noise_seed", seed if noise_seed is None else noise_seed, 0),
        "alpha": _number("alpha", alpha, 0.1, 10),
        "core": _number("core", core, 0 if gaussian else 1e-6, 1e6),
        "within_bin": within_bin,
        "dispersion": None if dispersion == np.inf else dispersion,  # JSON has no infinity
        "bias_spread": _number("bias_spread", bias_spread, 0, 3),
        "gaps": kind == "population" if gaps is None else bool(gaps),
        "density": density,
        "nucleus_radius": radius,
        "compact": compact,
        "compact_factor": _number("compact_factor", compact_factor, 0.01, 100),
        "scale": 1.0,
    }
    states = None if positions is None else _given_states(positions, kind, len(beads))
    shares = _shares(fractions, 1 if states is None else len(states))

    # One stream for each part, so that changing an option leaves the other parts as they were.
    shape_rng, bias_rng, gap_rng = (np.random.default_rng([part, seed]) for part in range(3))
    bins["bias"] = genome.draw_biases(bins, used["bias_spread"], bias_rng)
    if used["gaps"]:
        bins["bias"] *= genome.draw_mappable(bins, gap_rng)
    traits = np.zeros((len(bins), N_TRAITS))
    if gaussian:
        states, traits, extra = population.draw_population(
            bins, lengths, numbers.sum(), radius, density, shape_rng
        )
        bins, states = bins.assign(**extra), states.repeat(numbers.max(), axis=0)
    else:
        if states is None:
            sizes = np.bincount(bins.chrom.cat.codes).repeat(numbers)
            states = structure.fold_genome(sizes, radius, shape_rng)[None]
        squares = shares @ ((states - states.mean(axis=1, keepdims=True)) ** 2).sum(axis=2)
        bins["radial"] = np.sqrt(np.bincount(beads["bin"], squares) / np.bincount(beads["bin"]))
        states = _layers(states, beads)
    truth = Truth(bins, used, np.ascontiguousarray(states), shares, traits)
    if inside is not None:
        truth = truth.compacted(inside, used["compact_factor"])
    scale = used["contacts"] / counts.expected_total(truth)
    truth = replace(truth, parameters=used | {"scale": scale})

    noise_rng = np.random.default_rng([3, used["noise_seed"], seed])
    files.write_map(path, truth, counts.draw_pixels(truth, noise_rng), force)
    return truth


def _layers(states: np.ndarray, beads: pd.DataFrame) -> np.ndarray:
    """(state, bead, axis) as the kernels take it."""
    rows = beads.reset_index().pivot(index="copy", columns="bin", values="index").ffill()
    return states[:, rows.to_numpy(int)].reshape(-1, rows.shape[1], 3)


def _number(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} cannot be {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


def _whole(name: str, value: Any, low: int) -> int:
    if not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} cannot be {value!r}. Give a whole number of at least {low}.")
    return int(value)


def _finite_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray_chkfinite(values, dtype=float).copy()
    except (TypeError, ValueError):
        raise InputError(f"Cannot use these {name}. Give an array of finite numbers.") from None


def _given_states(positions: ArrayLike, kind: str, n_beads: int) -> np.ndarray:
    given = _finite_array("positions", positions)
    states = given[None] if given.ndim == 2 else given
    if states.shape[1:] != (n_beads, 3) or not states.size:
        raise InputError(
            f"positions have shape {given.shape}, but the genome has {n_beads} bins over all "
            f"copies. Give ({n_beads}, 3) or (states, {n_beads}, 3), or change the genome."
        )
    if kind == "structure" and len(states) > 1:
        raise InputError(f"positions hold {len(states)} structures. Mix them with kind population.")
    return states


def _shares(fractions: ArrayLike | None, n_states: int) -> np.ndarray:
    shares = np.ones(n_states) if fractions is None else _finite_array("fractions", fractions)
    if shares.shape != (n_states,) or (shares <= 0).any():
        raise InputError(
            f"fractions do not match the {n_states} structure(s) in positions. "
            "Give one positive number for each."
        )
    return shares / shares.sum()
