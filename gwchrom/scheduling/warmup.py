"""What warm-up decides after each round: the weights, their balance and where work goes."""

from dataclasses import replace

import numpy as np

from gwchrom.config import Settings
from gwchrom.diagnostics import TARGET_ESS, convergence
from gwchrom.model import heldout
from gwchrom.model.genome import Model
from gwchrom.model.weights import Weights
from gwchrom.samplers.sweep import Schedule
from gwchrom.scheduling import ladder
from gwchrom.scheduling.plan import (
    BALANCING,
    CHOOSING,
    MOST_PLACEMENTS,
    MOST_VISITS,
    SAMPLING,
    STARTING,
    TUNING,
    Plan,
    crews,
)
from gwchrom.scheduling.tasks import SETTLING_SWEEPS, Receipt

RUNG_SWEEPS, BALANCE_SWEEPS = 20, 12
_SOFTNESS = 1.0
_AMPLE_BEADS, _AMPLE_CHROMOSOMES = 1500, 16
_LONG_CHAIN = 2500  # beads; a longer one is slow to settle, and until then its steps tune too short
# Below this acceptance a chromosome is held. That ends its running in parallel, if it could.
_FEWEST_EXCHANGES, _FEWEST_PARALLEL_EXCHANGES = 0.85, 0.4
_PROBES = 24  # per chromosome; four times as many join loci from anywhere
_MOST_TILT, _USUAL_GAIN, _MOST_GAIN = 0.4, 0.5, 8.0
_SAFE_FALL, _MOST_RETUNINGS = 2.0, 2
_LATEST_FIRST_CHECK = 400  # draws per chain


def first_plan(model: Model, settings: Settings) -> Plan:
    first, softness = tuple(ladder.lowest(model).tolist()), _SOFTNESS * _room(settings.weight)
    weights = Weights(first, cis_gain=_USUAL_GAIN, hold_out=True, softness=softness)
    if not model.exposure[model.trans_pairs].any():
        weights = replace(weights, cis_gain=1.0)
    return Plan(weights, _first_schedule(model, settings))


def _first_schedule(model: Model, settings: Settings) -> Schedule:
    # A lone chromosome has nothing to run beside, so an exchange could only waste its moves.
    return Schedule(held=(0,) if len(model.beads) == 1 else (), decompose=settings.decompose)


