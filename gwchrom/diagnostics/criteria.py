"""What "mixed" means, and how far a run is from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwchrom.diagnostics.pairs import STRATA
from gwchrom.store import SEGMENT_DRAWS

MIN_CHAINS = 4
MIN_DRAWS = 50
RHAT_LIMIT = 1.04  # for every pair that is checked
TARGET_ESS = 600
DIVERGENCE_LIMIT = 0.01
CHAIN_GAP = 0.1  # MCMC5C's own rule


@dataclass(frozen=True)
class Rule:
    measure: str
    limit: float
    allowance: float  # the share of a stratum's pairs that may miss the limit

    def shortfall(self, pairs: pd.DataFrame) -> np.ndarray:
        """By what factor the draws must grow for each pair to pass; both limits go as 1 / draws."""
        values = pairs[self.measure].to_numpy()
        if self.measure == "rhat":
            return (values - 1) / (self.limit - 1)
        with np.errstate(divide="ignore"):
            return self.limit / values


# The promise is that any other sample of a thousand pairs has 99% with R-hat <= 1.02 and
# ESS >= 400, and none above 1.05. At a true share of 0.3%, one such sample in 1,000 reaches 1%.
STRATUM_RULES = (
    Rule("ess_bulk", TARGET_ESS, 0.01),
    Rule("ess_bulk", 400, 0.003),
    Rule("rhat", 1.02, 0.003),
)
EVERY_PAIR = Rule("rhat", RHAT_LIMIT, 0.0)


def _cases(pairs: pd.DataFrame) -> Iterator[tuple[Rule, np.ndarray]]:
    yield EVERY_PAIR, np.arange(len(pairs))
    for stratum in STRATA:
        rows = np.flatnonzero(pairs["stratum"] == stratum)
        for rule in STRATUM_RULES:
            yield rule, rows


def shortfalls(pairs: pd.DataFrame) -> np.ndarray:
    """Each pair's shortfall on the rules that fail; 0 everywhere if all hold.

    A rule that fails blames its worst pairs, and only as many as exceed its allowance. Pairs that
    miss a limit narrowly and by chance then do not hide the region that is really stuck.
    """
    result = np.zeros(len(pairs))
    for rule, rows in _cases(pairs):
        factor = rule.shortfall(pairs)[rows]
        excess = max(0, int((factor > 1).sum()) - int(rule.allowance * rows.size))
        worst = np.argsort(-factor, kind="stable")[:excess]
        result[rows[worst]] = np.maximum(result[rows[worst]], factor[worst])
    return result


def draws_needed(pairs: pd.DataFrame, draws: int) -> int | None:
    """Draws per chain at which every rule would hold, in whole segments; None if unknowable."""
    factor = 0.0
    for rule, rows in _cases(pairs):
        if rows.size:
            ordered = np.sort(rule.shortfall(pairs)[rows])
            factor = max(factor, ordered[-1 - int(rule.allowance * rows.size)])
    if not 0 < factor < math.inf:
        return None
    return math.ceil(max(draws * factor, MIN_DRAWS) / SEGMENT_DRAWS) * SEGMENT_DRAWS
