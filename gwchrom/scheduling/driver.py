"""Take a run from wherever its store stands to a verdict."""

import logging
from dataclasses import replace

import numpy as np

from gwchrom.config import Settings
from gwchrom.diagnostics import Diagnostics, diagnose
from gwchrom.executor import Executor, Future
from gwchrom.model.genome import Model
from gwchrom.progress import Progress
from gwchrom.samplers import start
from gwchrom.samplers.state import Territory
from gwchrom.samplers.sweep import build_crew, build_root
from gwchrom.scheduling import extension, ladder, tasks, warmup
from gwchrom.scheduling.plan import CHOOSING, SAMPLING, STARTING, Plan, crews, sweep_work
from gwchrom.scheduling.tasks import Engine, Job
from gwchrom.store import SEGMENT_DRAWS, StoreWriter

logger = logging.getLogger("gwchrom")

_USUAL_RUNGS = 4
_EARLIEST_CHECK = 100  # draws per chain


class Driver:
    """Every decision is a function of the saved plan and the draws, so resuming repeats it."""

    def __init__(
        self,
        writer: StoreWriter,
        model: Model,
        settings: Settings,
        executor: Executor,
        progress: Progress,
    ) -> None:
        self._writer, self._store, self._model = writer, writer.store, model
        self._settings, self._executor, self._progress = settings, executor, progress
        self._shared_model = executor.share(model)
        self._crews = crews(model)
        self._plan = Plan.from_json(writer.attributes["plan"])
        self._built: tuple[object, Engine] | None = None

    def run(self) -> Diagnostics:
        self._writer.update(state=self._plan.stage)
        while self._plan.stage != SAMPLING:
            self._warm_up()
        self._sample()
        self._progress.update("diagnosing", 0, 1)
        result = diagnose(self._store, self._executor)
        result.save(self._writer)
        self._writer.update(state="finished")
        return result

    def _job(self, chain: int, round: int, sweeps: int) -> Job:
        return Job(self._store, self._settings.seed, chain, round, sweeps)

    def _engine(self) -> Engine:
        plan, model, submit = self._plan, self._model, self._executor.submit
        recipe = (plan.weights, plan.schedule)
        if self._built is None or self._built[0] != recipe:
            self._built = None  # frees the old terms before the new are built
            work = sweep_work(model)
            engine = Engine(
                self._shared_model,
                submit(build_root, self._shared_model, *recipe),
                [submit(build_crew, self._shared_model, *recipe, crew) for crew in self._crews],
                [Territory.of(model, crew) for crew in self._crews],
                [float(work[crew].sum() / max(work.sum(), 1)) for crew in self._crews],
            )
            self._built = recipe, engine
        return self._built[1]

    def _submit(self, job: Job) -> Future:
        # Tasks per sweep cost scheduling time, which only idle cores repay.
        cores = self._executor.cores()
        batched = len(self._crews) == 1 or cores <= self._store.chains
        return tasks.submit_round(self._executor, self._engine(), job, batched=batched)

    def _adopt(self, plan: Plan, draws: int | None = None) -> None:
        """Save a plan, with the draws that it follows, then drop the checkpoints before it."""
        if draws is None:
            self._writer.update(plan=plan.to_json(), state=plan.stage)
        else:
            self._writer.commit(draws, plan=plan.to_json())
        for round in range(self._plan.round, plan.round):
            for chain in range(self._store.chains):
                self._store.delete_checkpoint(tasks.checkpoint_name(chain, round))
        self._plan = plan

    def _warm_up(self) -> None:
        plan, chains = self._plan, range(self._store.chains)
        sweeps = warmup.sweeps(self._model, plan, self._settings)
        jobs = [self._job(chain, plan.round, sweeps) for chain in chains]
        if plan.stage == STARTING:
            keys = [job.sweep(0).key for job in jobs]
            folds = [self._fold(int(root), keys) for root in self._model.roots]
            futures = [
                self._executor.submit(tasks.begin, self._shared_model, j, folds) for j in jobs
            ]
        else:
            probes = None if plan.stage == CHOOSING else warmup.probes(self._model)
            futures = [self._submit(replace(job, probes=probes)) for job in jobs]
        before = len(plan.rungs) if plan.stage == CHOOSING else 0
        rounds = max(_USUAL_RUNGS, before + 1) if plan.stage == CHOOSING else 1
        receipts = []
        for future in futures:
            self._progress.update(plan.stage, before + len(receipts) / len(jobs), rounds)
            receipts.append(future.result())
        following = warmup.advance(self._model, self._settings, plan, receipts)
        logger.debug("%s: %s, %s", plan.stage, following.weights, following.schedule)
        if plan.stage == CHOOSING and following.stage != CHOOSING:
            climbed = (following.rungs, following.weights.dispersion)
            self._writer.write_table("weight_curves", ladder.curve_table(*climbed))
            self._writer.update(weights=ladder.summary(self._model, *climbed))
        self._adopt(following)

    def _fold(self, domain: int, keys: list[tuple[int, ...]]) -> Future:
        parts = [self._fold(part, keys) for part in start.parts(self._model, domain)]
        arguments = (self._shared_model, self._plan.weights, domain, parts, keys)
        return self._executor.submit(start.fold, *arguments)

    def _sample(self) -> None:
        if self._settings.draws is not None:
            self._draw_until(self._settings.draws)
            return
        regions = self._store.read_table("hierarchy")["region"].tolist()
        while True:
            plan = self._plan
            spare = (self._settings.max_sweeps - plan.sweeps) // plan.thinning
            most = max(self._writer.segments * SEGMENT_DRAWS + spare, self._writer.draws, 1)
            goal = _whole_segments(max(plan.goal, _EARLIEST_CHECK))
            self._draw_until(max(min(goal, most), self._writer.draws))
            if goal >= most:
                return
            result = diagnose(self._store, self._executor, quick=True)
            result.save(self._writer, tables=False)
            logger.debug("%s", result.verdict)
            if result.mixed:
                return
            self._adopt(extension.extended(self._model, self._plan, result, regions))
            self._progress.update(SAMPLING, result.draws, self._plan.goal, result.rhat)

    def _draw_until(self, draws: int) -> None:
        """Each chain runs ahead on its own. A segment is committed once all have written it."""
        writer, plan = self._writer, self._plan
        last, shift = _whole_segments(draws) // SEGMENT_DRAWS, plan.round - writer.segments
        sweeps = SEGMENT_DRAWS * plan.thinning
        written = [writer.segments] * self._store.chains
        running: dict[int, Future] = {}
        while writer.segments < last:
            for chain, segment in enumerate(written):
                if chain not in running and segment < last:
                    job = self._job(chain, segment + shift, sweeps)
                    running[chain] = self._submit(
                        replace(job, segment=segment, thinning=plan.thinning)
                    )
            self._progress.update(SAMPLING, float(np.mean(written)) * SEGMENT_DRAWS, draws)
            self._executor.wait_any(running.values())
            for chain in [chain for chain, future in running.items() if future.done()]:
                running.pop(chain).result()
                written[chain] += 1
            if fresh := min(written) - writer.segments:
                made = self._plan.sweeps + fresh * sweeps
                following = replace(plan, round=min(written) + shift, sweeps=made)
                self._adopt(following, min(min(written) * SEGMENT_DRAWS, draws))
        if writer.draws < draws:
            self._adopt(self._plan, draws)


def _whole_segments(draws: int) -> int:
    return -(-draws // SEGMENT_DRAWS) * SEGMENT_DRAWS
