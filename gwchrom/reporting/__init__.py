"""HTML reports, and their plots as matplotlib functions. docs/report.md describes both.

Each `plot_` function draws on `ax`, or on a new figure without one, and returns the axes.
"""

from gwchrom.reporting.chain_plots import (
    plot_chain_distances,
    plot_dendrogram,
    plot_learning,
    plot_mixing,
    plot_trace,
    plot_weights,
)
from gwchrom.reporting.comparison_report import comparison_html, report_comparison
from gwchrom.reporting.map_plots import (
    plot_contact_curve,
    plot_contacts,
    plot_distance_map,
    plot_scaling,
    plot_structure,
)
from gwchrom.reporting.methods import methods
from gwchrom.reporting.run_report import report
from gwchrom.reporting.track_plots import plot_differences, plot_domains, plot_masked, plot_track
from gwchrom.reporting.verdict import summary_html

__all__ = [
    "comparison_html",
    "methods",
    "plot_chain_distances",
    "plot_contact_curve",
    "plot_contacts",
    "plot_dendrogram",
    "plot_differences",
    "plot_distance_map",
    "plot_domains",
    "plot_learning",
    "plot_masked",
    "plot_mixing",
    "plot_scaling",
    "plot_structure",
    "plot_trace",
    "plot_track",
    "plot_weights",
    "report",
    "report_comparison",
    "summary_html",
]
