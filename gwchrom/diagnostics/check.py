"""One check of a store: choose pairs, measure them, judge them and sum them up."""

import numpy as np
import pandas as pd

from gwchrom.diagnostics import criteria, summaries
from gwchrom.diagnostics.measure import measure
from gwchrom.diagnostics.pairs import Genome, domain_pairs, stratum_pairs
from gwchrom.diagnostics.regions import unmixed_nodes
from gwchrom.diagnostics.result import Diagnostics
from gwchrom.executor import Executor, SerialExecutor
from gwchrom.store import Store


def diagnose(store: Store, executor: Executor | None = None, *, quick: bool = False) -> Diagnostics:
    """Judge the draws that are committed now.

    A quick check gives the same `mixed`. It leaves out tail ESS, and looks at each domain only if
    the strata pass; otherwise `nodes` is None, and `unmixed` rests on fewer pairs.
    """
    executor = executor or SerialExecutor()
    genome, draws = Genome.read(store), store.draws()
    enough = store.chains >= criteria.MIN_CHAINS and draws >= criteria.MIN_DRAWS

    chosen = stratum_pairs(genome)
    if not quick:
        chosen = pd.concat([chosen, domain_pairs(genome)], ignore_index=True)
    pairs, snapshots = measure(store, executor, genome, draws, chosen, tail=not quick)
    has_domains = not quick
    if quick and enough and not criteria.shortfalls(pairs).any():
        extra, _ = measure(store, executor, genome, draws, domain_pairs(genome), tail=False)
        pairs, has_domains = pd.concat([pairs, extra], ignore_index=True), True

    pairs["failing"] = criteria.shortfalls(pairs) > 0
    unmixed = unmixed_nodes(genome, pairs[pairs["failing"]])
    stats = {name: values[:, :draws] for name, values in store.read_stats().items()}
    strata = summaries.by_stratum(pairs, snapshots)
    chromosomes = summaries.by_chromosome(genome, pairs, stats)
    annealed = bool(store.attributes().get("annealed"))
    return Diagnostics(
        annealed=annealed,
        mixed=enough and not annealed and len(pairs) > 0 and not pairs["failing"].any(),
        chains=store.chains,
        draws=draws,
        unmixed=tuple(genome.nodes["region"].iloc[unmixed]),
        draws_needed=criteria.draws_needed(pairs, draws),
        rhat=float(pairs["rhat"].max()),
        ess=float(strata["ess_bulk_q01"].min()) if len(strata) else np.nan,
        strata=strata,
        chromosomes=chromosomes,
        nodes=summaries.by_node(genome, pairs, unmixed) if has_domains else None,
        sampler=summaries.sampler_rates(chromosomes),
    )
