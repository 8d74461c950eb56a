"""Each section of a run's report: its words, plots and tables."""

from functools import partial

import numpy as np
import pandas as pd

from gwchrom import analysis
from gwchrom.analysis.ensemble import RANGES, Ensemble, RunLike
from gwchrom.analysis.prediction import PIXELS, contact_law, map_fit, predicted_map
from gwchrom.contacts import Contacts
from gwchrom.diagnostics import Diagnostics
from gwchrom.reporting import chain_plots, map_plots, track_plots
from gwchrom.reporting.axes import base_pairs
from gwchrom.reporting.methods import paragraphs
from gwchrom.reporting.page import Section
from gwchrom.store import Store, spread_of

_RHAT, _WHOLE = ".3f", ",.0f"
_FIT = {
    "view": ("View", ""),
    "pairs": ("Pairs", ""),
    "prediction": ("Prediction", ".2f"),
    "separation_only": ("Separation only", ".2f"),
    "beyond_separation": ("Beyond separation", ".2f"),
}
_LEARNED = {
    "pairs": ("Pairs", ""),
    "penalty": ("Penalty", "g"),
    "correlation": ("Held-out correlation", ".2f"),
    "error": ("Standard error", ".3f"),
}
_STRATA = {
    "stratum": ("Distances", ""),
    "mixed": ("Mixed", ""),
    "pairs": ("Checked", ","),
    "rhat_max": ("Worst R-hat", _RHAT),
    "ess_bulk_q01": ("ESS that 99% reach", _WHOLE),
    "ess_tail_q01": ("Tail ESS that 99% reach", _WHOLE),
    "spread": ("Spread (SD / mean)", ".2f"),
}
_CHROMOSOMES = {
    "chrom": ("Chromosome", ""),
    "cis_rhat": ("R-hat within", _RHAT),
    "cis_ess_bulk": ("ESS within", _WHOLE),
    "trans_rhat": ("R-hat between", _RHAT),
    "trans_ess_bulk": ("ESS between", _WHOLE),
    "spread": ("Spread", ".2f"),
}
_REARRANGEMENTS = {
    "chrom1": ("Chromosome", ""),
    "start1": ("From", ","),
    "chrom2": ("Joined to", ""),
    "start2": ("From", ","),
    "enrichment": ("Enrichment", ".1f"),
}


def _longest(beads: pd.DataFrame) -> str:
    return str(beads.groupby("chrom", sort=False)["bin_id"].nunique().idxmax())


def _span(beads: pd.DataFrame) -> str:
    return f"{beads['chrom'].iloc[0]}:{beads['start'].min():,}-{beads['end'].max():,}"


