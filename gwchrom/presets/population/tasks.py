"""What workers run for the population preset. Each task is safe to run twice."""

import numpy as np

from gwchrom.presets.population import blocks, cells, levels, nucleus
from gwchrom.presets.population._cell import Nucleus
from gwchrom.presets.population.levels import Chromosome
from gwchrom.presets.population.network import Network
from gwchrom.presets.population.nucleus import Walk
from gwchrom.presets.population.penalty import Trial
from gwchrom.presets.population.targets import Targets
from gwchrom.samplers._metropolis import DIVERGENT, chance
from gwchrom.scheduling.tasks import Job
from gwchrom.store import SEGMENT_DRAWS, Store

_NUCLEUS = "couplings-of-blocks"
_FIRST_STEP = 0.08
_SETTLING_SWEEPS = 5  # after a change of springs


def _chromosome_name(chrom: int) -> str:
    return f"couplings-of-chromosome-{chrom}"


def learn(store: Store, targets: Targets, chrom: int, penalty: float, hold_out: bool) -> None:
    if not store.has_checkpoint(_chromosome_name(chrom)):
        learned = levels.learn(targets, chrom, penalty, hold_out)
        store.write_checkpoint(_chromosome_name(chrom), learned.flattened())


def load_chromosome(store: Store, chrom: int) -> Chromosome:
    return Chromosome.restored(store.read_checkpoint(_chromosome_name(chrom)))


def load_frozen(store: Store) -> tuple[Nucleus, float]:
    """The blocks' density, and the diameter of a bead."""
    saved = store.read_checkpoint(_NUCLEUS)
    return Nucleus(*(saved[name] for name in Nucleus._fields)), saved["diameter"]


def fit_blocks(
    targets: Targets, network: Network, penalty: float, last: Trial, hold_out: bool
) -> np.ndarray:
    fit = network.fit(penalty, last.shapes, hold_out=hold_out)
    return blocks.cell_covariance(targets, fit)


def tune(cell: Nucleus, job: Job, previous: Walk | None, index: int) -> Walk:
    rng = job.sweep(index).rng(0)
    modes, step = previous[-2:] if previous else (nucleus.scatter(cell, rng), _FIRST_STEP)
    return nucleus.walk(cell, modes, step, _rates(job, _SETTLING_SWEEPS + job.sweeps), rng)


def _rates(job: Job, sweeps: int) -> list[float]:
    return [job.sweep(index).rate for index in range(sweeps)]


def correct(
    targets: Targets, covariance: np.ndarray, cell: Nucleus, walks: list[Walk], rate: float
) -> Nucleus:
    return nucleus.corrected(targets, covariance, cell, _settled(walks), rate)


def _settled(walks: list[Walk]) -> np.ndarray:
    return np.concatenate([walk.cells[_SETTLING_SWEEPS:] for walk in walks])


def freeze(
    targets: Targets,
    chromosomes: list[Chromosome],
    cell: Nucleus,
    jobs: list[Job],
    walks: list[Walk],
    earlier: list[Walk],
) -> None:
    """The last `walks` are short, so the `earlier` ones help to size the beads."""
    seen = _settled([*walks, *earlier])
    diameter = cells.fit_diameter(targets, chromosomes, seen, jobs[0].sweep(0).rng(1))
    jobs[0].store.write_checkpoint(_NUCLEUS, cell._asdict() | {"diameter": diameter})
    for job, walk in zip(jobs, walks, strict=True):
        job.save({"modes": walk.modes, "step": walk.step})


def draw(
    targets: Targets, chromosomes: list[Chromosome], frozen: tuple[Nucleus, float], job: Job
) -> None:
    assert job.segment is not None
    (cell, diameter), state, sweep = frozen, job.load(), job.sweep(0)
    walk = nucleus.walk(cell, state["modes"], state["step"], _rates(job, job.sweeps), sweep.rng(0))
    points = cells.beads_of(targets, chromosomes, walk.cells[:: job.thinning], sweep.rng(1))
    xyz = cells.finished(targets, points, diameter)
    errors = walk.errors.reshape(SEGMENT_DRAWS, -1)
    # All chromosomes move in one trajectory, so they share its statistics and its energy.
    stats = {
        "acceptance": np.reshape([chance(e) for e in walk.errors], errors.shape).mean(axis=1),
        "diverging": ~(errors < DIVERGENT).all(axis=1),
        "step_size": np.full(SEGMENT_DRAWS, walk.step),
        "n_steps": walk.steps.reshape(errors.shape).sum(axis=1),
        "lp": -walk.energies[:: job.thinning] / len(chromosomes),
    }
    job.save({"modes": walk.modes, "step": walk.step})
    job.store.write_draws(job.chain, job.segment, xyz)
    shared = {name: np.tile(values[:, None], len(chromosomes)) for name, values in stats.items()}
    job.store.write_stats(job.chain, job.segment, shared)
