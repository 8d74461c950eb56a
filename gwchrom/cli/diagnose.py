"""`gwchrom diagnose`."""

from typing import TYPE_CHECKING, Any

import click

from gwchrom.cli import _options
from gwchrom.cli._session import MIXED, NOT_MIXED
from gwchrom.cli._tables import echo_json, table

if TYPE_CHECKING:
    from gwchrom.diagnostics import Diagnostics

_WORST_DOMAINS = 10
_RHAT, _ESS = ".3f", ",.0f"
_STRATA = {
    "stratum": ("stratum", ""),
    "pairs": ("pairs", ","),
    "mixed": ("mixed", ""),
    "rhat_q99": ("R-hat 99%", _RHAT),
    "rhat_max": ("R-hat max", _RHAT),
    "ess_bulk_q01": ("ESS 1%", _ESS),
    "ess_bulk_median": ("ESS median", _ESS),
    "ess_tail_q01": ("tail ESS 1%", _ESS),
    "spread": ("spread", ".2f"),
    "chain_gap": ("chain gap", ".1%"),
}
_CHROMOSOMES = {
    "chrom": ("chromosome", ""),
    "mixed": ("mixed", ""),
    "cis_rhat": ("cis R-hat", _RHAT),
    "cis_ess_bulk": ("cis ESS", _ESS),
    "trans_rhat": ("trans R-hat", _RHAT),
    "trans_ess_bulk": ("trans ESS", _ESS),
    "spread": ("spread", ".2f"),
    "acceptance": ("accepted", ".0%"),
    "diverging": ("diverged", ".1%"),
}
_DOMAINS = {
    "region": ("worst domains", ""),
    "depth": ("depth", "d"),
    "rhat": ("R-hat", _RHAT),
    "ess_bulk": ("ESS", _ESS),
    "ess_tail": ("tail ESS", _ESS),
}


@click.command()
@_options.run_argument
@_options.json_option
@_options.cluster_options
def diagnose(run: str, as_json: bool, **where: Any) -> int:
    """Say whether a run has mixed, and where it has not."""
    from gwchrom import api

    result = api.diagnose(run, **where)
    if as_json:
        echo_json(result.to_json())
    else:
        click.echo("\n\n".join(filter(None, _sections(result))))
    return MIXED if result.succeeded else NOT_MIXED


def _sections(result: "Diagnostics") -> list[str]:
    if result.annealed:
        return [result.verdict]
    chromosomes = result.chromosomes
    chromosomes = chromosomes.assign(mixed=chromosomes["cis_mixed"] & chromosomes["trans_mixed"])
    sections = [
        result.verdict,
        table(result.strata.to_dict("records"), _STRATA),
        table(chromosomes.to_dict("records"), _CHROMOSOMES),
    ]
    if result.nodes is not None:
        domains = result.nodes[(result.nodes["depth"] > 1) & result.nodes["rhat"].notna()]
        # A domain inherits the worst value inside it, so of equals the deepest is the culprit.
        domains = domains.sort_values(["rhat", "depth"], ascending=False)
        worst = domains.drop_duplicates(["chrom", "rhat"]).head(_WORST_DOMAINS)
        sections.append(table(worst.to_dict("records"), _DOMAINS))
    outcome = "passes" if result.ten_percent_rule else "fails"
    return [*sections, f"MCMC5C's 10% rule, which has no part in the verdict, {outcome}."]
