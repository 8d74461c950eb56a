"""`--preset chromstruct`: a task anneals one block for all the solutions of a segment."""

import numpy as np

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.executor import Future
from gwchrom.hierarchy.tree import Node
from gwchrom.presets.chromstruct.assembly import Solution, solve, sphere
from gwchrom.presets.chromstruct.blocks import BlockModel, build_model
from gwchrom.scheduling.method import Method, Prepared
from gwchrom.scheduling.plan import SAMPLING, Course
from gwchrom.scheduling.tasks import Job
from gwchrom.store import SEGMENT_DRAWS

_CONTACT = 1.2  # times the sum of two radii
_METHOD = (
    "Structures were built as in ChromStruct (Caudai et al.): blocks of the map were annealed "
    "separately under a score of fit and overlap, then assembled level by level."
)
_SPREAD_MEANING = (
    "The spread is that between separate annealing runs. It depends on the stopping tolerance, "
    "and measures neither uncertainty nor the variation between cells."
)


class ChromStruct(Method[BlockModel, Course]):
    model_type, plan_type = BlockModel, Course

    @classmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        model = build_model(contacts)
        whole = model.node(len(model.blocks) - 1, contacts.spans[0].start)
        attributes = {
            "annealed": True,
            "method": _METHOD,
            "spread": "optimisation",
            "spread_meaning": _SPREAD_MEANING,
            "contact_nm": _CONTACT * 2 * float(model.radius[model.modelled].mean()),
        }
        plan = Course(stage=SAMPLING, thinning=1)
        return Prepared(Node(0, len(contacts.bins), (whole,)), model, plan, attributes)

    def submit(self, plan: Course, job: Job) -> Future:
        whole = self._submit_block(job, len(self.model.blocks) - 1)
        return self.executor.submit(_write, self.shared_model, job, whole, priority=-job.round)

    def _submit_block(self, job: Job, block: int) -> Future:
        parts = [self._submit_block(job, child) for child in self.model.children(block)]
        arguments = (self.shared_model, self.settings, job, block, parts)
        return self.executor.submit(_solve_block, *arguments, priority=-job.round)


def _solve_block(
    model: BlockModel, settings: Settings, job: Job, block: int, parts: list[list[Solution]]
) -> list[Solution]:
    rng, (_, start, stop) = job.sweep(0).rng(block), model.blocks[block]
    if parts:
        chains = [list(beads) for beads in zip(*parts, strict=True)]
    else:
        count = settings.reuse if settings.reuse and len(model.blocks) > 1 else SEGMENT_DRAWS
        chains = [[sphere(radius) for radius in model.radius[start:stop]]] * count
    solutions = [solve(model, block, beads, settings.tolerance, rng) for beads in chains]
    return [solutions[index % len(solutions)] for index in rng.permutation(SEGMENT_DRAWS)]


def _write(model: BlockModel, job: Job, solutions: list[Solution]) -> None:
    assert job.segment is not None
    xyz = np.array([solution.bins[model.modelled] for solution in solutions])
    job.store.write_draws(job.chain, job.segment, (xyz - xyz.mean(axis=1)[:, None]).astype("f4"))
    stats = {
        "lp": [-solution.score for solution in solutions],
        "inner_score": [solution.inner_score for solution in solutions],
        "cycles": [solution.cycles for solution in solutions],
    }
    job.store.write_stats(job.chain, job.segment, {name: np.c_[v] for name, v in stats.items()})
