"""One validation: read the measurements, measure the run, and score both it and the baselines."""

from functools import partial
from typing import Any, Unpack

import pandas as pd

from gwchrom.analysis.ensemble import Ensemble, RunLike, each_warning_once
from gwchrom.analysis.input_map import read_input
from gwchrom.analysis.work import Where
from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.validation import imaging, measures
from gwchrom.validation.calibration import calibrate
from gwchrom.validation.distances import distance_scores, modelled_pairs, over_loci
from gwchrom.validation.loci import report, with_beads
from gwchrom.validation.radial import modelled_windows, radial_scores, read_track
from gwchrom.validation.result import Validation
from gwchrom.validation.tables import PathLike

_COLUMNS = [
    *("data", "n", "measure", "predictor", "exponent"),
    *(name + end for name in ("value", "lead") for end in ("", "_lower", "_upper")),
]


def validate(
    run: RunLike,
    *,
    loci: PathLike | None = None,
    medians: PathLike | None = None,
    pairs: PathLike | None = None,
    traces: PathLike | None = None,
    distance_column: str | None = None,
    unit: str | None = None,
    radial: PathLike | None = None,
    column: str | None = None,
    input: PathLike | None = None,
    **where: Unpack[Where],
) -> Validation:
    """Compare a run, and baselines that use no model, with microscopy. Nothing is written.

    Parameters
    ----------
    medians, pairs, traces
        Imaged distances; give one at most. A matrix of the `loci`; a table of two loci and a
        distance, in `distance_column` if it has several; or the spots of single cells.
    loci
        A BED file, for a matrix or for traces that only name their loci.
    unit
        "nm" or "um", if the file does not say. By default, nm.
    radial, column
        A track of radial position, and its column if it has several.
    input
        Where the run's map is now, if it has moved.
    """
    imaged = _read_distances(loci, medians, pairs, traces, distance_column, unit)
    if radial is None and column is not None:
        raise InputError("--column is for --radial. The column of --pairs is --distance-column.")
    if radial is None and imaged is None:
        raise InputError("Give measurements: --medians with --loci, --pairs, --traces or --radial.")
    track = None if radial is None else read_track(radial, column)
    with each_warning_once():
        ensemble = Ensemble(run)
        contacts = _input(ensemble, input)
        rows: list[dict[str, Any]] = []
        found: dict[str, Any] = {}
        if imaged is not None:
            for note in imaged.notes:
                ensemble.warn(note)
            placed = with_beads(ensemble, imaged.loci)
            report(ensemble, placed, "loci")
            used = modelled_pairs(ensemble, placed, imaged.pairs, contacts, where)
            rows += distance_scores(ensemble, used)
            found |= {"loci": placed.drop(columns="length"), "pairs": used}
            found["calibration"] = calibrate(ensemble, used)
            if "measured_cv" in used:
                found["spread"] = _spread(ensemble, used)
        if track is not None:
            found["windows"] = modelled_windows(ensemble, track, contacts, where)
            rows += radial_scores(ensemble, found["windows"])
    scores = pd.DataFrame(rows, columns=_COLUMNS)
    return Validation(ensemble.store.path, ensemble.mixed, scores, ensemble.notes, **found)


def _read_distances(
    loci: PathLike | None,
    medians: PathLike | None,
    pairs: PathLike | None,
    traces: PathLike | None,
    column: str | None,
    unit: str | None,
) -> imaging.Imaging | None:
    if sum(path is not None for path in (medians, pairs, traces)) > 1:
        raise InputError("Give only one of --medians, --pairs and --traces.")
    if column is not None and pairs is None:
        raise InputError("--distance-column is for --pairs.")
    if traces is not None:
        return imaging.read_traces(traces, loci, unit)
    if medians is not None and loci is not None:
        return imaging.read_medians(medians, loci, unit)
    if medians is not None or loci is not None:
        raise InputError("--medians needs --loci, and --loci needs --medians or --traces.")
    return None if pairs is None else imaging.read_pairs(pairs, column, unit)


def _input(ensemble: Ensemble, moved: PathLike | None) -> Contacts | None:
    try:
        return read_input(ensemble, moved, "or leave that out")
    except InputError:
        if moved is not None:
            raise
    ensemble.warn(
        f"The baselines from contacts are missing, because {ensemble.attributes['input']} is "
        "gone or has changed. Give the run's map with --input."
    )
    return None


def _spread(ensemble: Ensemble, pairs: pd.DataFrame) -> dict[str, Any]:
    """The median over pairs of a distance's SD / mean, among traces and among draws."""
    sides = {"traces": pairs["measured_cv"].to_numpy(), "run": pairs["modelled_cv"].to_numpy()}
    found = over_loci({name: partial(measures.median, cv) for name, cv in sides.items()}, pairs)
    found["ratio"] = found["run"] / pd.Series(found["traces"]).where(lambda cv: cv > 0).to_numpy()
    spread: dict[str, Any] = {"kind": ensemble.spread}
    for name, values in found.items():
        spread |= measures.estimate(values, name)
    return spread | {"meaning": ensemble.attributes["spread_meaning"]}
