"""What the two MCMC5C presets share: the model, the choice of alpha, and the writing of draws."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gwchrom.config import Settings
from gwchrom.contacts import Contacts
from gwchrom.executor import Future
from gwchrom.hierarchy.tree import Node
from gwchrom.presets.mcmc5c import exponent, shapes
from gwchrom.presets.mcmc5c._pairs import Terms
from gwchrom.presets.mcmc5c.model import PairModel, build_model
from gwchrom.scheduling.method import Method, Prepared
from gwchrom.scheduling.plan import STARTING, Course
from gwchrom.scheduling.tasks import Job

logger = logging.getLogger("gwchrom")

_SCALING = "setting the scale"
_SPREAD_MEANING = (
    "The spread between draws is the uncertainty in one consensus structure, if the MCMC5C noise "
    "model holds. It is far narrower than the variation between cells."
)


@dataclass(frozen=True, kw_only=True)
class PairPlan(Course):
    burnt: int = 0  # sweeps of warm-up so far


class PairMethod(Method[PairModel, PairPlan]):
    model_type, plan_type = PairModel, PairPlan
    most_beads: ClassVar[int]
    sampler: ClassVar[str]  # ends the sentence that describes the method

    @classmethod
    def prepare(cls, contacts: Contacts, settings: Settings) -> Prepared:
        model = build_model(contacts, settings, cls.most_beads)
        if settings.alpha == "auto":
            exponent.check_size(model)
        tree = Node(0, len(contacts.bins), tuple(Node(s.start, s.stop) for s in contacts.spans))
        noise = "variance equal to the mean plus 10" if model.slope else "the given deviations"
        method = (
            "Structures were drawn from the MCMC5C posterior (Rousseau et al. 2011), in which "
            f"frequencies fall as a power of distance and have normal noise with {noise}, "
            f"by {cls.sampler}."
        )
        attributes = {"method": method, "spread_meaning": _SPREAD_MEANING}
        return Prepared(tree, model, PairPlan(stage=_SCALING), attributes)

    @cached_property
    def terms(self) -> Future:
        return self.executor.submit(_terms, self.shared_model, self.writer.attributes["alpha"])

    def warm_up(self, plan: PairPlan) -> PairPlan:
        if plan.stage != _SCALING:
            return self.burn_in(plan)
        alpha = (
            self._choose_alpha() if self.settings.alpha == "auto" else float(self.settings.alpha)
        )
        box_nm = 2 * self.model.wall(alpha) * self.model.unit_nm
        self.writer.update(alpha=alpha, c_nm=self.model.constant_nm(alpha), box_nm=box_nm)
        return replace(plan, stage=STARTING)

    @abstractmethod
    def burn_in(self, plan: PairPlan) -> PairPlan:
        """`warm_up`, once alpha is known."""

    def _choose_alpha(self) -> float:
        futures = [
            self.executor.submit(exponent.errors, self.shared_model, alpha, task)
            for alpha in exponent.ALPHAS
            for task in range(exponent.TASKS)
        ]
        curve = exponent.curve(self.gather("choosing alpha", futures, 0, 1))
        self.writer.write_table("alpha_curve", curve, dim="alpha")
        # Not the paper's squared error, which a few close pairs decide, in favour of a low alpha.
        alpha = float(curve["alpha"][curve["log_score"].argmax()])
        logger.info("Held-out pairs choose alpha = %g. The store has their curve.", alpha)
        return alpha


def _terms(model: PairModel, alpha: float) -> Terms:
    return model.terms(alpha, model.wall(alpha))


def write_segment(
    job: Job, unit_nm: float, draws: np.ndarray, energies: Any, stats: dict[str, Any]
) -> None:
    """Save (draw, bead, axis) positions. Each chromosome gets the same statistics."""
    assert job.segment is not None
    chroms = job.store.n_chromosomes
    stats = stats | {"lp": -np.asarray(energies) / chroms}
    job.store.write_draws(job.chain, job.segment, (shapes.centred(draws) * unit_nm).astype("f4"))
    columns = {name: np.tile(np.c_[values], chroms) for name, values in stats.items()}
    job.store.write_stats(job.chain, job.segment, columns)
