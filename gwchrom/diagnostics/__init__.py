"""Whether a run has mixed, and where it has not. docs/diagnostics.md gives the criteria.

::

    result = diagnose(store, executor, quick=True)  # the same `mixed` as a full check, for less
    result.mixed, result.unmixed, result.draws_needed, result.rhat, result.ess, result.verdict
    result.chromosomes  # DataFrame: chrom, cis_mixed, cis_rhat, cis_ess_bulk, trans_mixed, ...
    result.strata, result.nodes, result.sampler, result.ten_percent_rule, result.to_json()
    result.save(writer)  # tables=False saves only the summary that `status` shows

`convergence` gives R-hat and ESS of any non-negative (scalar, chain, draw) array.
"""

from gwchrom.diagnostics.check import diagnose
from gwchrom.diagnostics.criteria import TARGET_ESS
from gwchrom.diagnostics.estimators import convergence
from gwchrom.diagnostics.result import Diagnostics

__all__ = ["TARGET_ESS", "Diagnostics", "convergence", "diagnose"]
