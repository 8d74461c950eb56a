"""The format: its version, its paths and each variable, declared once. See docs/store.md."""

from dataclasses import dataclass

FORMAT = "gwchrom"
FORMAT_VERSION = 1
SEGMENT_DRAWS = 25

POSITION = "posterior/position"
STATS = "sample_stats"
# Zarr warns of stray files in a group but never lists an array's folder, so ours go in one.
PRIVATE = f"{POSITION}/private"
RUN_ID = f"{PRIVATE}/run-id"
LOCK = f"{PRIVATE}/lock"
LEASE = f"{PRIVATE}/lease"
CHECKPOINTS = f"{PRIVATE}/checkpoints"
STAGED_STATS = f"{PRIVATE}/stats"


@dataclass(frozen=True)
class Variable:
    dtype: str
    meaning: str
    units: str = ""
    optional: bool = False

    @property
    def attributes(self) -> dict[str, str]:
        return {"long_name": self.meaning} | ({"units": self.units} if self.units else {})


@dataclass(frozen=True)
class Group:
    dims: tuple[str, ...]
    variables: dict[str, Variable]


_LOCUS = {
    "chrom": Variable("str", "chromosome"),
    "start": Variable("int64", "first base, from 0", "bp"),
    "end": Variable("int64", "one past the last base", "bp"),
}
_ROWS = {
    "start_bin": Variable("int64", "first row of bins"),
    "stop_bin": Variable("int64", "one past the last row of bins"),
}

POSITION_DIMS = ("chain", "draw", "bin", "axis")
POSITION_VARIABLE = Variable("float32", "centre of the bin", "nm")

GROUPS = {
    "posterior": Group(
        ("bin",),
        {
            **_LOCUS,
            "bin_id": Variable("int64", "row of bins"),
            "copy": Variable("int8", "which copy of the chromosome, from 0", optional=True),
        },
    ),
    STATS: Group(
        ("chain", "draw", "chromosome"),
        {
            "acceptance": Variable("float32", "acceptance rate of shape moves"),
            "diverging": Variable("bool", "whether a trajectory diverged"),
            "exchange_acceptance": Variable("float32", "acceptance rate of exchanges"),
            "placement_acceptance": Variable("float32", "acceptance rate of rigid moves"),
            "step_size": Variable("float32", "leapfrog step size"),
            "n_steps": Variable("int32", "leapfrog steps"),
            "lp": Variable("float64", "log density, up to a constant"),
        },
    ),
    "bins": Group(
        ("input_bin",),
        {
            **_LOCUS,
            "bias": Variable("float64", "multiplicative bias of counts; 0 if masked"),
            "mask": Variable("str", "why the bin is not modelled; empty if it is"),
        },
    ),
    "spans": Group(
        ("span",),
        {
            "name": Variable("str", "chromosome, or region of one"),
            **_ROWS,
            "circular": Variable("bool", "whether the two ends are joined"),
        },
    ),
    "hierarchy": Group(
        ("node",),
        {
            **_LOCUS,
            **_ROWS,
            "region": Variable("str", "UCSC string; genome for the root"),
            "depth": Variable("int32", "0 for the genome, 1 for chromosomes, more for domains"),
            "parent": Variable("int32", "row of the parent node; -1 for the root"),
        },
    ),
}

# Result tables that only some runs have.
TABLES = {
    "learning_curves": {
        "pairs": Variable("str", "cis or trans"),
        "penalty": Variable("float64", "penalty on the couplings; a lower one fits more closely"),
        "correlation": Variable("float64", "held-out with predicted, beyond separation"),
        "error": Variable("float64", "standard error of the correlation"),
        "chosen_penalty": Variable("float64", "the penalty that the run used"),
    },
}

# The values of the attribute `spread`, each with its default `spread_meaning`.
SPREADS = {
    "inference": "The spread between draws is the range of structures that the map supports. "
    "It is narrower than the variation between cells.",
    "cells": "Each draw is one cell, so the spread between draws is the model's variation between "
    "cells. It is not the uncertainty of the model.",
    "optimisation": "The spread between solutions shows where annealing ends from different "
    "starts. It is neither a posterior nor the variation between cells.",
}