def _views(ensemble: Ensemble, region: str | None) -> list[str | None]:
    """The genome, one chromosome or region, and its middle if that is needed to see single bins."""
    region = region or _longest(ensemble.beads)
    beads, whole = ensemble.beads.iloc[ensemble.bins(region)], ensemble.bins(None)
    views: list[str | None] = [None, region] if len(beads) < len(whole) else [region]
    if (spare := (len(beads) - PIXELS) // 2) > PIXELS // 2:
        views.append(_span(beads.iloc[spare : spare + PIXELS]))
    return views


def fit(part: Section, ensemble: Ensemble, contacts: Contacts | None, region: str | None) -> None:
    run, views = ensemble.store.path, _views(ensemble, region)
    found = {view or "All bins": predicted_map(run, view, contacts=contacts) for view in views}
    part.say(
        "The prediction is the ensemble's mean of distance to the power "
        f"-{contact_law(ensemble)[0]:g}, levelled off within a bead. Grey marks masked bins, the "
        "diagonal and pairs that were not measured. Speckle in the prediction is noise from the "
        "limited number of draws."
        + " It is summed over all pairs of copies; the curves are per copy."
        * ensemble.has_copies
    )
    if contacts is None:
        part.say(
            f"The map {ensemble.attributes['input']} is gone, unreadable or changed, so the "
            "observed contacts and the fit cannot be shown. Give the map with --input.",
            "warning",
        )
    else:
        part.say(
            "The table gives Spearman correlations with the observed map. Contacts fall with "
            "separation in any polymer, so the last column is the test: it compares the patterns "
            "that remain once that fall is divided out, and no skill scores 0. These are the "
            "counts that the run was fitted to; held-out pairs may score lower. Wide windows "
            "leave some of the fall in, so the finest view is the strictest."
        )
        scores = pd.concat([map_fit(maps).assign(view=view) for view, maps in found.items()])
        part.table(scores.assign(pairs=scores["pairs"].map(chain_plots.PAIRS)), _FIT)
    for view, maps in found.items():
        part.say(f"{view}, in windows of {base_pairs(maps.attrs['window_bp'])}", "heading")
        contact = partial(map_plots.plot_contacts, maps)
        curve = partial(map_plots.plot_contact_curve, maps)
        if contacts is None:
            part.plot(
                "Predicted contacts, and their mean at each separation.", 4.2, [contact, curve]
            )
            continue
        part.plot(
            "Top: the observed map against the prediction, and against separation alone. Bottom: "
            "the pattern beyond separation, which is symmetric if the fit is good, and the mean "
            "contact at each separation. The observed curve is what the baseline is made from.",
            8.2,
            [contact, partial(contact, "baseline")],
            [partial(contact, relative=True), curve],
        )


def mixing(part: Section, ensemble: Ensemble, found: Diagnostics) -> None:
    part.say(
        "Mixing is judged on distances between bins. R-hat is 1 when the chains agree. The "
        "effective sample size (ESS) is how many independent draws they are worth. Near pairs are "
        "under 16 bins apart, far pairs are the rest of a chromosome, and trans pairs join two."
        + (
            " Homolog pairs join two copies of one. The distances of a pair's copies are sorted "
            "first, so their labels do not matter."
        )
        * ensemble.has_copies
    )
    if found.strata.empty or found.nodes is None:
        return
    part.table(found.strata, _STRATA)
    part.plot(
        "The worst distance of each smallest domain and each chromosome. A few may lie under the "
        "ESS target in a mixed run.",
        5,
        *([partial(chain_plots.plot_mixing, found, name)] for name in ("rhat", "ess_bulk")),
    )
    part.table(found.chromosomes, _CHROMOSOMES, "Each chromosome")
    traces = [
        analysis.distance(ensemble.store.path, *two) for two in _traced(ensemble, found.nodes)
    ]
    part.plot(
        "Traces across the domain of worst R-hat, across its chromosome, and to another chromosome "
        "if there is one. Chains that have mixed overlap and do not drift.",
        1.9 * len(traces),
        *([partial(chain_plots.plot_trace, trace)] for trace in traces),
    )


def _traced(ensemble: Ensemble, nodes: pd.DataFrame) -> list[tuple[str, str]]:
    leaves = nodes[~nodes.index.isin(nodes["parent"]) & (nodes["pairs"] > 0)]
    worst = leaves.sort_values("rhat", ascending=False).iloc[0]
    domain, own = ensemble.bins(worst["region"]), ensemble.bins(worst["chrom"])
    pairs = [(domain[0], domain[-1]), (own[own.size // 8], own[-1 - own.size // 8])]
    if (others := np.flatnonzero(ensemble.beads["chrom"] != worst["chrom"])).size:
        pairs.append((domain[0], others[others.size // 2]))
    return [(_span(ensemble.beads.iloc[[i]]), _span(ensemble.beads.iloc[[j]])) for i, j in pairs]


def clusters(part: Section, run: RunLike, nproc: int | None) -> None:
    found = analysis.cluster_structures(run, nproc=nproc)
    shares = ", ".join(f"{weight:.0%}" for weight in found["weight"].values)
    outcome = "form no distinct clusters"
    if found.sizes["cluster"] > 1:
        outcome = f"form {found.sizes['cluster']} clusters, with {shares} of the draws"
    part.say(
        f"{found.sizes['structure']} evenly spaced draws {outcome}. Two structures are compared by "
        "the root of the summed squared differences of all their inner distances, so turning or "
        "mirroring one changes nothing."
    )
    part.plot(
        "Ward's tree with the distances between structures, and those distances within and between "
        "chains. If the run has mixed, the chains' colours are shuffled and the curves coincide.",
        4.8,
        [
            partial(chain_plots.plot_dendrogram, found),
            partial(chain_plots.plot_chain_distances, found),
        ],
    )


def radial(part: Section, ensemble: Ensemble, nproc: int | None) -> None:
    centre = "nucleus" if ensemble.placement_informed else "chromosome"
    if not ensemble.placement_informed:
        part.say("The map does not place chromosomes in the nucleus, so each is measured alone.")
    found = analysis.radial_position(ensemble.store.path, centre=centre, nproc=nproc)
    part.plot(
        f"Each bin's mean distance from the centre of the {centre}, and {RANGES[ensemble.spread]}."
        + " Copies are pooled." * ensemble.has_copies,
        3,
        [partial(track_plots.plot_track, found)],
    )


def weights(part: Section, store: Store) -> None:
    chosen = pd.DataFrame(store.attributes().get("weights", {})).T.reset_index()
    if store.has_table("weight_curves") and len(store.read_table("weight_curves")):
        part.say(
            "A higher weight holds structures closer to the counts. Unless you set one, the run "
            "takes the smallest that predicts held-out pairs about as well as the best. Mixing has "
            "no part in the choice."
        )
        part.plot(
            "Correlation of held-out with predicted contacts beyond separation, with its standard "
            "error, corrected for the noise of so few sweeps. "
            "Within chromosomes, the weight shown is that of far pairs.",
            3.2,
            [partial(chain_plots.plot_weights, store.path)],
        )
    else:
        part.say("This run has chosen no weights on held-out pairs.")
    if len(chosen):
        columns = {"weight": ("Weight", ".2g"), "dispersion": ("Dispersion", ".3g")}
        part.table(chosen, {"index": ("Pairs", "")} | columns)


def learning(part: Section, store: Store) -> None:
    if not store.has_table("learning_curves") or store.read_table("learning_curves").empty:
        part.say("This run has chosen no penalty on held-out pairs.")
        return
    curves = store.read_table("learning_curves")
    used = curves[curves["penalty"] == curves["chosen_penalty"]]
    part.say(
        "Springs between loci are learned so that the cells' mean squared distances follow those "
        "that the counts imply, and are then frozen. A lower penalty follows the counts more "
        "closely, noise included. The run takes the highest that predicts a held-out tenth of the "
        "pairs about as well as the best, and mixing has no part in the choice. The table gives "
        "that fit, which is the springs' own, before the envelope and excluded volume act."
    )
    part.table(used.assign(pairs=used["pairs"].map(chain_plots.PAIRS)), _LEARNED)
    part.plot(
        "Correlation of held-out with predicted squared distances, beyond what separation alone "
        "predicts, with its standard error. No skill scores 0.",
        3.2,
        [partial(chain_plots.plot_learning, store.path)],
    )


def domains(part: Section, store: Store) -> None:
    cells = spread_of(store.attributes()) == "cells"
    use = (
        "only name the regions whose mixing is checked" if cells else "the sampler moves as pieces"
    )
    part.say(
        f"Chromosomes are split into nested domains, which {use}. They are "
        "not a TAD annotation: a long stretch with no boundary is split anyway."
    )
    views = [None] + [_longest(store.read_table("posterior"))] * (store.n_chromosomes > 1)
    part.plot(
        "The tree of domains. Level 1 is the chromosomes, and shades separate neighbours.",
        2.3 * len(views),
        *([partial(track_plots.plot_domains, store.path, view)] for view in views),
    )


def masked(part: Section, store: Store) -> None:
    bins = store.read_table("bins")
    lost = bins[bins["mask"] != ""]
    part.say(
        f"{len(lost):,} of the map's {len(bins):,} bins are masked. They have no coordinates, and "
        "the 3D view draws a straight bond across them."
    )
    inside = lost[lost["chrom"].isin(bins["chrom"][bins["mask"] == ""])]
    if len(inside):
        height = 0.9 + 0.4 * inside["mask"].nunique()
        plot = partial(track_plots.plot_masked, store.path)
        part.plot("Masked bins of the modelled chromosomes.", height, [plot])
    if len(lost):
        reasons = lost["mask"].value_counts().reset_index()
        part.table(reasons, {"mask": ("Reason", ""), "count": ("Bins", ",")})
    if store.has_table("rearrangements") and len(joins := store.read_table("rearrangements")):
        part.say("These chromosomes look joined, but were modelled as separate chains.", "warning")
        part.table(joins, _REARRANGEMENTS)


def methods(part: Section, store: Store, diagnostics: Diagnostics | None) -> None:
    for paragraph in paragraphs(store, diagnostics):
        part.say(paragraph)
    run = store.attributes()
    origin = {name: run[name] for name in ("input", "checksum", "created")} | run["versions"]
    for title, values in (("Settings", run["settings"]), ("Input and versions", origin)):
        rows = [(name, "not set" if v in (None, []) else str(v)) for name, v in values.items()]
        frame = pd.DataFrame(rows, columns=["name", "value"])
        part.table(frame, {"name": ("Name", ""), "value": ("Value", "")}, title)
