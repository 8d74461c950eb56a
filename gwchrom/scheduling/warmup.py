"""What warm-up decides after each round: the weights, their balance and where work goes."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from gwchrom.config import Settings
from gwchrom.diagnostics import TARGET_ESS, convergence
from gwchrom.model import heldout
from gwchrom.model.genome import STRATA, Model
from gwchrom.model.weights import Weights
from gwchrom.samplers.sweep import Schedule
from gwchrom.scheduling.plan import BALANCING, CHOOSING, SAMPLING, STARTING, TUNING, Plan
from gwchrom.scheduling.tasks import SETTLING_SWEEPS, Receipt

RUNG_SWEEPS, BALANCE_SWEEPS = 42, 24
# The lowest rung binds a block about as firmly as this many nats would, over all its pairs.
_LOWEST_CIS = (0.08, 0.04, 0.02)
_LOWEST_TRANS = 2.0
_TOLERANCE = float(
    os.environ.get("TOL", 0.1)
)  # of the best gain: a smaller loss is not clearly worse
_MOST_RUNGS = 14
_FEWEST_EXCHANGES = float(
    os.environ.get("EXCH", 0.5)
)  # below this acceptance, a chromosome is held
_PROBES = 24  # per chromosome, and for each chromosome against the others
MOST_VISITS, MOST_PLACEMENTS = 16, 4


def first_plan(model: Model, settings: Settings) -> Plan:
    trans = _LOWEST_TRANS / sum(map(len, model.layout.blocks))
    weights = Weights((*_LOWEST_CIS, trans), hold_out=True)
    climbing = tuple(np.unique(model.stratum[model.exposure > 0]).tolist())
    return Plan(weights, Schedule(decompose=settings.decompose), climbing=climbing)


def sweeps(plan: Plan, settings: Settings) -> int:
    lengths = {CHOOSING: RUNG_SWEEPS, BALANCING: BALANCE_SWEEPS}
    return lengths.get(plan.stage, max(settings.tune, 1))


def probes(model: Model) -> np.ndarray:
    """(2, pair) beads: each chromosome's own far pairs in turn, then pairs from anywhere."""
    rng = np.random.default_rng(0)
    owner = np.searchsorted(model.layout.starts, model.modelled, side="right") - 1
    groups = [*(model.modelled[owner == chrom] for chrom in model.chromosomes), model.modelled]
    return np.hstack([rng.choice(beads, (2, _PROBES)) for beads in [*groups, *[groups[-1]] * 3]])


def advance(model: Model, settings: Settings, plan: Plan, receipts: list[Receipt]) -> Plan:
    """The plan for the next round."""
    following = replace(plan, round=plan.round + 1)
    if plan.stage == STARTING:
        return _enter(following, CHOOSING)
    if plan.stage == TUNING:
        return _enter(_share_work(model, following, receipts), SAMPLING)
    means = np.array([receipt.contacts for receipt in receipts])
    following = replace(
        following,
        weights=_balanced(model, plan.weights, means.mean(axis=0)),
        schedule=_held(plan.schedule, receipts),
    )
    if plan.stage == BALANCING:
        return _enter(following, TUNING)
    following = _climb(following, heldout.score(model, means), settings.weight)
    if following.climbing:
        return following
    # The top rungs may have held chromosomes that can exchange at the chosen weights.
    weights, schedule = replace(following.weights, hold_out=False), replace(plan.schedule, held=())
    return _enter(replace(following, weights=weights, schedule=schedule), BALANCING)


def _enter(plan: Plan, stage: str) -> Plan:
    return replace(plan, stage=stage, stage_round=plan.round)


def _climb(plan: Plan, scores: list[heldout.Score | None], weight: float | str) -> Plan:
    """Double each stratum's weight, or settle it."""
    rung = plan.round - plan.stage_round - 1
    dispersion, curves, climbing = list(plan.weights.dispersion), list(plan.curves), []
    for stratum in plan.climbing:
        score, tried = scores[stratum], dispersion[stratum]
        if score is None:
            continue
        row = {"stratum": STRATA[stratum], "rung": rung, "tried": tried, **vars(score)}
        curves.append(row)
        curve = [row for row in curves if row["stratum"] == STRATA[stratum]]
        at_top = tried >= score.dispersion / 1.5 or rung == _MOST_RUNGS - 1
        if weight == "auto" and (at_top or _has_levelled(curve)):
            dispersion[stratum] = _smallest_good(curve)["tried"]
        elif weight != "auto" and at_top:
            dispersion[stratum] = float(weight) * score.dispersion
        else:
            dispersion[stratum] = 2 * tried
            climbing.append(stratum)
    if os.environ.get("FIX"):
        if rung >= 1:
            dispersion, climbing = eval(os.environ["FIX"]), []
    weights = replace(plan.weights, dispersion=tuple(dispersion))
    return replace(plan, weights=weights, curves=tuple(curves), climbing=tuple(climbing))


