"""Whether to trust a run, in the words that open its report and stand for it in a notebook."""

import statistics
from dataclasses import dataclass
from typing import Any

from gwchrom.analysis.ensemble import RunLike
from gwchrom.config import Settings, load_settings
from gwchrom.diagnostics import Diagnostics, diagnose
from gwchrom.reporting.axes import base_pairs
from gwchrom.reporting.page import render
from gwchrom.store import Status, Store, status

_MIXED = (
    "Independent chains reached the same ensemble, so results do not depend on where they began. "
    "That does not show that the model fits the map."
)
_NOT_MIXED = (
    "Results may depend on where the chains began, so treat them as provisional. "
    "To go on, add --draws or --max-sweeps to gwchrom resume."
)


@dataclass(frozen=True)
class Verdict:
    trusted: bool
    lines: list[str]  # the first is the headline
    facts: dict[str, str]


def current_diagnostics(store: Store) -> Diagnostics:
    """Of the draws that a store has now: those that it has saved, unless they are stale."""
    if store.has_table("diagnostics/nodes"):
        tables = {
            k: store.read_table(f"diagnostics/{k}") for k in ("strata", "chromosomes", "nodes")
        }
        saved = store.attributes()["diagnostics"]
        # JSON has lost the figures that were not finite.
        if tables["nodes"].attrs["draws"] == saved["draws"] == store.draws() and saved["rhat"]:
            known = {k: v for k, v in saved.items() if k in Diagnostics.__dataclass_fields__}
            return Diagnostics(**known | tables)
    return diagnose(store)


def judge(run: Status, mixed: bool, words: str | None) -> Verdict:
    finished, attributes = run.state == "finished", run.attributes
    lines = words.splitlines() if words else []
    if words and not attributes.get("annealed"):
        lines.append(_MIXED if mixed else _NOT_MIXED)
    if not finished:
        next_step = "It is still running." if run.driver else "Continue it with gwchrom resume."
        so_far = f"{run.draws:,} draws per chain so far" if run.draws else "no draws yet"
        lines.insert(0, f"Unfinished: this run has {so_far}. {next_step}")
    width = attributes["resolution"]
    copies = attributes.get("copies")
    facts = {
        "Map": attributes["input"],
        "Beads": f"{run.bins:,} bins of {base_pairs(width) if width else 'varying width'}",
        "Draws": f"{run.chains} chains of {run.draws:,}",
        "Spread": attributes["spread_meaning"],
        "Scale": _scale(attributes),
    }
    if copies:
        facts["Beads"] += ", counting every copy"
        facts["Copies"] = karyotype(copies)
    if not attributes["placement_informed"]:
        facts["Placement"] = (
            "No contacts between chromosomes were used, so where a chromosome lies in the nucleus "
            "comes from the priors alone."
        )
    return Verdict(mixed and finished, lines or ["Not diagnosed yet."], facts)


def karyotype(copies: dict[str, int]) -> str:
    """
    >>> karyotype({"chr1": 2, "chr2": 2, "chrX": 1})
    '2 of each chromosome, but 1 of chrX'
    """
    usual = statistics.mode(copies.values())
    others = [f"{number} of {name}" for name, number in copies.items() if number != usual]
    return f"{usual} of each chromosome" + (f", but {', '.join(others)}" if others else "")


def assumed_scale(settings: Settings) -> str:
    """What lengths rest on. Without trans counts, the envelope's radius is not that."""
    if settings.nuclear_radius:
        return f"an assumed nuclear radius of {settings.nuclear_radius:,.0f} nm"
    return f"an assumed DNA density of {settings.density:g} bp per nm³"


def _scale(attributes: dict[str, Any]) -> str:
    basis = "the preset's calibration"
    if attributes.get("nuclear_radius_nm"):
        basis = assumed_scale(load_settings(**attributes["settings"]))
    return (
        f"Lengths in nm rest on {basis}, not on a measurement. "
        "No contact map can tell a structure from its mirror image."
    )


def summary_html(run: RunLike) -> str:
    """A run's saved verdict and main facts, as a fragment of HTML. It reads no draws."""
    found = status(run)
    saved = found.attributes.get("diagnostics") or {}
    verdict = judge(found, saved.get("mixed", False), found.verdict)
    return render("verdict.html", verdict=verdict, facts={"Run": found.path} | verdict.facts)
