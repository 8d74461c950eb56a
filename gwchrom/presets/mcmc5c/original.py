"""`--preset mcmc5c-original`: the paper's sampler, with its start, 10% rule and thinning."""

import logging
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist

from gwchrom._simd import LANES
from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.diagnostics.criteria import CHAIN_GAP
from gwchrom.diagnostics.summaries import chain_gap
from gwchrom.errors import InputError
from gwchrom.executor import Future
from gwchrom.presets.mcmc5c import _replicas, shapes
from gwchrom.presets.mcmc5c._pairs import Terms
from gwchrom.presets.mcmc5c._single import walk
from gwchrom.presets.mcmc5c.method import PairMethod, PairPlan, write_segment
from gwchrom.presets.mcmc5c.model import random_start
from gwchrom.scheduling.method import Prepared
from gwchrom.scheduling.plan import SAMPLING
from gwchrom.scheduling.tasks import Job
from gwchrom.store import SEGMENT_DRAWS

logger = logging.getLogger("gwchrom")

_BURNING = "burning in"
_FIRST_TEST = 320  # sweeps, each of as many moves as there are beads
_INTERVALS = 20  # after k sweeps, the rule's structures and the draws are k / 20 apart
_LANDMARKS = 400  # beads whose distances the rule compares, at most
_TARGET_ACCEPT = 0.25


class Original(PairMethod):
    most_beads = 4000
    sampler = "that paper's Metropolis moves of single beads"

    @classmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        if settings.chains < 2:
            raise InputError("The paper's 10% rule compares two chains. Give --chains 2 or more.")
        return super().prepare(contacts, settings)

    def burn_in(self, plan: PairPlan) -> PairPlan:
        """Double the length of the chains, until they pass the rule or have used the budget."""
        budget, given = self.settings.max_sweeps, self.settings.step_radius
        thinning = max((2 * plan.burnt or min(_FIRST_TEST, budget)) // _INTERVALS, 1)
        burnt, radius = thinning * _INTERVALS, given and given / self.model.unit_nm
        futures = [
            self.executor.submit(_burn, self.terms, replace(job, thinning=thinning), radius)
            for job in self.jobs(plan, burnt - plan.burnt)
        ]
        rounds = max(int(np.log2(budget / _FIRST_TEST)), 0) + 1
        snapshots, radii = zip(*self.gather(_BURNING, futures, plan.round, rounds), strict=True)
        gap = chain_gap(np.stack(snapshots, axis=1))
        plan = replace(plan, stage=_BURNING, round=plan.round + 1, burnt=burnt, thinning=thinning)
        if not gap <= CHAIN_GAP and 2 * burnt <= budget:
            return plan
        if not gap <= CHAIN_GAP:
            logger.warning("Burn-in ended at its budget, before the chains passed the 10% rule.")
        self.writer.update(
            burn_in={"sweeps": burnt, "chain_gap": gap, "passed": bool(gap <= CHAIN_GAP)},
            step_radius_nm=[radius * self.model.unit_nm for radius in radii],
        )
        return replace(plan, stage=SAMPLING)

    def submit(self, plan: PairPlan, job: Job) -> Future:
        return self.executor.submit(_draw, self.terms, job, self.model.unit_nm, priority=-job.round)


def _burn(terms: Terms, job: Job, given: float | None) -> tuple[np.ndarray, float]:
    """Returns the (pair, snapshot) distances of the rule's structures, and the step radius."""
    rng, (beads, width) = job.sweep(0).rng(0), terms.gain.shape
    if job.round:
        xyz, radius = job.load().values()
    else:
        xyz, radius = np.zeros((3, width), np.float32), given or 1.0
        xyz[:, :beads] = random_start(terms, rng, 1)[0].T
    marks = np.linspace(0, beads - 1, min(beads, _LANDMARKS)).astype(int)
    snapshots, moves = [pdist(xyz.T[marks])], job.thinning * beads
    for _ in range(job.sweeps // job.thinning):
        accepted = walk(terms, xyz, radius, moves, rng) / moves
        radius = given or min(radius * np.exp(2 * (accepted - _TARGET_ACCEPT)), terms.wall)
        snapshots.append(pdist(xyz.T[marks]))
    job.save({"xyz": xyz, "radius": radius})
    return np.array(snapshots[-1 - _INTERVALS // 2 :], np.float32).T, radius


def _draw(terms: Terms, job: Job, unit_nm: float) -> None:
    rng, beads, (xyz, radius) = job.sweep(0).rng(0), len(terms.gain), job.load().values()
    draws, accepted = np.empty((SEGMENT_DRAWS, beads, 3)), []
    for draw in draws:
        accepted.append(
            walk(terms, xyz, radius, job.thinning * beads, rng) / (job.thinning * beads)
        )
        draw[:] = xyz.T[:beads]
    job.save({"xyz": xyz, "radius": radius})
    write_segment(job, unit_nm, draws, energies_of(terms, draws), {"acceptance": accepted})


def energies_of(terms: Terms, structures: np.ndarray) -> np.ndarray:
    starts = range(0, len(structures), LANES)
    groups = (structures.take(range(at, at + LANES), axis=0, mode="clip") for at in starts)
    energies = [_replicas.energy(terms, shapes.to_lanes(group)) for group in groups]
    return np.concatenate(energies)[: len(structures)]
