"""The report of one run: which sections it has, and in what order."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gwchrom.analysis.ensemble import Ensemble, RunLike, each_warning_once, logger
from gwchrom.analysis.files import new_file
from gwchrom.analysis.prediction import run_input
from gwchrom.contacts import Contacts
from gwchrom.errors import InputError
from gwchrom.reporting import sections
from gwchrom.reporting.page import Section, render
from gwchrom.reporting.scene import read_track, scene
from gwchrom.reporting.verdict import current_diagnostics, judge
from gwchrom.store import open_store, spread_of, status


def report(
    run: RunLike,
    output: RunLike,
    *,
    tracks: RunLike | Sequence[RunLike] = (),
    region: str | None = None,
    input: RunLike | None = None,
    force: bool = False,
    nproc: int | None = None,
) -> Path:
    """Write one HTML file that works offline. The run may be unfinished or not mixed.

    Parameters
    ----------
    tracks
        bedGraph files to colour the 3D view by.
    region
        Where to show contact maps in detail; by default, the longest chromosome.
    input
        Where the run's map is now, if it has moved. Without the map, only the observed contacts
        are missing.
    """
    paths = tracks if isinstance(tracks, Sequence) and not isinstance(tracks, str) else [tracks]
    with new_file(output, force) as path, each_warning_once():
        path.write_text(_page(run, paths, region, input, nproc), encoding="utf-8")
    return Path(output).expanduser()


def _page(
    run: RunLike,
    tracks: Sequence[RunLike],
    region: str | None,
    moved: RunLike | None,
    nproc: int | None,
) -> str:
    store, found = open_store(run), status(run)
    parts: list[Section] = []

    def add(anchor: str, title: str, fill: Callable[..., None], *arguments: Any) -> None:
        parts.append(Section(anchor, title))
        try:
            fill(parts[-1], *arguments)
        except InputError as error:  # this run is too small or short for that analysis
            parts[-1].say(f"Not available for this run. {error}", "warning")

    view, diagnostics, mixed, words = None, None, False, None
    if found.draws:
        ensemble = Ensemble(run)
        ensemble.select(region)
        values = [(Path(track).name, read_track(ensemble, track)) for track in tracks]
        contacts = _contacts(run, moved)
        view, diagnostics = scene(ensemble, values), current_diagnostics(store)
        mixed, words = diagnostics.mixed, diagnostics.verdict
        add("fit", "Fit to the map", sections.fit, ensemble, contacts, region)
        if not diagnostics.annealed:
            add("mixing", "Mixing", sections.mixing, ensemble, diagnostics)
        add("clusters", "Clusters", sections.clusters, run, nproc)
        add("radial", "Radial positions", sections.radial, ensemble, nproc)
    if spread_of(found.attributes) == "cells":
        add("learning", "Learning", sections.learning, store)
    else:
        add("weights", "Likelihood weights", sections.weights, store)
    add("domains", "Domains", sections.domains, store)
    add("masked", "Masked bins", sections.masked, store)
    add("methods", "Methods", sections.methods, store, diagnostics)
    verdict = judge(found, mixed, words)
    return render(
        "page.html",
        title=Path(store.path).name,
        verdict=verdict,
        facts=verdict.facts,
        notes=found.attributes["notes"],
        scene=view,
        sections=parts,
    )


def _contacts(run: RunLike, moved: RunLike | None) -> Contacts | None:
    try:
        return run_input(run, moved)
    except InputError as error:
        if moved is not None:
            raise
        logger.warning("%s The report shows predicted contacts only.", error)
        return None
