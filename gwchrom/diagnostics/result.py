"""The diagnostics of a run: as tables, in words, as JSON, and saved to its store."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwchrom.diagnostics import criteria
from gwchrom.store import StoreWriter, plain

_NAMED = 8  # regions that the verdict lists in full
_STUCK_RHAT = 1.2  # above this, ESS no longer says how fast the chains move


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """See docs/diagnostics.md. An R-hat of inf marks a constant or non-finite distance."""

    mixed: bool
    chains: int
    draws: int  # per chain
    unmixed: tuple[str, ...]  # UCSC strings of the smallest nodes that explain a failure
    draws_needed: int | None  # per chain, in all, if mixing goes on at this rate
    rhat: float  # the worst of any distance
    ess: float  # the bulk ESS that 99% of distances reach, in the worst stratum
    strata: pd.DataFrame
    chromosomes: pd.DataFrame
    nodes: pd.DataFrame | None  # None if a quick check failed before it reached the domains
    sampler: dict[str, float]  # mean acceptance rates, and the share of draws that diverged
    annealed: bool = False  # then the draws are solutions of a score, and never `mixed`

    @property
    def ten_percent_rule(self) -> bool:
        """Whether MCMC5C's own test passes in every stratum. It has no part in `mixed`."""
        return len(self.strata) > 0 and bool((self.strata["chain_gap"] <= criteria.CHAIN_GAP).all())

    @property
    def succeeded(self) -> bool:
        """Whether the run has what its method promises. This decides the exit status."""
        return self.mixed or (self.annealed and self.draws > 0)

    @property
    def extensible(self) -> bool:
        """Whether more draws could show mixing. With too few chains, no number of them does."""
        return self.chains >= criteria.MIN_CHAINS

    @property
    def verdict(self) -> str:
        """A few lines of plain words. The first says whether the run has mixed."""
        if self.annealed:
            return (
                f"Annealed: {self.chains * self.draws:,} solutions. They are not draws from a "
                "posterior, so no mixing is claimed."
            )
        size = f"{self.chains} chain{'s' * (self.chains != 1)} x {self.draws:,} draw"
        size += "s" * (self.draws != 1)
        figures = f"worst R-hat {self.rhat:.3f}, effective sample size {self.ess:,.0f}"
        if self.mixed:
            lines = [f"Mixed: {size} agree ({figures})."]
        else:
            shown = f" ({figures})" if np.isfinite(self.rhat) else ""
            lines = [f"Not mixed after {size}{shown}.", *self._reasons()]
        if self.sampler.get("diverging", 0) > criteria.DIVERGENCE_LIMIT:
            worst = self.chromosomes.loc[self.chromosomes["diverging"].idxmax()]
            lines.append(
                f"{self.sampler['diverging']:.1%} of draws diverged, most often on "
                f"{worst['chrom']}, so tightly packed structures may be under-sampled."
            )
        return "\n".join(lines)

    def _reasons(self) -> list[str]:
        lines = []
        if self.strata.empty:
            return ["There is only one bin, so there are no distances to compare."]
        if self.chains < criteria.MIN_CHAINS:
            lines.append(f"It takes at least {criteria.MIN_CHAINS} chains to show mixing.")
        if self.draws < criteria.MIN_DRAWS:
            lines.append(f"It takes at least {criteria.MIN_DRAWS} draws per chain to show mixing.")
        elif not np.isfinite(self.rhat):
            lines.append("Some distances never change, or are not finite.")
        failing = self.strata.loc[~self.strata["mixed"], "stratum"].tolist()
        if self.unmixed:
            more = len(self.unmixed) - _NAMED
            names = ", ".join(self.unmixed[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")
            kinds = f" ({', '.join(failing)} distances)" if failing else ""
            lines.append(f"Unmixed regions{kinds}: {names}.")
        if self.extensible and self.draws_needed and self.draws_needed > self.draws:
            if self.rhat > _STUCK_RHAT and self.draws >= criteria.MIN_DRAWS:
                lines.append(
                    f"The chains disagree: they need at least {self.draws_needed:,} draws each, "
                    "and may be stuck."
                )
            else:
                lines.append(f"About {self.draws_needed:,} draws per chain should be enough.")
        return lines

    def _summary(self) -> dict[str, Any]:
        names = ("mixed", "verdict", "chains", "draws", "draws_needed", "rhat", "ess", "unmixed")
        extras = ("ten_percent_rule", "sampler", "annealed")
        return {name: getattr(self, name) for name in (*names, *extras)}

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {"strata": self.strata, "chromosomes": self.chromosomes, "nodes": self.nodes}
        return {name: table for name, table in tables.items() if table is not None}

    def to_json(self) -> dict[str, Any]:
        """Strict JSON types, with None for what is not finite. Tables are lists of rows."""
        tables = {name: table.to_dict("records") for name, table in self._tables().items()}
        return plain(self._summary() | tables)

    def save(self, writer: StoreWriter, *, tables: bool = True) -> None:
        """Set the run's `diagnostics` attribute, and replace the tables under `diagnostics/`.

        `tables=False` writes only the attribute, which is enough for `gwchrom status`.
        """
        if tables:
            writer.delete_table("diagnostics")
            dims = {"strata": "stratum", "chromosomes": "chrom", "nodes": "node"}
            for name, table in self._tables().items():
                attributes = {"draws": self.draws}
                writer.write_table(
                    f"diagnostics/{name}", table, dim=dims[name], attributes=attributes
                )
        writer.update(diagnostics=self._summary())
