"""A run's distances against imaged ones, beside the baselines."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gwchrom.analysis import work
from gwchrom.analysis.ensemble import Ensemble
from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.store import Store
from gwchrom.validation import measures
from gwchrom.validation.baselines import contact_frequency
from gwchrom.validation.loci import middles

RUN = "run"
_SEPARATION_EXPONENT = 0.2  # about that of traced human chromosomes, above a few Mb
FEWEST_PAIRS, _FEWEST_FOR_A_TREND = 4, 8


def modelled_pairs(
    ensemble: Ensemble,
    loci: pd.DataFrame,
    pairs: pd.DataFrame,
    contacts: Contacts | None,
    where: work.Where,
) -> pd.DataFrame:
    """The pairs that the run has, with `kind`, `separation`, `modelled`, its CV, and `contact`."""
    ends = loci["bead"].to_numpy()[pairs[["first", "second"]].to_numpy().T]
    placed = (ends >= 0).all(axis=0)
    if same := int((placed & (ends[0] == ends[1])).sum()):
        ensemble.warn(f"Left out {same:,} of {len(pairs):,} pairs, whose loci share a bin.")
    kept = placed & (ends[0] != ends[1])
    if not kept.any():
        raise InputError(
            "No measured pair has its loci on two of the run's bins. Check the chromosomes' "
            "names, the assembly, the run's region and resolution, and that a BED file begins "
            "with the columns chrom, start and end."
        )
    pairs, ends = pairs[kept].reset_index(drop=True), ends[:, kept]
    cis = np.equal(*ensemble.owner[ends])
    ensemble.uses_placement(not cis.all())

    counts, beads = ensemble.copies.pairs(*ends)
    vectors = work.between(beads.T, len(ensemble.beads))
    draws = ensemble.thinned(None)
    structures = ensemble.count(draws)
    with work.workers(where, work.READ_SECONDS * vectors.nnz * structures, ensemble) as executor:
        parts = work.whole_groups(counts, work.TASK_VALUES // structures)
        calls = ((ensemble.store, draws, vectors[rows], counts[own]) for own, rows in parts)
        modelled, cv = np.hstack(list(work.in_order(executor, _median_and_cv, calls)))
    apart = np.abs(middles(loci)[pairs["first"]] - middles(loci)[pairs["second"]])
    return pairs.assign(
        kind=np.where(cis, "cis", "trans"),
        separation=np.where(cis, apart, np.nan),
        modelled=modelled,
        modelled_cv=cv,
        contact=contact_frequency(ensemble, contacts, loci, pairs) if contacts else np.nan,
    )


def _median_and_cv(
    store: Store, draws: slice, vectors: sparse.csr_array, counts: np.ndarray
) -> np.ndarray:
    """Over draws and the pairs of copies, of which each pair of loci has `counts`."""
    lengths, found = work.lengths(store, draws, vectors), np.empty((2, counts.size))
    for number in np.unique(counts):
        own = counts == number
        pooled = lengths[np.repeat(own, counts)].reshape(own.sum(), -1)
        found[:, own] = np.median(pooled, axis=1), pooled.std(axis=1) / pooled.mean(axis=1)
    return found


def over_loci(chosen: Mapping[Any, measures.Measure], pairs: pd.DataFrame) -> dict[Any, np.ndarray]:
    """`measures.resampled`, over loci. Two loci that are only in one pair are drawn together."""
    ends = pairs[["first", "second"]].to_numpy().T
    alone = (np.bincount(ends.ravel())[ends] == 1).all(axis=0)
    return measures.resampled(chosen, ends[0], np.where(alone, *ends))


def distance_scores(ensemble: Ensemble, pairs: pd.DataFrame) -> list[dict[str, Any]]:
    """Pairs within and between chromosomes are scored apart: anything can tell those two."""
    rows = []
    for kind, own in pairs.groupby("kind"):
        if len(own) < FEWEST_PAIRS:
            ensemble.warn(
                f"Too few {kind} pairs to score: {len(own)}, and it takes {FEWEST_PAIRS}."
            )
            continue
        measured, predictions = own["measured"].to_numpy(), _predictions(ensemble, own)
        chosen: dict[tuple[str, str], measures.Measure] = {}
        for name, (predicted, _) in predictions.items():
            chosen["pearson", name] = partial(measures.correlation, predicted, measured)
            if kind == "cis" and len(own) >= _FEWEST_FOR_A_TREND:
                chosen["beyond_separation", name] = _beyond(name, predicted, own)
            chosen["relative_error", name] = partial(measures.relative_error, predicted, measured)
        found = over_loci(chosen, own)
        for (measure, name), values in found.items():
            row = {"data": kind, "n": len(own), "measure": measure, "predictor": name}
            row |= {"exponent": predictions[name][1]} | measures.estimate(values)
            if name != RUN:
                sign = -1 if measure == "relative_error" else 1
                row |= measures.estimate(sign * (found[measure, RUN] - values), "lead")
            rows.append(row)
    return rows


def _beyond(name: str, predicted: np.ndarray, pairs: pd.DataFrame) -> measures.Measure:
    """The correlation of log distances, less a parabola in log separation."""
    if name.startswith("separation"):  # nothing is left of it, so it predicts nothing
        return lambda weights: np.zeros(len(weights))
    apart = np.log(pairs["separation"].to_numpy())
    apart -= apart.mean()
    logs = np.log(predicted), np.log(pairs["measured"].to_numpy())
    return partial(measures.correlation, *logs, trend=np.c_[apart, apart**2])


def _predictions(ensemble: Ensemble, pairs: pd.DataFrame) -> dict[str, tuple[np.ndarray, float]]:
    """Each predictor's distances, up to a factor, and the exponent of its power law."""
    measured, apart, contact = pairs[["measured", "separation", "contact"]].to_numpy().T
    found = {RUN: (pairs["modelled"].to_numpy(), np.nan)}
    if np.isnan(apart).all():
        apart = np.ones(len(pairs))
        found["constant"] = apart, np.nan
    else:
        found["separation"] = apart**_SEPARATION_EXPONENT, _SEPARATION_EXPONENT
        found["separation, fitted"] = _power_law(apart, measured)
    if (known := np.isfinite(contact)).any():
        if not known.all():
            ensemble.warn(
                f"The map does not measure {(~known).sum():,} pairs. The baseline of contacts "
                "takes theirs from their separation."
            )
            contact = np.where(known, contact, _power_law(apart, contact)[0])
        found["contacts, fitted"] = _power_law(contact, measured)
    return found


def _power_law(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares line of log y on log x, at every x, and its slope. `y` may have gaps."""
    known = np.isfinite(y)
    design = np.c_[np.log(x / np.median(x[known])), np.ones(len(x))]
    line = np.linalg.lstsq(design[known], np.log(y[known]))[0]
    return np.exp(design @ line), float(line[0])
