"""One chain's round of sweeps, as a graph of tasks that are safe to run twice.

A job reads the chain's checkpoint and writes the next. Its random streams are named by seed,
chain, round, sweep and node, so the draws do not depend on where, or how batched, it runs.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gwchrom.executor import Executor, Future, SerialExecutor
from gwchrom.model import heldout
from gwchrom.model.genome import Model
from gwchrom.samplers import start
from gwchrom.samplers._visits import TALLIES
from gwchrom.samplers.state import State, Territory
from gwchrom.samplers.sweep import Crew, Root, Sweep, propose, settle
from gwchrom.store import Store

SETTLING_SWEEPS = 5  # of a warm-up round, before it is watched
_TUNING_DELAY = 3  # sweep t of a warm-up round tunes at the rate 1 / (t + this)


@dataclass(frozen=True)
class Job:
    store: Store
    seed: int
    chain: int
    round: int
    sweeps: int
    segment: int | None = None  # None in warm-up
    thinning: int = 1
    probes: np.ndarray | None = None  # (2, pair) beads whose distances warm-up watches
    rounds: int = 1  # of `sweeps` each, with a checkpoint only after the last

    def each_round(self) -> Iterator["Job"]:
        for later in range(self.rounds):
            segment = None if self.segment is None else self.segment + later
            yield replace(self, round=self.round + later, segment=segment, rounds=1)

    def sweep(self, index: int) -> Sweep:
        key = (self.seed, self.chain, self.round, index)
        if self.segment is None:
            return Sweep(key, rate=1 / (index + _TUNING_DELAY))
        return Sweep(key, score=self.watches(index), relabel=self.watches(index + 1))

    def load(self) -> dict[str, Any]:
        """What the chain's previous round saved."""
        return self.store.read_checkpoint(checkpoint_name(self.chain, self.round))

    def save(self, state: dict[str, Any]) -> None:
        self.store.write_checkpoint(checkpoint_name(self.chain, self.round + self.rounds), state)

    def watches(self, index: int) -> bool:
        if self.segment is None:
            return index >= min(SETTLING_SWEEPS, self.sweeps // 2)
        return index % self.thinning == 0


class Receipt(NamedTuple):
    """What the driver learns from a warm-up round."""

    moments: np.ndarray  # (half of the round, mean | mean square) of `heldout.log_distances`
    distances: np.ndarray  # (probe, sweep)
    tally: dict[str, np.ndarray]  # per chromosome


class Engine(NamedTuple):
    """Futures of everything that sweeps need under one plan."""

    model: Future
    root: Future
    crews: list[Future]
    territories: list[Territory]
    work: list[float]  # per crew, so that the longest goes first


def checkpoint_name(chain: int, round: int) -> str:
    return f"chain-{chain}-round-{round}"


def drop_checkpoints(store: Store, *, before: int) -> None:
    """By listing, since a kill or a task that ran twice can leave one of any earlier round."""
    for name in store.checkpoints():
        if (found := re.fullmatch(r"chain-\d+-round-(\d+)", name)) and int(found[1]) < before:
            store.delete_checkpoint(name)


def begin(model: Model, job: Job, chromosomes: list[np.ndarray]) -> None:
    """Save a chain's first state, from the (chain, 3, bead) folds of the chromosomes."""
    rng = job.sweep(0).rng(0)
    _save(job, start.scatter(model, [shapes[job.chain] for shapes in chromosomes], rng))


def _save(job: Job, state: State) -> None:
    job.save(_afresh(state)._asdict())


def _afresh(state: State) -> State:
    return state._replace(tally=np.zeros_like(state.tally))


def _load(job: Job) -> State:
    return State(**job.load())


def submit_round(executor: Executor, engine: Engine, job: Job, *, batched: bool) -> Future:
    """The round's `Receipt`, or None after warm-up. If `batched`, it is one task."""
    if batched:
        arguments = (engine.model, engine.root, engine.crews, job)
        return executor.submit(_run_batched, *arguments, priority=-job.round)
    state = executor.submit(_load, job)
    if job.segment is None:
        state, seen = _submit_sweeps(executor, engine, job, state)
        return executor.submit(_report, job, state, seen, priority=2)
    for one in job.each_round():
        state, seen = _submit_sweeps(executor, engine, one, state)
        state = executor.submit(_write, engine.model, one, state, seen, priority=2)
    return executor.submit(_save, job, state, priority=2)


def _submit_sweeps(
    executor: Executor, engine: Engine, job: Job, state: Future
) -> tuple[Future, list[Future]]:
    """The last state, and what was watched on the way."""
    seen = []
    for index in range(job.sweeps):
        sweep = job.sweep(index)
        if job.watches(index):
            seen.append(executor.submit(_watch, engine.model, job, state, priority=2))
        proposals = []
        for crew, territory, work in zip(
            engine.crews, engine.territories, engine.work, strict=True
        ):
            # Sliced where the state is, so that a worker fetches only its own chromosomes.
            view = executor.submit(State.view, state, territory, priority=2)
            proposals.append(executor.submit(propose, crew, view, sweep, priority=work))
        state = executor.submit(settle, engine.root, state, proposals, sweep, priority=2)
    return state, seen


def _run_batched(model: Model, root: Root, crews: list[Crew], job: Job) -> Any:
    here = SerialExecutor()
    territories = [crew.territory for crew in crews]
    shared = [here.share(crew) for crew in crews]
    engine = Engine(here.share(model), here.share(root), shared, territories, [0] * len(crews))
    return submit_round(here, engine, job, batched=False).result()


def _watch(model: Model, job: Job, state: State) -> tuple[np.ndarray, np.ndarray]:
    """A draw in nm and the tally so far; in warm-up, held-out and probed distances."""
    if job.segment is not None:
        return state.xyz.take(model.modelled, axis=1).T * np.float32(model.radius_nm), state.tally
    ends = state.xyz[:, np.empty((2, 0), int) if job.probes is None else job.probes]
    return heldout.log_distances(model, state.xyz), np.linalg.norm(ends[:, 0] - ends[:, 1], axis=0)


def _check_finite(job: Job, state: State) -> None:
    if not np.isfinite(state.xyz).all():
        raise FloatingPointError(f"Chain {job.chain} has a position that is not finite.")


def _report(job: Job, state: State, seen: list[tuple[np.ndarray, np.ndarray]]) -> Receipt:
    _check_finite(job, state)
    _save(job, state)
    logs, distances = map(np.array, zip(*seen, strict=True))
    tally = dict(zip(TALLIES, state.tally.T, strict=True))
    half = max(len(logs) // 2, 1)
    moments = [np.mean([part, part**2], axis=1) for part in (logs[:half], logs[-half:])]
    return Receipt(np.array(moments), distances.T, tally)


def _write(
    model: Model, job: Job, state: State, seen: list[tuple[np.ndarray, np.ndarray]]
) -> State:
    """Write a segment. Returns the state that the next one starts from."""
    assert job.segment is not None
    _check_finite(job, state)
    draws, running = map(np.array, zip(*seen, strict=True))
    tallies = np.diff([*running, state.tally], axis=0)
    tallies = np.add.reduceat(tallies, np.flatnonzero(model.copy == 0), axis=1)  # over copies
    job.store.write_draws(job.chain, job.segment, draws)
    job.store.write_stats(job.chain, job.segment, _statistics(tallies))
    return _afresh(state)


def _statistics(tallies: np.ndarray) -> dict[str, np.ndarray]:
    """From (draw, chromosome, TALLIES). A rate is NaN where its move was not tried."""
    tally = dict(zip(TALLIES, np.moveaxis(tallies, 2, 0), strict=True))
    with np.errstate(invalid="ignore"):
        return {
            "acceptance": tally["accepted"] / tally["trajectories"],
            "diverging": tally["diverged"] > 0,
            "joint_acceptance": tally["joints_accepted"] / tally["joints"],
            "exchange_acceptance": tally["exchanged"] / tally["exchanges"],
            "placement_acceptance": tally["placed"] / tally["placements"],
            "mirror_acceptance": tally["mirrored"] / tally["mirrors"],
            "step_size": tally["step_sizes"] / tally["trajectories"],
            "n_steps": tally["steps"],
            "lp": -tally["energy"],
        }
