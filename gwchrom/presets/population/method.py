"""`--preset population`: learn couplings, freeze them, and sample cells."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.executor import Future
from gwchrom.hierarchy.domains import domain_tree
from gwchrom.presets.population import blocks, cells, nucleus, penalty, tasks
from gwchrom.presets.population.network import TRANS
from gwchrom.presets.population.targets import Targets, build_targets, summed
from gwchrom.scheduling.method import Method, Prepared
from gwchrom.scheduling.plan import SAMPLING, Course
from gwchrom.scheduling.tasks import Job

CHOOSING, LEARNING, PACKING = "choosing the penalty", "learning couplings", "packing the nucleus"
# The rounds that correct the springs: their cells, as multiples of `tune`, and their rates.
_CORRECTIONS = ((1.6, 0.9), (1.6, 0.9), (2.4, 0.9), (4, 0.8), (6, 0.7), (8, 0.6))
_FEWEST_CELLS, _FEWEST_SWEEPS = 100, 20  # in a round, and of each chain
_SWEEPS_PER_DRAW = 3
# Cells are what users average over. A short chromosome's are cheap, so it gets more than mix.
_FIRST_GOAL, _LONE_GOAL, _CHEAP_BEADS = 250, 700, 600_000


@dataclass(frozen=True, kw_only=True)
class Plan(Course):
    chosen_penalty: float = 0.0
    points: list[penalty.Point] = field(default_factory=list)


class Population(Method[Targets, Plan]):
    model_type, plan_type = Targets, Plan
    hold_out = False  # True keeps the held-out pairs out for good, to score the cells on them

    @classmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        data = summed(contacts)
        tree = domain_tree(contacts, data, Path(settings.domains) if settings.domains else None)
        targets = build_targets(contacts, data, settings)
        cheap = min(_CHEAP_BEADS // (settings.chains * int(targets.beads.sum())), _LONE_GOAL)
        plan = Plan(
            stage=CHOOSING if targets.block_level else LEARNING,
            thinning=1 if targets.lone else _SWEEPS_PER_DRAW,
            goal=max(_FIRST_GOAL, cheap * targets.lone),
        )
        attributes = {
            "nuclear_radius_nm": targets.radius_nm,
            "method": _described(targets, float(settings.alpha)),
            "spread": "cells",
            "contact_law": {"exponent": cells.CONTACT_EXPONENT, "core2": cells.CORE2},
        }
        return Prepared(tree, targets, plan, attributes)

    @cached_property
    def _chromosomes(self) -> list[Future]:
        submit = self.executor.submit
        return [submit(tasks.load_chromosome, self.store, c) for c in self.model.chromosomes]

    @cached_property
    def _frozen(self) -> Future:
        return self.executor.submit(tasks.load_frozen, self.store)

    def submit(self, plan: Plan, job: Job) -> Future:
        arguments = (self.shared_model, self._chromosomes, self._frozen, job)
        return self.executor.submit(tasks.draw, *arguments, priority=-job.round)

    def warm_up(self, plan: Plan) -> Plan:
        submit, targets = self.executor.submit, self.shared_model
        if plan.stage == CHOOSING:
            windows = penalty.sample_windows(self.model)
            networks = [submit(penalty.window_network, targets, *window) for window in windows]
            return replace(self._descend(plan, networks)[0], stage=LEARNING)
        if plan.stage == LEARNING:
            options = (plan.chosen_penalty, self.hold_out)
            futures = [
                submit(tasks.learn, self.store, targets, chrom, *options, priority=int(beads))
                for chrom, beads in enumerate(self.model.beads)
            ]
            self.gather(LEARNING, futures, 0, 1)
            return replace(plan, stage=PACKING)
        network = submit(blocks.network, targets, self._chromosomes)
        plan, (last,) = self._descend(plan, [network])
        chosen = plan.chosen_penalty
        self._pack(plan, submit(tasks.fit_blocks, targets, network, chosen, last, self.hold_out))
        self.writer.write_table("learning_curves", penalty.curve_table(plan.points, chosen))
        return replace(plan, stage=SAMPLING, round=plan.round + 1)

    def _descend(self, plan: Plan, networks: list[Future]) -> tuple[Plan, list[Any]]:
        """The plan with a penalty, and the trials of it. If it has one, the descent ends there."""
        points: list[penalty.Point] = []
        trials: list[list[Any]] = [[None] * len(networks)]
        for index, rung in enumerate(penalty.RUNGS):
            futures = [
                self.executor.submit(penalty.trial, network, rung, previous)
                for network, previous in zip(networks, trials[-1], strict=True)
            ]
            trials.append(self.gather(CHOOSING, futures, index, len(penalty.RUNGS)))
            points += penalty.points_of(rung, trials[-1])
            if rung == plan.chosen_penalty if plan.chosen_penalty else penalty.settled(points):
                break
        if plan.chosen_penalty:  # the curve within chromosomes is that of the beads
            points = [point for point in points if point.group == TRANS]
        chosen = plan.chosen_penalty or penalty.best(points)
        nearest = trials[1:][: penalty.RUNGS.index(chosen) + 1][-1]
        return replace(plan, chosen_penalty=chosen, points=[*plan.points, *points]), nearest

    def _pack(self, plan: Plan, covariance: Future) -> None:
        """Correct the springs for the envelope and exclusion, and tune the chains under them."""
        submit, targets = self.executor.submit, self.shared_model
        cell = submit(nucleus.build, targets, covariance)
        walks: list[Any] = [None] * self.store.chains
        rounds = () if self.model.lone and not self.model.filled else _CORRECTIONS
        earlier: list[Future] = []
        for index, (share, rate) in enumerate([*rounds, (0, 0)]):
            wanted = max(share * self.settings.tune, _FEWEST_CELLS) if rate else 0
            jobs = self.jobs(plan, max(int(wanted / len(walks)), _FEWEST_SWEEPS))
            walks = [submit(tasks.tune, cell, job, walks[job.chain], index) for job in jobs]
            self.gather(PACKING, walks, index, len(rounds) + 1)
            if rate:
                earlier = walks
                cell = submit(tasks.correct, targets, covariance, cell, walks, rate)
        submit(tasks.freeze, targets, self._chromosomes, cell, jobs, walks, earlier).result()


def _described(targets: Targets, alpha: float) -> str:
    """For the report's methods paragraph."""
    forces, beads = "and a nuclear envelope", "Each bead stands for the centroid of its bin."
    if targets.filled:
        forces = "excluded volume and a nuclear envelope"
        beads = "Overlapping beads were then eased apart, so that contact levels follow the map."
    trans = ", and those between them as the power -3; the latter also gave each bin's radius"
    return (
        "Counts were converted to mean squared distances, with contacts within chromosomes falling "
        f"as distance to the power -{alpha:g}{trans * bool(len(targets.trans))}. The Gaussian "
        "population of least relative entropy to a polymer that knows only genomic separation was "
        "fitted to them under a penalty, and its springs were frozen. "
        "Blocks of bins were sampled by Hamiltonian Monte Carlo under "
        f"the springs{',' * targets.filled} {forces} of radius {targets.radius_nm:,.0f} nm, and "
        f"beads were drawn given the blocks. {beads}"
    )
