"""What differs between presets. The driver, the store and the diagnostics are common to all."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.diagnostics import Diagnostics
from gwchrom.executor import Executor, Future
from gwchrom.hierarchy.tree import Node
from gwchrom.progress import Progress
from gwchrom.scheduling.plan import Course
from gwchrom.scheduling.tasks import Job
from gwchrom.store import StoreWriter

M = TypeVar("M")
P = TypeVar("P", bound=Course)


class Prepared(NamedTuple):
    tree: Node
    model: Any  # a dataclass of arrays and plain values, which the store keeps
    plan: Course
    attributes: dict[str, Any]  # for the store


class Method(ABC, Generic[M, P]):
    """Every decision must be a function of the plan and the draws, so that resuming repeats it."""

    model_type: ClassVar[type]
    plan_type: ClassVar[type[Course]]

    def __init__(
        self,
        writer: StoreWriter,
        model: M,
        settings: Settings,
        executor: Executor,
        progress: Progress,
    ) -> None:
        self.writer, self.store, self.model = writer, writer.store, model
        self.settings, self.executor, self.progress = settings, executor, progress
        self.shared_model = executor.share(model)

    @classmethod
    @abstractmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        """All that a run needs from its input."""

    def warm_up(self, plan: P) -> P:
        """Run one round of every chain, and return the plan for the next."""
        raise ValueError(f"The {self.settings.preset} preset has no stage {plan.stage!r}.")

    @abstractmethod
    def submit(self, plan: P, job: Job) -> Future:
        """Start the tasks that write a job's segments of one chain."""

    def segments_per_job(self, plan: P) -> int:
        """How many segments `submit` takes at once. It must not change the draws."""
        return 1

    def extended(self, plan: P, result: Diagnostics) -> P:
        """The plan after a check that fails."""
        return plan.lengthened(result.draws, result.draws_needed)

    def jobs(self, plan: P, sweeps: int) -> list[Job]:
        """The plan's round, for each chain."""
        seed, chains = self.settings.seed, range(self.store.chains)
        return [Job(self.store, seed, chain, plan.round, sweeps) for chain in chains]

    def gather(self, stage: str, futures: list[Future], before: int, rounds: int) -> list[Any]:
        """The results of a round of warm-up, shown as the one after `before` of `rounds`."""
        results: list[Any] = []
        for future in futures:
            self.progress.update(stage, before + len(results) / len(futures), rounds)
            results.append(future.result())
        return results
