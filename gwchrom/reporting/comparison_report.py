"""The report of `compare`."""

from functools import partial
from pathlib import Path

from gwchrom.analysis import Comparison, to_table
from gwchrom.analysis.ensemble import RunLike
from gwchrom.analysis.files import new_file
from gwchrom.reporting.chain_plots import plot_chain_distances, plot_dendrogram
from gwchrom.reporting.page import Section, render
from gwchrom.reporting.track_plots import plot_differences
from gwchrom.reporting.verdict import Verdict

_LISTED = 200
_LOCI = {
    "chrom": ("Chromosome", ""),
    "start": ("Start", ","),
    "end": ("End", ","),
    "log2_ratio": ("log2 B over A", "+.2f"),
    "lower": ("95% from", "+.2f"),
    "upper": ("to", "+.2f"),
    "q": ("q", ".2g"),
}
_RUNS = {
    "run": ("Run", ""),
    "side": ("Side", ""),
    "mixed": ("Mixed", ""),
    "map": ("Map", "d"),
    "looseness": ("Looseness", ".3f"),
}


def comparison_html(comparison: Comparison) -> str:
    """The page of `report_comparison`."""
    loci, clusters, runs = parts = [
        Section("loci", "Differences along the genome"),
        Section("clusters", "Pooled clusters"),
        Section("runs", "Runs"),
    ]
    about, table = comparison.loci.attrs, to_table(comparison.loci, "bin")
    members = "cells" if about["spread"] == "cells" else "draws"
    loci.plot(
        f"A locus's size is the mean log distance among the bins up to {about['window']} from it. "
        "Below zero, it is more compact in B.",
        3.4,
        [partial(plot_differences, comparison)],
    )
    if len(called := table[table["different"]].nsmallest(_LISTED, "q").sort_index()):
        loci.table(called, _LOCI, f"The {len(called)} loci that differ most clearly")
    clusters.plot(
        "Ward's tree of the structures of all runs, and their distances within and between sides. "
        "Each run's scale and swelling are divided out first.",
        4.8,
        [
            partial(plot, comparison.structures, "side")
            for plot in (plot_dendrogram, plot_chain_distances)
        ],
    )
    runs.say(
        "Runs with one map number come from the same map, and count as one replicate. Looseness is "
        f"the typical SD of a locus's log2 size over {members}."
    )
    listed = to_table(comparison.runs, "run")
    runs.table(listed, _RUNS)
    names = listed["run"].map(lambda path: Path(path).name).groupby(listed["side"]).agg(", ".join)
    trusted = about["mixed"] and about["replicated"]
    return render(
        "page.html",
        title=" against ".join(names),
        verdict=Verdict(trusted, comparison.verdict.splitlines(), {}),
        facts=names.to_dict(),
        notes=about["warnings"],
        scene=None,
        sections=parts,
    )


def report_comparison(comparison: Comparison, output: RunLike, *, force: bool = False) -> Path:
    """Write what `analysis.compare` found as one HTML file that works offline."""
    with new_file(output, force) as path:
        path.write_text(comparison_html(comparison), encoding="utf-8")
    return Path(output).expanduser()
