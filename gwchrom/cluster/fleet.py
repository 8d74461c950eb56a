"""Keep as many batch jobs as there is work for, and replace those that end.

Dask's own adaptive scaling never asks the queue, so it waits for ever on a job that was
cancelled, or failed, before its worker connected.
"""

import asyncio
import getpass
import itertools
import logging
import math
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Scheduler

from gwchrom.cluster.batch import submit, worker_job
from gwchrom.cluster.spec import ClusterSpec
from gwchrom.errors import ClusterError, InputError

logger = logging.getLogger("gwchrom")

TICK_SECONDS = 1.0
QUEUE_SECONDS = 15.0  # between questions to the batch system, which is shared and slow
RESTART_SECONDS = 60.0  # for a job to bring back a worker that crashed inside it
IDLE_SECONDS = 120.0  # surplus jobs are kept this long, as they are slow to get back
_ROUNDS = 3  # of jobs that all end without a worker, before the run gives up


@dataclass
class _Member:
    job: Any
    last_seen: float | None = None  # None until one of its workers connects
    unlisted: int = 0


class Fleet:
    def __init__(self, spec: ClusterSpec, scheduler: Scheduler, key_file: Path) -> None:
        self._spec, self._scheduler, self._key_file = spec, scheduler, key_file
        self._members: dict[str, _Member] = {}
        self._names = (f"gwchrom_{number}" for number in itertools.count())
        self._wanted = deque([(time.monotonic(), spec.jobs)])  # a run starts at full size
        self._stillborn = 0
        self._accepted = False
        self._next_listing = self._next_submission = 0.0
        self._stopping = asyncio.Event()
        self._busy = asyncio.Lock()

    async def run(self) -> None:
        while not self._stopping.is_set():
            async with self._busy:
                workers = defaultdict(list)
                for worker in self._scheduler.workers.values():
                    workers[str(worker.name).partition("-")[0]].append(worker)
                await self._reap(workers)
                target = self._target()
                await self._shrink(target, workers)
                await self._grow(target)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), TICK_SECONDS)

    async def close(self) -> None:
        self._stopping.set()
        async with self._busy:  # a submission under way must yield its id, to be cancelled
            names = list(self._members)
            for start in range(0, len(names), 32):
                await asyncio.gather(*map(self._cancel, names[start : start + 32]))

    def _target(self) -> int:
        scheduler, spec, now = self._scheduler, self._spec, time.monotonic()
        tasks = len(scheduler.queued) + len(scheduler.unrunnable)
        tasks += sum(len(worker.processing) for worker in scheduler.workers.values())
        # One more, so that a driver that submits only what fits can still grow the fleet.
        self._wanted.append((now, math.ceil((tasks + 1) / spec.worker["cores"])))
        while self._wanted[0][0] < now - IDLE_SECONDS:
            self._wanted.popleft()
        return min(spec.jobs, max(spec.min_jobs, *(jobs for _, jobs in self._wanted)))

    async def _reap(self, workers: dict[str, list[Any]]) -> None:
        now = time.monotonic()
        absent = {name: member for name, member in self._members.items() if name not in workers}
        for name in self._members.keys() & workers.keys():
            self._members[name].last_seen, self._members[name].unlisted = now, 0
            self._stillborn = 0
        if absent and now >= self._next_listing:
            self._next_listing = now + QUEUE_SECONDS
            if (live := await self._list_jobs()) is not None:
                for member in absent.values():
                    listed = member.job.job_id.partition(".")[0] in live
                    member.unlisted = 0 if listed else member.unlisted + 1
        for name, member in absent.items():
            # A job that never ran must be missed twice: some queues are slow to list a new one.
            ended = member.unlisted >= (2 if member.last_seen is None else 1)
            if ended or now - (member.last_seen or now) > RESTART_SECONDS:
                logger.warning("Job %s has ended or lost its workers.", member.job.job_id)
                self._stillborn += member.last_seen is None
                await self._cancel(name)
        if self._stillborn >= _ROUNDS * self._spec.jobs:
            logs = self._spec.worker["log_directory"]
            raise ClusterError(
                f"{self._stillborn} jobs ended before their workers reached "
                f"{self._scheduler.address}. See their logs in {logs}."
            )

    async def _list_jobs(self) -> set[str] | None:
        command = [*self._spec.list_command.split(), getpass.getuser()]
        try:
            listing = await asyncio.wait_for(self._spec.job_class._call(command), 30)
        except (OSError, RuntimeError) as error:  # a queue that is down says nothing of its jobs
            logger.debug("Could not list jobs: %s", error)
            return None
        return set(re.findall(r"^\s*(\d+)", listing, re.MULTILINE))

    async def _shrink(self, target: int, workers: dict[str, list[Any]]) -> None:
        idle = [name for name in self._members if not any(w.processing for w in workers[name])]
        idle.sort(key=lambda name: len(workers[name]))  # jobs that are still queued go first
        for name in idle[: max(len(self._members) - target, 0)]:
            if addresses := [worker.address for worker in workers[name]]:
                await self._scheduler.retire_workers(addresses)  # moves their results elsewhere
            await self._cancel(name)

    async def _grow(self, target: int) -> None:
        while len(self._members) < target and not self._stopping.is_set():
            if time.monotonic() < self._next_submission:
                return
            name = next(self._names)
            job = worker_job(self._spec, self._scheduler.address, name, self._key_file)
            try:
                await submit(self._spec, job)
            except InputError as error:
                if not self._accepted:
                    raise
                # The file is sound, so this is a quota or an outage, and may pass.
                logger.warning("%s", error)
                self._next_submission = time.monotonic() + 4 * QUEUE_SECONDS
            else:
                logger.info("Submitted %s job %s.", self._spec.system, job.job_id)
                self._members[name], self._accepted = _Member(job), True

    async def _cancel(self, name: str) -> None:
        await self._members.pop(name).job.close()
