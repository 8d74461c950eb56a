"""What a default run will cost, from the size of its map alone."""

from typing import NamedTuple

import numpy as np

from gwchrom.contacts import MapSummary
from gwchrom.hierarchy.multiscale import TRANS_BLOCKS, band_for
from gwchrom.samplers.moves import trajectory_steps
from gwchrom.scheduling.plan import COUPLING_PASSES, SWEEPS_PER_DRAW

# Fitted to the runs in docs/benchmarks.md, on its hardware.
_CHAINS, _WARM_UP_SWEEPS, _DRAWS = 4, 130, 350
_PAIR_SECONDS, _SWEEP_SECONDS = 1.2e-9, 3e-4
_PIXEL_SECONDS, _START_SECONDS = 1.5e-7, 2.0
_BASE_BYTES, _PAIR_BYTES, _PIXEL_BYTES = 300e6, 250, 10


class Estimate(NamedTuple):
    cpu_seconds: float  # over all cores, once the kernels are compiled
    memory_bytes: float
    disk_bytes: float


def estimate(summary: MapSummary) -> Estimate:
    beads = np.array(
        [c.modelled for c in summary.chromosomes if c.modelled for _ in range(c.copies)]
    )
    pairs = beads * np.minimum(beads / 2, 1.4 * band_for(beads.max(initial=0)))
    # Copies multiply the blocks, and the passes over their pairs.
    ploidy = beads.sum() / max(summary.modelled, 1)
    blocks = min(beads.sum(), max(0.75 * TRANS_BLOCKS * ploidy, len(beads))) * (len(beads) > 1)
    passes = COUPLING_PASSES * ploidy
    terms = pairs @ [trajectory_steps(n) for n in beads] + passes * blocks**2 / 2
    sweeps = _CHAINS * (_WARM_UP_SWEEPS + SWEEPS_PER_DRAW * _DRAWS)
    sampling = sweeps * (terms * _PAIR_SECONDS + _SWEEP_SECONDS)
    return Estimate(
        cpu_seconds=float(_START_SECONDS + summary.pixels * _PIXEL_SECONDS + sampling),
        memory_bytes=float(_BASE_BYTES + _PAIR_BYTES * pairs.sum() + _PIXEL_BYTES * summary.pixels),
        disk_bytes=float(12 * _CHAINS * _DRAWS * beads.sum() + 34 * pairs.sum()),
    )
