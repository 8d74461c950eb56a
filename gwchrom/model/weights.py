"""What warm-up chooses: how firmly each stratum's counts bind, and the levels' balance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwchrom.model.genome import Model


class Law(NamedTuple):
    """Per pair, a negative binomial count of mean exposure x (d² + core²)^(-alpha / 2)."""

    exposure: np.ndarray
    core2: np.ndarray
    dispersion: np.ndarray


@dataclass(frozen=True)
class Weights:
    """A likelihood weight w turns a stratum's dispersion k into w k.

    Where counts are high, that raises the likelihood to the power w. Where they are low, it leaves
    the counting noise alone, which really is independent from pair to pair.
    """

    dispersion: tuple[float, ...]  # w k, per stratum
    # A loose ensemble over-predicts contacts, by a factor that depends on the scale. These undo it.
    tilt: float = 0.0  # cis means are multiplied by separation^-tilt
    cis_gain: float = 1.0
    hold_out: bool = False
    # Cells scatter about a consensus, by more the farther apart two loci are. See `law`.
    softness: float = 0.0

    def law(self, model: Model, pairs: np.ndarray) -> Law:
        """A pair's core² grows by `softness` times its usual squared distance.

        Neighbours are exempt, and it fades as that distance nears the size of the container. At the
        usual distance, the mean count is unchanged, and so is the firmness with which a high count
        binds, for which the dispersion grows up to fourfold.
        """
        separation, level = model.separation[pairs], model.level[pairs]
        apart = np.arange(separation.max(initial=0) + 1).clip(1)
        gain = np.r_[1, self.cis_gain * apart[1:].astype(float) ** -self.tilt]
        usual = model.usual2(apart) * gain ** (2 / model.alpha)
        share = self.softness * (apart > 1) * np.maximum(1 - usual / model.outer2, 0)
        gain, extra, firmer = (
            table.astype(np.float32)[separation]
            for table in (gain * (1 + share) ** (model.alpha / 2), share * usual, (1 + share) ** 2)
        )
        dispersion = np.array(self.dispersion, np.float32)[model.stratum[pairs]] * firmer
        return Law(model.exposure[pairs] * gain, model.core2[level] + extra, dispersion)
