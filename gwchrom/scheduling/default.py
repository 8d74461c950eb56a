"""The default method: sub-chains under a multiscale likelihood with chosen weights."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.diagnostics import Diagnostics
from gwchrom.executor import Future
from gwchrom.hierarchy.domains import domain_tree
from gwchrom.hierarchy.multiscale import multiscale
from gwchrom.model.genome import Model, build_model
from gwchrom.samplers import start
from gwchrom.samplers.state import Territory
from gwchrom.samplers.sweep import build_crew, build_root
from gwchrom.scheduling import extension, ladder, tasks, warmup
from gwchrom.scheduling.method import Method, Prepared
from gwchrom.scheduling.plan import CHOOSING, COUPLING_PASSES, STARTING, Plan, crews, sweep_work
from gwchrom.scheduling.tasks import Engine, Job
from gwchrom.store import SEGMENT_DRAWS

logger = logging.getLogger("gwchrom")

_USUAL_RUNGS = 4
_WORK_PER_FED_CORE, _FEWEST_FED_CORES = 3_000_000, 8  # pair terms in a crew's two 2 ms tasks
_JOB_WORK = 400_000_000  # pair terms: half a second, against 5 ms for a task and a checkpoint
MOST_SEGMENTS = 10  # in a job


class DefaultMethod(Method[Model, Plan]):
    model_type, plan_type = Model, Plan
    _built: tuple[object, Engine] | None = None

    @classmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        data = multiscale(contacts)
        tree = domain_tree(contacts, data, Path(settings.domains) if settings.domains else None)
        scale = {name: getattr(settings, name) for name in ("alpha", "density", "nuclear_radius")}
        model = build_model(contacts, data, tree, **scale)
        attributes = {"nuclear_radius_nm": model.radius_nm}
        return Prepared(tree, model, warmup.first_plan(model, settings), attributes)

    @cached_property
    def _crews(self) -> list[range]:
        return crews(self.model)

    def _engine(self, plan: Plan) -> Engine:
        model, submit = self.model, self.executor.submit
        recipe = (plan.weights, plan.schedule)
        if self._built is None or self._built[0] != recipe:
            self._built = None  # frees the old terms before the new are built
            work = sweep_work(model)
            engine = Engine(
                self.shared_model,
                submit(build_root, self.shared_model, *recipe),
                [submit(build_crew, self.shared_model, *recipe, crew) for crew in self._crews],
                [Territory.of(model, crew) for crew in self._crews],
                [float(work[crew].sum() / max(work.sum(), 1)) for crew in self._crews],
            )
            self._built = recipe, engine
        return self._built[1]

    @cached_property
    def _fed_cores(self) -> float:
        """How many cores one scheduler can keep busy with a task per crew and sweep."""
        each = sweep_work(self.model).sum() / len(self._crews)
        return max(each / _WORK_PER_FED_CORE, _FEWEST_FED_CORES)

    def submit(self, plan: Plan, job: Job) -> Future:
        # Tasks per sweep cost scheduling time, which only idle cores repay.
        cores = min(self.executor.cores(), self._fed_cores)
        batched = len(self._crews) == 1 or cores <= self.store.chains
        return tasks.submit_round(self.executor, self._engine(plan), job, batched=batched)

    def segments_per_job(self, plan: Plan) -> int:
        model, extra = self.model, plan.schedule.extra
        own = sweep_work(model) @ [1 + extra.get(root, 0) for root in model.roots]
        passes = COUPLING_PASSES * (1 + max(extra.values(), default=0))
        each = int(own + passes * len(model.trans_pairs)) * plan.thinning * SEGMENT_DRAWS
        return min(max(_JOB_WORK // max(each, 1), 1), MOST_SEGMENTS)

    def warm_up(self, plan: Plan) -> Plan:
        jobs = self.jobs(plan, warmup.sweeps(self.model, plan, self.settings))
        if plan.stage == STARTING:
            keys = [job.sweep(0).key for job in jobs]
            folds = [self._fold(plan, int(root), keys) for root in self.model.roots]
            futures = [self.executor.submit(tasks.begin, self.shared_model, j, folds) for j in jobs]
        else:
            probes = None if plan.stage == CHOOSING else warmup.probes(self.model)
            futures = [self.submit(plan, replace(job, probes=probes)) for job in jobs]
        before = len(plan.rungs) if plan.stage == CHOOSING else 0
        rounds = max(_USUAL_RUNGS, before + 1) if plan.stage == CHOOSING else 1
        receipts = self.gather(plan.stage, futures, before, rounds)
        following = warmup.advance(self.model, self.settings, plan, receipts)
        logger.debug("%s: %s, %s", plan.stage, following.weights, following.schedule)
        if plan.stage == CHOOSING and following.stage != CHOOSING:
            climbed = (following.rungs, following.weights.dispersion)
            self.writer.write_table("weight_curves", ladder.curve_table(*climbed))
            self.writer.update(weights=ladder.summary(self.model, *climbed))
        return following

    def _fold(self, plan: Plan, domain: int, keys: list[tuple[int, ...]]) -> Future:
        parts = [self._fold(plan, part, keys) for part in start.parts(self.model, domain)]
        arguments = (self.shared_model, plan.weights, domain, parts, keys)
        return self.executor.submit(start.fold, *arguments)

    def extended(self, plan: Plan, result: Diagnostics) -> Plan:
        regions = self.store.read_table("hierarchy")["region"].tolist()
        return extension.extended(self.model, plan, result, regions)
