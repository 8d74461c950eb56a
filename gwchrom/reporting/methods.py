"""A methods paragraph for a paper, from what a store records."""

from typing import Any

from gwchrom.analysis.ensemble import RunLike
from gwchrom.config import Settings, load_settings
from gwchrom.diagnostics import Diagnostics
from gwchrom.reporting.axes import base_pairs
from gwchrom.reporting.verdict import assumed_scale, current_diagnostics, karyotype
from gwchrom.store import Store, open_store

# A paragraph lists the works whose keys it mentions.
_WORKS = {
    "Rousseau et al. 2011": "Rousseau M, Fraser J, Ferraiuolo MA, Dostie J, Blanchette M (2011). "
    "Three-dimensional modeling of chromatin structure from interaction frequency data using "
    "Markov chain Monte Carlo sampling. BMC Bioinformatics 12:414.",
    "Caudai et al. 2018": "Caudai C, Salerno E, Zoppè M, Tonazzini A (2018). Estimation of the "
    "spatial chromatin structure based on a multiresolution bead-chain model. IEEE/ACM TCBB. "
    "doi:10.1109/TCBB.2018.2791439",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence "
    "of MCMC. Bayesian Analysis 16:667-718. doi:10.1214/20-BA1221",
}


def methods(run: RunLike) -> str:
    """The report's methods paragraph and its references, as plain text."""
    store = open_store(run)
    return "\n\n".join(paragraphs(store, current_diagnostics(store) if store.draws() else None))


def paragraphs(store: Store, diagnostics: Diagnostics | None) -> list[str]:
    """The paragraph, then each reference."""
    run, chromosomes = store.attributes(), store.n_chromosomes
    width = f"of {base_pairs(run['resolution'])}" if run["resolution"] else "of varying width"
    bins = store.read_table("posterior")["bin_id"].nunique()
    sentences = [
        f"Three-dimensional structures of {bins:,} bins {width} on {chromosomes} "
        f"chromosome{'s' * (chromosomes != 1)} were sampled with gwchrom "
        f"{run['versions']['gwchrom']} (seed {run['seed']}), which builds on MCMC5C (Rousseau et "
        "al. 2011) and ChromStruct (Caudai et al. 2018).",
        _preparation(run["settings"]),
        _method(store, run),
        _copies(run),
        _mixing(diagnostics) if diagnostics else "The run has no draws yet.",
        run["spread_meaning"],
    ]
    text = " ".join(filter(None, sentences))
    return [text, *(work for key, work in _WORKS.items() if key in text)]


def _preparation(settings: dict[str, Any]) -> str:
    if settings.get("preset", "default") not in ("default", "population"):
        return ""
    column = settings.get("clr_weight_name")
    source = f"the map's column {column}" if column else "iterative correction"
    return f"Poorly covered bins were masked, and the others' biases came from {source}."


def _copies(run: dict[str, Any]) -> str:
    if not run.get("copies"):
        return ""
    between = ", and those between chromosomes by the sum over all pairs of their copies"
    return (
        f"Copies ({karyotype(run['copies'])}) had their own shapes and places. The unphased counts "
        "within a chromosome were explained by each of its copies alike"
        f"{between * run.get('placement_informed', True)}."
    )


def _method(store: Store, run: dict[str, Any]) -> str:
    preset = run["settings"].get("preset", "default")
    if preset != "default" or run.get("method"):
        text = run.get("method") or f"The preset was {preset}."
        if preset == "population":
            text += f" {_penalty(store)} Lengths rest on "
            text += f"{assumed_scale(load_settings(**run['settings']))}."
        if alpha := run.get("alpha"):
            how = ", chosen on held-out pairs" * (run["settings"].get("alpha") == "auto")
            text += f" The power of distance was -{alpha:g}{how}."
        return text
    settings, radius = load_settings(**run["settings"]), run.get("nuclear_radius_nm")
    return (
        "Counts were modelled as negative binomial, with a mean proportional to the biases of the "
        f"two bins and to their distance raised to the power -{settings.alpha:g}; near pairs "
        f"entered bin by bin and far pairs by blocks. {_cores(run)}"
        "Priors described a connected chain, excluded "
        f"volume and a nucleus{f' of radius {radius:,.0f} nm' if radius else ''}. "
        f"Lengths rest on {assumed_scale(settings)}. "
        "The likelihood weight of each stratum of pairs, which scales its dispersion, "
        f"{_weights(store, run, settings)}.{_balance(run)} "
        f"Structures were drawn by Hamiltonian Monte Carlo{_moves(store, run, settings)}."
    )


