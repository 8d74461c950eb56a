"""What warm-up chooses: how firmly each stratum's counts bind, and the levels' balance."""

from dataclasses import dataclass

import numpy as np

from gwchrom.model.genome import TRANS, Model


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

    def exposure(self, model: Model, pairs: np.ndarray) -> np.ndarray:
        """The mean count of these pairs at unit distance."""
        separation = np.maximum(model.separation[pairs], 1, dtype=np.float32)
        gain = np.where(model.stratum[pairs] == TRANS, 1, self.cis_gain * separation**-self.tilt)
        return model.exposure[pairs] * gain
