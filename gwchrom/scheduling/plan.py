"""Where a run stands, as plain data. With the checkpoints, it is all that resuming needs."""

from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gwchrom.model.genome import Model
from gwchrom.model.weights import Weights
from gwchrom.samplers.moves import trajectory_steps
from gwchrom.samplers.sweep import Schedule

STAGES = ("starting", "choosing weights", "balancing", "tuning", "sampling")
STARTING, CHOOSING, BALANCING, TUNING, SAMPLING = STAGES
SWEEPS_PER_DRAW = 2
COUPLING_PASSES = 60  # over the pairs between chromosomes, in a usual sweep
_CAUTION = 0.65
MOST_VISITS, MOST_PLACEMENTS = 16, 4  # per sweep: of one sub-chain, and of the genome
# Pair terms that a crew evaluates in a sweep: 100 ms or more, against 4 ms for its two tasks.
# Half as much feeds hardly more cores, and takes the scheduler's share past 5%.
CREW_WORK = 60_000_000


@dataclass(frozen=True, kw_only=True)
class Course:
    """The part of a plan that the driver reads, whatever the method."""

    stage: str = STARTING  # anything but SAMPLING is the method's warm-up
    round: int = 0  # the next to run; each chain has a checkpoint of this number
    thinning: int = SWEEPS_PER_DRAW
    sweeps: int = 0  # made since warm-up
    goal: int = 0  # draws per chain at the next check

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)

    def lengthened(self, draws: int, needed: int | None) -> Self:
        """Part of the way, since a check costs less than the draws that early ones overstate."""
        more = _CAUTION * (needed - draws) if needed else draws
        return replace(self, goal=draws + int(np.clip(more, 0.05 * draws + 1, draws)))


@dataclass(frozen=True)
class Plan(Course):
    weights: Weights
    schedule: Schedule
    rungs: list[dict[str, Any]] = field(default_factory=list)  # of the ladder of weights

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        weights, schedule = saved["weights"], saved["schedule"]
        extra, flips = (
            {int(key): count for key, count in schedule.get(name, {}).items()}
            for name in ("extra", "flips")
        )
        restored: dict[str, Any] = {
            "weights": Weights(**weights | {"dispersion": tuple(weights["dispersion"])}),
            "schedule": Schedule(extra, tuple(schedule["held"]), schedule["decompose"], flips),
        }
        return cls(**saved | restored)


def sweep_work(model: Model) -> np.ndarray:
    """Per chromosome, the pair terms that one trajectory evaluates."""
    return np.diff(model.pair_starts[:-1]) * np.array(list(map(trajectory_steps, model.beads)))


def crews(model: Model) -> list[range]:
    """Runs of chromosomes that are worth a task per sweep. The draws depend on this split."""
    bounds, gathered = [0], 0
    for chrom, work in enumerate(sweep_work(model)):
        gathered += work
        if gathered >= CREW_WORK:
            bounds.append(chrom + 1)
            gathered = 0
    if len(bounds) > 1 and gathered < CREW_WORK / 2:
        bounds.pop()
    return [range(*ends) for ends in pairwise([*bounds, len(model.beads)])]