def sweeps(model: Model, plan: Plan, settings: Settings) -> int:
    # A small map averages over few pairs, and one of few chromosomes over few places.
    scant = _AMPLE_CHROMOSOMES / len(model.beads) * (len(model.beads) > 1)
    repeats = int(np.clip(round(max(_AMPLE_BEADS / model.beads.sum(), scant)), 1, 4))
    if plan.stage == TUNING:
        thirds = min(max(repeats, round(model.beads.max() / _LONG_CHAIN)), 3)
        return max(settings.tune * thirds // 3, 1)
    return repeats * (RUNG_SWEEPS if plan.stage == CHOOSING else BALANCE_SWEEPS)


def probes(model: Model) -> np.ndarray:
    """(2, pair) beads: each chromosome's own pairs in turn, then pairs from anywhere."""
    rng = np.random.default_rng(0)
    groups = np.split(model.modelled, np.searchsorted(model.modelled, model.layout.starts[1:-1]))
    return np.hstack([rng.choice(beads, (2, _PROBES)) for beads in groups + [model.modelled] * 4])


def advance(model: Model, settings: Settings, plan: Plan, receipts: list[Receipt]) -> Plan:
    """The plan for the next round."""
    following = replace(plan, round=plan.round + 1)
    if plan.stage == STARTING:
        return replace(following, stage=CHOOSING)
    moments = np.array([receipt.moments for receipt in receipts])
    weights = _balanced(model, plan.weights, moments.mean(axis=(0, 1)), settings.weight)
    if plan.stage == TUNING:
        # A lower gain shrinks the structures, and steps tuned on the larger ones then diverge.
        if weights.cis_gain * _SAFE_FALL < plan.weights.cis_gain:
            retunings = plan.round - len(plan.rungs) - 2  # less the start and the balancing
            if retunings < _MOST_RETUNINGS:
                return replace(following, weights=weights)
            weights = plan.weights
        return replace(_share_work(model, following, receipts), weights=weights, stage=SAMPLING)
    schedule = _held(model, plan.schedule, receipts)
    if plan.stage == BALANCING:
        return replace(following, weights=weights, schedule=schedule, stage=TUNING)
    rungs = [*plan.rungs, ladder.rung(weights.dispersion, heldout.score(model, moments))]
    dispersion, chosen = ladder.climb(model, rungs, settings.weight)
    return replace(
        following,
        weights=replace(weights, dispersion=tuple(dispersion.tolist()), hold_out=not chosen),
        # The top rungs may have held chromosomes that can exchange at the chosen weights.
        schedule=_first_schedule(model, settings) if chosen else schedule,
        rungs=rungs,
        stage=BALANCING if chosen else CHOOSING,
    )


def _room(weight: float | str) -> float:
    """For departures from the ordinary posterior, which only `--weight 1` gives."""
    return 1.0 if weight == "auto" else 1 - float(weight)


def _balanced(model: Model, weights: Weights, moments: np.ndarray, weight: float | str) -> Weights:
    """Adjust the cis means until near, far and trans contacts are all over-predicted alike."""
    excess = heldout.excess(model, moments)
    near, near_separation = excess.pop("near", (None, 0.0))
    if near is None:
        near, excess = 0.0, {}
    room = _room(weight)
    far, far_separation = excess.get("far", (near, near_separation + 1))
    tilt = np.clip(
        weights.tilt + (near - far) / (far_separation - near_separation),
        -_MOST_TILT * room / 2,
        _MOST_TILT * room,
    )
    change = near - excess.get("trans", (near,))[0] + (tilt - weights.tilt) * near_separation
    gain = np.clip(weights.cis_gain * np.exp(change), _MOST_GAIN**-room, _MOST_GAIN**room)
    return replace(weights, tilt=float(tilt), cis_gain=float(gain))


def _alike(model: Model, values: np.ndarray) -> np.ndarray:
    """Per chromosome, the mean over its copies, which swap labels and so must be treated alike."""
    return (np.bincount(model.kind, values) / np.bincount(model.kind))[model.kind]


def _held(model: Model, schedule: Schedule, receipts: list[Receipt]) -> Schedule:
    tried, taken = np.sum([(r.tally["exchanges"], r.tally["exchanged"]) for r in receipts], axis=0)
    fewest = _FEWEST_PARALLEL_EXCHANGES if len(crews(model)) > 1 else _FEWEST_EXCHANGES
    refused = np.flatnonzero(_alike(model, taken - fewest * tried) < 0).tolist()
    return replace(schedule, held=tuple(sorted({*schedule.held, *refused})))


def _share_work(model: Model, plan: Plan, receipts: list[Receipt]) -> Plan:
    """Give more visits to what mixes slower than the rest, and guess the draws to come."""
    distances = np.stack([receipt.distances for receipt in receipts], axis=1)
    if distances.shape[2] < 2 * SETTLING_SWEEPS or not plan.schedule.decompose:
        return plan
    ess = convergence(distances, tail=False)["ess_bulk"]
    lag = distances[0].size / np.where(ess > 0, ess, np.inf)  # sweeps per effective draw
    own = np.quantile(lag[: len(model.beads) * _PROBES].reshape(-1, _PROBES), 0.9, axis=1)
    own = _alike(model, own)
    between = np.quantile(lag[len(model.beads) * _PROBES :], 0.8) * (len(model.beads) > 1)
    usual = max(float(np.median(np.repeat(own, model.beads))), 1.5 * plan.thinning)
    # Rounded down, since so few sweeps make some chromosomes look slow by chance.
    visits, thinning = np.clip(own // usual, 1, MOST_VISITS), plan.thinning
    if len(model.beads) == 1:  # with nothing to settle, a draw can be one sweep
        visits, thinning = np.clip(np.ceil(usual), 1, MOST_VISITS // 2)[None], 1
        usual /= visits[0]
    extra = {int(node): int(n) - 1 for node, n in zip(model.roots, visits, strict=True)}
    extra[0] = int(np.clip(between // max(usual, np.quantile(own, 0.9)), 1, MOST_PLACEMENTS)) - 1
    schedule = replace(plan.schedule, extra={node: n for node, n in extra.items() if n})
    goal = TARGET_ESS * usual / (thinning * len(receipts))
    return replace(
        plan, schedule=schedule, thinning=thinning, goal=int(min(goal, _LATEST_FIRST_CHECK))
    )