def _smallest_good(curve: list[dict[str, Any]]) -> dict[str, Any]:
    """The lowest rung that is not clearly worse than the best."""
    best = max(curve, key=lambda row: row["gain"])
    margin = max(_TOLERANCE * best["gain"], best["error"])
    return next(row for row in curve if row["gain"] >= best["gain"] - margin)


def _has_levelled(curve: list[dict[str, Any]]) -> bool:
    if os.environ.get("RUNGS"):
        return len(curve) >= int(os.environ["RUNGS"])
    return _smallest_good(curve) is not curve[-1]


def _balanced(model: Model, weights: Weights, mean: np.ndarray) -> Weights:
    """Adjust the cis means until near, far and trans contacts are all over-predicted alike."""
    excess = heldout.excess(model, mean)
    if "near" not in excess:
        return weights
    near, near_separation = excess["near"]
    far, far_separation = excess.get("far", (near, near_separation + 1))
    tilt = float(np.clip(weights.tilt + (near - far) / (far_separation - near_separation), 0, 0.4))
    change = near - excess.get("trans", excess["near"])[0] + (tilt - weights.tilt) * near_separation
    gain = float(np.clip(weights.cis_gain * np.exp(change), 1 / 8, 8))
    return replace(weights, tilt=tilt, cis_gain=gain)


def _held(schedule: Schedule, receipts: list[Receipt]) -> Schedule:
    tried, taken = (sum(r.tally[name] for r in receipts) for name in ("exchanges", "exchanged"))
    refused = np.flatnonzero(taken < _FEWEST_EXCHANGES * tried).tolist()
    return replace(schedule, held=tuple(sorted({*schedule.held, *refused})))


def _share_work(model: Model, plan: Plan, receipts: list[Receipt]) -> Plan:
    """Give more visits to what mixes slower than the rest, and guess the draws to come."""
    distances = np.stack([receipt.distances for receipt in receipts], axis=1)
    if distances.shape[2] < 2 * SETTLING_SWEEPS or not plan.schedule.decompose:
        return plan
    ess = convergence(distances, tail=False)["ess_bulk"]
    lag = distances[0].size / np.where(ess > 0, ess, np.inf)  # sweeps per effective draw
    own = np.quantile(lag[: len(model.beads) * _PROBES].reshape(-1, _PROBES), 0.9, axis=1)
    between = np.quantile(lag[len(model.beads) * _PROBES :], 0.95) * (len(model.beads) > 1)
    usual = max(float(np.median(np.repeat(own, model.beads))), 1.5 * plan.thinning)
    visits = np.clip(np.round(own / usual), 1, MOST_VISITS)
    extra = {int(node): int(n) - 1 for node, n in zip(model.roots, visits, strict=True)}
    extra[0] = int(np.clip(np.round(between / usual), 1, MOST_PLACEMENTS)) - 1
    schedule = replace(plan.schedule, extra={node: n for node, n in extra.items() if n})
    if os.environ.get("DEBUG"):
        print("lags", own.round(1), between)
    goal = TARGET_ESS * usual / (plan.thinning * len(receipts))
    return replace(plan, schedule=schedule, goal=int(min(goal, 400)))


def curve_table(plan: Plan) -> dict[str, np.ndarray]:
    """The ladder of weights, for the store. A stratum's dispersion is that of its best rung."""
    rows = [
        (
            row["stratum"],
            min(row["tried"] / best["dispersion"], 1),
            best["dispersion"],
            row["gain"],
            row["error"],
            np.isclose(row["tried"], chosen),
        )
        for name, chosen in zip(STRATA, plan.weights.dispersion, strict=True)
        if (curve := [row for row in plan.curves if row["stratum"] == name])
        for best in [max(curve, key=lambda row: row["gain"])]
        for row in curve
    ]
    columns = {
        "stratum": object,
        "weight": float,
        "dispersion": float,
        "gain": float,
        "error": float,
        "chosen": bool,
    }
    return {
        name: np.array([row[i] for row in rows], kind)
        for i, (name, kind) in enumerate(columns.items())
    }
