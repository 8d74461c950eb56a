"""`--preset mcmc5c`: the paper's posterior, under HMC, replica exchange, mirrors and jumps."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gwchrom._simd import LANES
from gwchrom.diagnostics import Diagnostics
from gwchrom.executor import Future
from gwchrom.presets.mcmc5c import search, shapes
from gwchrom.presets.mcmc5c._pairs import Terms
from gwchrom.presets.mcmc5c.chain import Kit, Replicas
from gwchrom.presets.mcmc5c.method import PairMethod, PairPlan, write_segment
from gwchrom.scheduling.plan import SAMPLING, STARTING, TUNING
from gwchrom.scheduling.tasks import Job
from gwchrom.store import SEGMENT_DRAWS, Store

_FIRST_STEP, _TUNING_DELAY = 0.2, 3
_THIN_BEYOND = 500  # draws per chain


class Tempered(PairMethod):
    most_beads = 600
    sampler = (
        "Hamiltonian Monte Carlo with replica exchange, mirror moves and jumps between the modes "
        "that each chain had found on its own"
    )

    @cached_property
    def _kits(self) -> list[Future]:
        chains = range(self.store.chains)
        return [self.executor.submit(_kit, self.terms, self.store, chain) for chain in chains]

    def burn_in(self, plan: PairPlan) -> PairPlan:
        jobs, submit = self.jobs(plan, self.settings.tune), self.executor.submit
        if plan.stage == STARTING:
            futures = [submit(_search, self.terms, job, self.settings.hops) for job in jobs]
        else:
            futures = [submit(_tune, self.terms, self._kits[job.chain], job) for job in jobs]
        self.gather(plan.stage, futures, 0, 1)
        stage = TUNING if plan.stage == STARTING else SAMPLING
        return replace(plan, stage=stage, round=plan.round + 1)

    def submit(self, plan: PairPlan, job: Job) -> Future:
        arguments = (self.terms, self._kits[job.chain], job, self.model.unit_nm)
        return self.executor.submit(_draw, *arguments, priority=-job.round)

    def extended(self, plan: PairPlan, result: Diagnostics) -> PairPlan:
        longer = super().extended(plan, result)
        is_far_off = result.draws >= _THIN_BEYOND and longer.goal == 2 * result.draws
        return replace(longer, thinning=plan.thinning * (1 + is_far_off))


def _minima_name(chain: int) -> str:
    return f"chain-{chain}-minima"


def _search(terms: Terms, job: Job, hops: int) -> None:
    minima, energies = search.deepest_minima(terms, hops, job.sweep(0).rng(0))
    job.store.write_checkpoint(_minima_name(job.chain), {"minima": minima, "energies": energies})


def _kit(terms: Terms, store: Store, chain: int) -> Kit:
    return Kit.of(terms, **store.read_checkpoint(_minima_name(chain)))


def _tune(terms: Terms, kit: Kit, job: Job) -> None:
    rng = job.sweep(0).rng(0)
    xyz = shapes.to_lanes(rng.choice(kit.atlas.centres, LANES))
    replicas = Replicas(terms, xyz, np.full(LANES, _FIRST_STEP))
    for index in range(job.sweeps):
        replicas.sweep(kit, index, rng, 1 / (index + _TUNING_DELAY))
    job.save({"xyz": replicas.xyz, "step": replicas.step})


def _draw(terms: Terms, kit: Kit, job: Job, unit_nm: float) -> None:
    rng, replicas = job.sweep(0).rng(0), Replicas(terms, **job.load())
    sweeps, draws, energies = [], [], []
    for index in range(job.sweeps):
        sweeps.append(replicas.sweep(kit, index, rng, 0.0))
        if (index + 1) % job.thinning == 0:
            draws.append(replicas.xyz[..., 0].astype(float))
            energies.append(replicas.energies[0])
    job.save({"xyz": replicas.xyz, "step": replicas.step})
    stats = {
        name: np.reshape([sweep[name] for sweep in sweeps], (SEGMENT_DRAWS, -1)).mean(axis=1)
        for name in sweeps[0]
    }
    write_segment(job, unit_nm, np.array(draws), energies, stats)
