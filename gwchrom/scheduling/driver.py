"""Take a run from wherever its store stands to a verdict."""

import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np

from gwchrom.diagnostics import Diagnostics, diagnose
from gwchrom.diagnostics.criteria import MIN_CHAINS
from gwchrom.executor import Future
from gwchrom.scheduling import tasks
from gwchrom.scheduling.method import Method
from gwchrom.scheduling.plan import SAMPLING, Course
from gwchrom.store import SEGMENT_DRAWS

logger = logging.getLogger("gwchrom")

_EARLIEST_CHECK = 100  # draws per chain
_COMMIT_SECONDS = 1.0  # on a small map, a commit costs more than the segment that it would save


class Driver:
    """Every decision is a function of the saved plan and the draws, so resuming repeats it."""

    def __init__(self, method: Method[Any, Any]) -> None:
        self._method, self._writer, self._store = method, method.writer, method.store
        self._settings, self._executor = method.settings, method.executor
        self._progress = method.progress
        self._plan = method.plan_type.from_json(self._writer.attributes["plan"])

    def run(self) -> Diagnostics:
        self._writer.update(state=self._plan.stage)
        while self._plan.stage != SAMPLING:
            self._adopt(self._method.warm_up(self._plan))
        self._sample()
        self._progress.update("diagnosing", 0, 1)
        result = diagnose(self._store, self._executor)
        result.save(self._writer)
        tasks.drop_checkpoints(self._store, before=self._plan.round)
        self._writer.update(state="finished")
        return result

    def _adopt(self, plan: Course, draws: int | None = None) -> None:
        """Save a plan, with the draws that it follows, then drop the checkpoints before it."""
        if draws is None:
            self._writer.update(plan=plan.to_json(), state=plan.stage)
        else:
            self._writer.commit(draws, plan=plan.to_json())
        tasks.drop_checkpoints(self._store, before=plan.round)
        self._plan = plan

    def _sample(self) -> None:
        if self._settings.draws is not None:
            self._draw_until(self._settings.draws)
            return
        while True:
            plan = self._plan
            spare = (self._settings.max_sweeps - plan.sweeps) // plan.thinning
            most = max(self._writer.segments * SEGMENT_DRAWS + spare, self._writer.draws, 1)
            goal = _whole_segments(max(plan.goal, _EARLIEST_CHECK))
            self._draw_until(max(min(goal, most), self._writer.draws))
            if goal >= most or self._store.chains < MIN_CHAINS:  # then no check could pass
                return
            result = diagnose(self._store, self._executor, quick=True)
            result.save(self._writer, tables=False)
            logger.debug("%s", result.verdict)
            if result.mixed:
                return
            self._adopt(self._method.extended(self._plan, result))
            self._progress.update(SAMPLING, result.draws, self._plan.goal, result.rhat)

    def _draw_until(self, draws: int) -> None:
        """Each chain runs ahead on its own. Segments are committed once all have written them."""
        writer, plan = self._writer, self._plan
        last, shift = _whole_segments(draws) // SEGMENT_DRAWS, plan.round - writer.segments
        sweeps, stride = SEGMENT_DRAWS * plan.thinning, self._method.segments_per_job(plan)
        written = [writer.segments] * self._store.chains
        running: dict[int, Future] = {}
        due = -np.inf if writer.segments == 0 else time.monotonic() + _COMMIT_SECONDS
        while writer.segments < last:
            for chain, segment in enumerate(written):
                if chain not in running and segment < last:
                    name = (self._store, self._settings.seed, chain, segment + shift)
                    rounds = min(stride, last - segment)
                    job = tasks.Job(*name, sweeps, segment, plan.thinning, rounds=rounds)
                    running[chain] = self._method.submit(plan, job)
            self._progress.update(SAMPLING, float(np.mean(written)) * SEGMENT_DRAWS, draws)
            self._executor.wait_any(running.values())
            for chain in [chain for chain, future in running.items() if future.done()]:
                running.pop(chain).result()
                written[chain] = min(written[chain] + stride, last)
            fresh = min(written) - writer.segments
            if fresh and (min(written) == last or time.monotonic() >= due):
                made = self._plan.sweeps + fresh * sweeps
                following = replace(plan, round=min(written) + shift, sweeps=made)
                self._adopt(following, min(min(written) * SEGMENT_DRAWS, draws))
                due = time.monotonic() + _COMMIT_SECONDS
        if writer.draws < draws:
            self._adopt(self._plan, draws)


def _whole_segments(draws: int) -> int:
    return -(-draws // SEGMENT_DRAWS) * SEGMENT_DRAWS
