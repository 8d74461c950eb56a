"""What a run does after a check that fails: more draws, and more work where it is stuck."""

from dataclasses import replace

import numpy as np

from gwchrom.diagnostics import TARGET_ESS, Diagnostics
from gwchrom.model.genome import Model
from gwchrom.scheduling.plan import MOST_PLACEMENTS, MOST_VISITS, Plan

_FAR_OFF = 1.3  # a run that needs fewer than this many times its draws just goes on
_LOCAL_SHARE = 0.5  # of the beads; more than this unmixed is no longer a local matter
_PLACEMENT_LAG = 0.8  # placement is to blame if it leaves this share of the others' ESS, or less
_THIN_BEYOND = 500  # draws per chain, past which more sweeps go into each draw
_SHORTEST_RUN = 300  # draws per chain; few runs mix in less
_MOST_FLIPS, _STEEPEST_RISE = 8, 4


def extended(model: Model, plan: Plan, result: Diagnostics, regions: list[str]) -> Plan:
    """`regions` names the nodes of the map's tree. A stuck region is stuck in all its copies."""
    plan = plan.lengthened(result.draws, result.draws_needed)
    if plan.schedule.decompose:
        plan = replace(plan, schedule=replace(plan.schedule, flips=_flips(model, plan, result)))
    if result.draws_needed and result.draws_needed < _FAR_OFF * result.draws:
        return plan
    extra, thinning = dict(plan.schedule.extra), plan.thinning
    rows = [regions.index(region) for region in result.unmixed if region != regions[0]]
    stuck = np.flatnonzero(np.isin(model.tree_rows, rows)).tolist()
    beads = np.diff(model.domains[stuck, 1:3]).sum()
    if plan.schedule.decompose and beads <= _LOCAL_SHARE * model.beads.sum():
        for node in stuck:
            while extra.get(node, 0) + 1 >= MOST_VISITS and model.domains[node, 3] > 0:
                node = int(model.domains[node, 3])  # its own moves have not freed it
            extra[node] = min(2 * plan.schedule.extra.get(node, 0) + 1, MOST_VISITS - 1)
    elif result.draws >= _THIN_BEYOND:
        thinning *= 2
    cis, trans = (result.chromosomes[f"{kind}_ess_bulk"].min() for kind in ("cis", "trans"))
    if not result.chromosomes["trans_mixed"].all() and not trans > _PLACEMENT_LAG * cis:
        extra[0] = min(2 * extra.get(0, 0) + 1, MOST_PLACEMENTS - 1)
    return replace(plan, thinning=thinning, schedule=replace(plan.schedule, extra=extra))


def _flips(model: Model, plan: Plan, result: Diagnostics) -> dict[int, int]:
    """More for each chromosome, by as much as it lags. The most cost about a trajectory."""
    ess = result.chromosomes["cis_ess_bulk"].fillna(np.inf).clip(1).to_numpy()[model.kind]
    soon = min(plan.goal, max(_FAR_OFF * result.draws, _SHORTEST_RUN))
    rises = np.clip(np.round(TARGET_ESS / ess * result.draws / soon), 1, _STEEPEST_RISE)
    flips = [plan.schedule.flips.get(chrom, 1) * int(rise) for chrom, rise in enumerate(rises)]
    return {chrom: min(count, _MOST_FLIPS) for chrom, count in enumerate(flips) if count > 1}