def _penalty(store: Store) -> str:
    if not store.has_table("learning_curves"):
        return "The penalty is to be chosen on held-out pairs."
    if (curves := store.read_table("learning_curves")).empty:
        return "The penalty took a default value, since too few pairs could be held out."
    return (
        f"The penalty ({curves['chosen_penalty'].iloc[0]:g}) was the highest that predicted "
        "held-out pairs not clearly worse than the best."
    )


def _weights(store: Store, run: dict[str, Any], settings: Settings) -> str:
    chosen = run.get("weights", {})
    listed = ", ".join(f"{name} {stratum['weight']:.2g}" for name, stratum in chosen.items())
    listed = listed and f" ({listed})"
    if settings.weight != "auto":
        return f"was set by the user{listed}"
    if not store.has_table("weight_curves"):
        return "is to be chosen on held-out pairs"
    tried = set(store.read_table("weight_curves")["pairs"])
    if not tried:
        return f"took a default value, since too few pairs could be held out{listed}"
    text = f"was the smallest that predicted held-out pairs not clearly worse than the best{listed}"
    if blind := {"trans" if name == "trans" else "cis" for name in chosen} - tried:
        text += f"; too few {blind.pop()} pairs could be held out, so they took a default value"
    return text


def _planned(run: dict[str, Any], part: str) -> dict[str, Any]:
    return run.get("plan", {}).get(part, {})


def _cores(run: dict[str, Any]) -> str:
    if not _planned(run, "weights").get("softness"):
        return ""
    return (
        "To allow for the scatter of cells about a consensus, distances within a chromosome, "
        "except between neighbours, were softened by a core that grows with their usual value, and "
        "their means and dispersions were raised to match. "
    )


def _balance(run: dict[str, Any]) -> str:
    weights = _planned(run, "weights")
    gain, tilt = weights.get("cis_gain", 1), weights.get("tilt", 0)
    if gain == 1 and not tilt:
        return ""
    slope = f" times the separation in bins to the power {-tilt:.2g}" if tilt else ""
    return f" Means within chromosomes were multiplied by {gain:.2g}{slope}, as fitted in warm-up."


def _moves(store: Store, run: dict[str, Any], settings: Settings) -> str:
    if not settings.decompose:
        return " of all bins at once"
    schedule = _planned(run, "schedule")
    bodies = sum(run["copies"].values()) if run.get("copies") else store.n_chromosomes
    moves = ["Metropolis-corrected exchange"] * (len(schedule.get("held", ())) < bodies)
    moves += ["rigid placement"] * (bodies > 1)
    listed = ", ".join(moves) + " and " * bool(moves)
    return f" per chromosome, with {listed}mirror moves"


def _mixing(found: Diagnostics) -> str:
    if found.annealed:
        return f"We kept {found.chains * found.draws:,} annealed solutions, and claim no mixing."
    return (
        f"We kept {found.draws:,} draws from each of {found.chains} independent chains, which "
        f"{'met' if found.mixed else 'did NOT meet'} gwchrom's criteria for mixing: over the "
        f"distances checked, the largest rank-normalised R-hat (Vehtari et al. 2021) was "
        f"{found.rhat:.3f}, and 99% had a bulk effective sample size of at least {found.ess:,.0f}."
    )
