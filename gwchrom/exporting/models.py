"""The structures to export, in the one form that every writer takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import pandas as pd

from gwchrom.analysis import cluster_structures, superpose
from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.analysis.strands import strands

_RMSF_POINTS, _RMSF_STRUCTURES = 20_000_000, 100


@dataclass(frozen=True)
class Models:
    xyz: np.ndarray  # (model, bead, axis), superposed, in nm
    sources: pd.DataFrame  # per model: model, chain, draw, and the weight of a cluster
    beads: pd.DataFrame  # per bead: polymer, number (in it, from 1), chrom, start, end, rmsf
    polymers: pd.DataFrame  # as `strands` gives them
    mixed: bool
    assembly: str | None
    spread: str

    @property
    def title(self) -> str:
        standing = "mixed" if self.mixed else "NOT SHOWN TO MIX"
        kind = "population of cells" if self.spread == "cells" else "ensemble"
        return f"gwchrom {version('gwchrom')} {kind}, {standing}"

    @property
    def captions(self) -> list[str]:
        """A line for each model, such as "model=1 chain=0 draw=99"."""
        rows = self.sources.round(4).to_dict("records")
        return [" ".join(f"{name}={value}" for name, value in row.items()) for row in rows]

    @property
    def owner(self) -> np.ndarray:
        """Each bead's row of `polymers`."""
        return np.cumsum(self.beads["number"].to_numpy() == 1) - 1


def choose(
    run: RunLike,
    region: str | None,
    structures: int,
    draws: Sequence[tuple[int, int]],
    representatives: bool,
    clusters: int | None,
    assembly: str | None,
) -> Models:
    ensemble, weights = Ensemble(run), {}
    chosen = ensemble.select(region)
    if representatives:
        found = cluster_structures(run, region, clusters=clusters)
        draws = list(zip(found["best_chain"].values, found["best_draw"].values, strict=True))
        weights = {"weight": found["weight"].to_numpy()}
    elif not draws:
        draws = _spaced(ensemble, structures)
    fitted = superpose(run, region, draws=draws)
    # The few models of a file would give a noisy spread, and a single one none.
    many = superpose(run, region, structures=min(_RMSF_STRUCTURES, _RMSF_POINTS // chosen.size))

    polymers = strands(ensemble, chosen)
    sizes = polymers["stop"] - polymers["first"]
    beads = ensemble.beads.iloc[chosen].filter(["chrom", "start", "end", "copy"])
    beads = beads.reset_index(drop=True).assign(rmsf=many["rmsf"].to_numpy())
    beads.insert(0, "number", beads.index + 1 - np.repeat(polymers["first"].to_numpy(), sizes))
    beads.insert(0, "polymer", np.repeat(polymers["name"].to_numpy(), sizes))
    sources = pd.DataFrame(draws, columns=["chain", "draw"]).assign(**weights)
    sources.insert(0, "model", sources.index + 1)
    xyz = fitted["position"].to_numpy()
    return Models(xyz, sources, beads, polymers, ensemble.mixed, assembly, ensemble.spread)


def _spaced(ensemble: Ensemble, structures: int) -> list[tuple[int, int]]:
    """Exactly so many draws if the run has them, from the last back, taking the chains in turn."""
    chains = ensemble.store.chains
    numbers = range(ensemble.draws)[ensemble.thinned(structures + chains - 1)]
    return [(chain, draw) for draw in reversed(numbers) for chain in range(chains)][:structures]
