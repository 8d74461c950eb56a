"""The contact map that an ensemble predicts, beside the observed one and a baseline."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gwchrom.analysis.ensemble import Ensemble, RunLike, locus_coordinates
from gwchrom.analysis.input_map import read_input
from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.contacts.table import Pixels
from gwchrom.errors import InputError

PIXELS = 320
_BEADS_PER_PIXEL = 4  # at most about this many stand for a pixel in the prediction
_TERMS = 600_000_000  # beads² x structures
_MOST_STRUCTURES = 2000
_CORE2 = 0.1  # in squared bead spacings, as in the default model
_DIMS = ("bin1", "bin2")


def run_input(run: RunLike, moved: RunLike | None = None) -> Contacts:
    """The map that a run was sampled from. InputError if it is gone or has changed."""
    return read_input(Ensemble(run), moved, "or do without the fit")


def predicted_map(
    run: RunLike, region: str | None = None, *, contacts: Contacts | None = None
) -> xr.Dataset:
    """The mean of the run's `contact_law` over structures, in about 320 windows a side.

    It is summed over all pairs of copies. The baselines know copy numbers too, and the curves are
    per copy.

    Returns
    -------
    xarray.Dataset
        `predicted` (bin1, bin2), and its mean `predicted_curve` by `separation` in bp. With the
        `contacts` of `run_input`, also `observed`, `observed_curve` and the separation-only
        `baseline`, in counts per pair of bins; one factor scales `predicted` to match. The counts
        are `balanced` if the run's model has biases, which those of the papers' presets lack.
    """
    ensemble = Ensemble(run)
    beads = ensemble.select(region)
    table = ensemble.beads.iloc[beads].assign(copies=ensemble.copies.number[beads])
    width = -(-table["bin_id"].nunique() // PIXELS)
    place = (table["bin_id"] - table.groupby("chrom")["bin_id"].transform("min")) // width
    groups = table.assign(place=place).groupby(["chrom", "place"], sort=False)
    pixel = groups.ngroup().to_numpy()
    loci = groups.agg(
        start=("start", "min"),
        end=("end", "max"),
        low=("bin_id", "min"),
        high=("bin_id", "max"),
        copies=("copies", "first"),
    ).reset_index()
    if len(loci) < 2:
        raise InputError(f"{region or 'The run'} is one bin, which has no pairs.")
    owner = pd.factorize(loci["chrom"])[0]
    cis = owner[:, None] == owner
    # Windows apart, with 0 standing for pairs between chromosomes.
    apart = cis * np.abs(np.subtract.outer(*[loci["place"].to_numpy()] * 2))

    copies = loci["copies"].to_numpy()
    dosage = copies[:, None] * np.where(cis, 1, copies)

    maps = {"predicted": _predicted(ensemble, beads, pixel, width)}
    shown = ~np.eye(len(loci), dtype=bool)
    settings = ensemble.attributes["settings"]
    preset, column = settings.get("preset", "default"), settings.get("clr_weight_name")
    balanced = preset in ("default", "population") or bool(column)
    if contacts is not None:
        maps["observed"] = _observed(contacts, table["bin_id"].to_numpy(), pixel, balanced)
        shown &= _measured(contacts, loci, cis) & np.isfinite(maps["observed"])
        if not shown.any():
            raise InputError(f"{region or 'The run'} has no measured pair of windows.")
        maps["predicted"] *= maps["observed"][shown].sum() / maps["predicted"][shown].sum()
    pairs = np.bincount(apart[shown], minlength=apart.max() + 1)
    means = {
        name: np.bincount(apart[shown], (values / dosage)[shown], pairs.size) / np.maximum(pairs, 1)
        for name, values in maps.items()
    }
    maps["predicted_baseline"] = means["predicted"][apart] * dosage
    if contacts is not None:
        maps["baseline"] = means["observed"][apart] * dosage
    offsets = 1 + np.flatnonzero(pairs[1:])
    window = width * int((table["end"] - table["start"]).median())
    result = xr.Dataset(
        {name: (_DIMS, np.where(shown, values, np.nan)) for name, values in maps.items()}
        | {f"{name}_curve": ("separation", mean[offsets]) for name, mean in means.items()},
        locus_coordinates(loci, "bin1", "1")
        | locus_coordinates(loci, "bin2", "2")
        | {"separation": offsets * window},
    )
    return ensemble.labelled(result, window_bp=window, balanced=balanced)


def contact_law(ensemble: Ensemble) -> tuple[float, float]:
    """The exponent, and the squared core in bead spacings, of a contact within one structure."""
    run = ensemble.attributes
    if law := run.get("contact_law"):  # its alpha is that of mean distances, not of one cell's
        return law["exponent"], law["core2"]
    return float(run.get("alpha") or run["settings"].get("alpha") or Settings().alpha), _CORE2


def _predicted(ensemble: Ensemble, beads: np.ndarray, pixel: np.ndarray, width: int) -> np.ndarray:
    rank = pd.Series(pixel).groupby([pixel, ensemble.copies.copy[beads]]).cumcount().to_numpy()
    chosen = rank % -(-width // _BEADS_PER_PIXEL) == 0
    beads, pixel = beads[chosen], pixel[chosen]
    draws = ensemble.thinned(int(np.clip(_TERMS // beads.size**2, 1, _MOST_STRUCTURES)))
    exponent, core2 = contact_law(ensemble)
    power = -exponent / 2
    total, unit = np.zeros((beads.size, beads.size), np.float32), ensemble.spacing
    for _, _, piece in ensemble.store.iter_positions(draws, beads):
        for xyz in (piece - piece.mean(axis=0)).transpose(1, 0, 2) / np.float32(unit):
            # One product gives every squared distance plus the core.
            squares, ones = (xyz**2).sum(axis=1), np.ones(len(xyz), np.float32)
            terms = np.c_[xyz, squares + core2, ones] @ np.c_[-2 * xyz, ones, squares].T
            np.log(np.maximum(terms, core2, out=terms), out=terms)
            total += np.exp(np.multiply(terms, power, out=terms), out=terms)
    share = ensemble.copies.number[beads] / np.bincount(pixel)[pixel]
    mean = sparse.csr_array((share, (pixel, np.arange(pixel.size))))
    return mean @ total @ mean.T / ensemble.count(draws)


def _observed(
    contacts: Contacts, rows: np.ndarray, pixel: np.ndarray, balanced: bool
) -> np.ndarray:
    size = pixel.max() + 1
    pixel_of = np.full(len(contacts.bins), size)  # one more pixel takes the bins outside the view
    pixel_of[rows] = pixel

    def pooled(pixels: Iterator[Pixels]) -> np.ndarray:
        sums = np.zeros((size + 1) ** 2)
        for one, other, count in pixels:
            sums += np.bincount(pixel_of[one] * (size + 1) + pixel_of[other], count, sums.size)
        upper = sums.reshape(size + 1, -1)[:size, :size]
        return upper + upper.T

    bias = contacts.bins["bias"].to_numpy() if balanced else np.ones(len(contacts.bins))
    exposure = np.outer(*[np.bincount(pixel_of, bias)[:size]] * 2)
    if contacts.tested:
        exposure = pooled((i, j, n * bias[i] * bias[j]) for i, j, n in contacts.tested())
    return pooled(contacts.pixels()) / np.where(exposure > 0, exposure, np.nan)


def _measured(contacts: Contacts, loci: pd.DataFrame, cis: np.ndarray) -> np.ndarray:
    """The pixels all of whose pairs the map measures."""
    gaps = np.subtract.outer(loci["low"].to_numpy(), loci["high"].to_numpy())
    nearest, farthest = np.maximum(gaps, gaps.T), -np.minimum(gaps, gaps.T)
    in_band = (nearest >= contacts.ignore_diags) & (farthest <= (contacts.max_separation or np.inf))
    return np.where(cis, in_band, contacts.has_trans)


def map_fit(maps: xr.Dataset) -> pd.DataFrame:
    """Spearman correlations of the observed pixels of `predicted_map`, for cis and trans pairs.

    They are with the `prediction`, with `separation_only`, and `beyond_separation`: with the
    prediction once each map is divided by its own mean at every separation.
    """
    i, j = np.triu_indices(maps.sizes["bin1"], 1)
    names = ("observed", "predicted", "baseline", "predicted_baseline")
    pixels = pd.DataFrame({name: maps[name].to_numpy()[i, j] for name in names}).dropna()
    pixels["seen"] = pixels["observed"] / pixels["baseline"]
    pixels["foreseen"] = pixels["predicted"] / pixels["predicted_baseline"]
    owner = pd.factorize(maps["chrom1"].to_numpy())[0]
    kinds = np.where(owner[i] == owner[j], "cis", "trans")[pixels.index]
    rows = []
    for kind, part in pixels.groupby(kinds):
        found = part.corr("spearman")
        rows.append(
            {
                "pairs": kind,
                "prediction": found.loc["observed", "predicted"],
                "separation_only": found.loc["observed", "baseline"],
                "beyond_separation": found.loc["seen", "foreseen"],
            }
        )
    return pd.DataFrame(rows)
