"""ChromStruct's co-added contact map, and how well it fits the input."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

import cooler
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from gwchrom.analysis import _kernels, work
from gwchrom.analysis.ensemble import LOCUS, Ensemble, RunLike
from gwchrom.analysis.files import new_file
from gwchrom.analysis.input_map import read_input
from gwchrom.analysis.work import Where
from gwchrom.contacts import Contacts
from gwchrom.contacts.formats import split_uri
from gwchrom.errors import InputError
from gwchrom.store import Store
from gwchrom.store.copies import spread_out

_STRIP_ROWS = 2048
_BEAD_SECONDS = 1.5e-6
_FAR = 16  # bins
_ROUNDING = 1e-10  # relative to a sum of squares


def coadded_map(
    run: RunLike,
    output: RunLike,
    *,
    threshold: float | None = None,
    structures: int | None = 400,
    fit: bool = True,
    input: RunLike | None = None,
    force: bool = False,
    **where: Unpack[Where],
) -> xr.Dataset:
    """Write a .cool of how many structures have each pair of bins within `threshold` nm.

    A structure counts once for each pair of their copies that is that close.

    Returns its fit to the run's input, by stratum; with `fit=False`, only the attributes.
    `input` is where that map is now, if it has moved.
    """
    ensemble = Ensemble(run)
    maps = (input, ensemble.attributes["input"])
    if Path(output).expanduser().resolve() in [split_uri(str(uri))[0] for uri in maps if uri]:
        raise InputError(f"{output} is the map that this run came from. Choose another output.")
    if threshold is None:
        threshold = ensemble.attributes.get("contact_nm")
    reach, draws = ensemble.reach("threshold", threshold), ensemble.thinned(structures)
    ensemble.uses_placement(ensemble.spans_strands(ensemble.select(None)))
    attributes = {"threshold_nm": reach, "structures": ensemble.count(draws)}
    bins, row_of = _whole_chromosomes(ensemble)
    with new_file(output, force) as path:
        contacts = read_input(ensemble, input, "or --no-fit") if fit else None
        if contacts and contacts.tested:
            raise InputError("The fit needs every pair measured, and 5C has some. Give --no-fit.")
        seconds = _BEAD_SECONDS * len(ensemble.beads) * ensemble.count(draws)
        with work.workers(where, seconds, ensemble) as executor:
            modelled = ensemble.bins(None)
            counts = ensemble.copies.number[modelled]
            order = executor.share((ensemble.copies.beads(modelled), spread_out(counts)[0]))
            strips = work.whole_groups(counts, _STRIP_ROWS)
            calls = ((ensemble.store, draws, order, rows, reach) for _, rows in strips)
            pixels = (
                {"bin1_id": row_of[i], "bin2_id": row_of[j], "count": count}
                for i, j, count in work.in_order(executor, _strip, calls)
            )
            cooler.create_cooler(
                str(path),
                bins,
                pixels,
                ordered=True,
                dupcheck=False,
                h5opts={"compression": "gzip", "compression_opts": 1},
                metadata=ensemble.labelled(xr.Dataset(), **attributes).attrs,
            )
        result = xr.Dataset() if contacts is None else _fit(ensemble, contacts, path, row_of)
    return ensemble.labelled(result, **attributes)


def _whole_chromosomes(ensemble: Ensemble) -> tuple[pd.DataFrame, np.ndarray]:
    """Bins from each chromosome's first base, as cooler needs them, and each modelled bin's row."""
    step, parts = ensemble.attributes["resolution"], []
    for chrom, own in ensemble.store.read_table("bins").groupby("chrom", sort=False):
        last = own["end"].max()
        edges = np.unique(np.r_[np.arange(0, last, step or last), own["start"], own["end"]])
        parts.append(pd.DataFrame({"chrom": chrom, "start": edges[:-1], "end": edges[1:]}))
    bins = pd.concat(parts, ignore_index=True)
    loci = ensemble.beads.iloc[ensemble.bins(None)][LOCUS]
    rows = loci.merge(bins.reset_index(), how="left")["index"].to_numpy()
    return bins.assign(weight=np.where(bins.index.isin(rows), 1.0, np.nan)), rows


def _strip(
    store: Store, draws: slice, order: tuple, rows: slice, reach: float
) -> tuple[np.ndarray, ...]:
    """`order` holds the beads bin by bin, and the bin of each. `rows` is a part of it."""
    beads, bin_of = (values[rows.start :] for values in order)
    height, width = rows.stop - rows.start, store.n_bins - rows.start
    kind = np.promote_types(np.min_scalar_type(height * width), np.uint32)
    keys = [
        _kernels.close_pairs(np.ascontiguousarray(xyz), height, reach).astype(kind)
        for _, _, piece in store.iter_positions(draws, beads)
        for xyz in piece.transpose(1, 0, 2)
    ]
    unique, counts = np.unique(np.concatenate(keys), return_counts=True)
    ends = bin_of[unique // width], bin_of[unique % width]
    summed = sparse.coo_array((counts.astype(np.int32), ends)).tocsr().tocoo()
    return *summed.coords, summed.data


def _fit(ensemble: Ensemble, contacts: Contacts, path: Path, row_of: np.ndarray) -> xr.Dataset:
    """Correlations of square roots, which tame the diagonal and leave empty pairs at zero.

    Sums are kept per separation in bins, with 0 standing for pairs between chromosomes.
    """
    bins, size = ensemble.bins(None), len(contacts.bins)
    ids, owner = ensemble.beads["bin_id"].to_numpy()[bins], ensemble.owner[bins]
    pairs, copies = np.zeros(size), ensemble.copies.number[bins]
    for own in np.split(ids, np.flatnonzero(np.diff(owner)) + 1):
        span = own[-1] - own[0] + 1
        spectrum = np.fft.rfft(np.bincount(own - own[0]), 2 * span)
        pairs[1:span] += np.fft.irfft(np.abs(spectrum) ** 2)[1:span].round()
    pairs[0] = (ids.size * (ids.size - 1) / 2 - pairs.sum()) * contacts.has_trans
    pairs[1 : contacts.ignore_diags] = 0
    pairs[(contacts.max_separation or size) + 1 :] = 0

    sums = np.zeros((5, size))
    for x, y in _side_by_side(ids, contacts, path, row_of):
        products = (x, y, x * x, y * y, x * y)
        for total, terms, power in zip(sums, products, (0.5, 0.5, 1, 1, 1), strict=True):
            cells = terms.tocoo()
            i, j = cells.coords
            cis = owner[i] == owner[j]
            # Both maps grow with copy number, which would pass for skill.
            dosage = copies[i] * np.where(cis, 1, copies[j])
            total += np.bincount(
                cis * (ids[j] - ids[i]), cells.data * (i != j) / dosage**power, size
            )
    separation = np.arange(size)
    strata = {"cis": separation > 0, "near": (separation > 0) & (separation < _FAR)}
    strata |= {"far": separation >= _FAR, "trans": separation == 0}
    rows = {
        name: _correlations(pairs[chosen], sums[:, chosen])
        for name, members in strata.items()
        if (chosen := members & (pairs > 0)).any()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("stratum").to_xarray()


def _side_by_side(
    ids: np.ndarray, contacts: Contacts, path: Path, row_of: np.ndarray
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array]]:
    """Square roots of the balanced input and of the co-added map, over bins, in strips."""
    bias = contacts.bins["bias"].to_numpy()
    written = cooler.Cooler(str(path)).matrix(balance=False, as_pixels=True)
    shape, done = (ids.size, ids.size), 0

    def coadded(stop: int) -> sparse.csr_array:
        part = written[row_of[done] : row_of[stop - 1] + 1, :]
        ends = tuple(np.searchsorted(row_of, part[name]) for name in ("bin1_id", "bin2_id"))
        return sparse.csr_array((np.sqrt(part["count"].to_numpy(float)), ends), shape)

    for one, other, count in contacts.pixels():
        i, j = np.searchsorted(ids, one), np.searchsorted(ids, other)
        observed = sparse.csr_array((np.sqrt(count / (bias[one] * bias[other])), (i, j)), shape)
        yield observed, coadded(i[-1] + 1)
        done = i[-1] + 1
    if done < ids.size:
        yield sparse.csr_array(shape), coadded(ids.size)


def _correlations(pairs: np.ndarray, sums: np.ndarray) -> dict[str, float]:
    def scatter(n: np.ndarray, x: np.ndarray, y: np.ndarray, *products: np.ndarray) -> np.ndarray:
        return (np.array(products) - np.array([x * x, y * y, x * y]) / n).reshape(3, -1).sum(axis=1)

    whole, within = scatter(pairs.sum(), *sums.sum(axis=1)), scatter(pairs, *sums)
    for found in (whole, within):
        # All that is left of a constant map is rounding error, which has no correlation.
        found[:2][found[:2] <= _ROUNDING * sums[2:4].sum(axis=1)] = np.nan
    return {
        "pairs": int(pairs.sum()),
        "correlation": whole[2] / np.sqrt(whole[0] * whole[1]),
        "separation_only": np.sqrt(1 - np.minimum(np.nan_to_num(within[0]) / whole[0], 1)),
        "beyond_separation": within[2] / np.sqrt(within[0] * within[1]),
    }
