"""What `validate` returns."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from gwchrom.validation.calibration import Calibration


@dataclass(frozen=True, repr=False)
class Validation:
    """docs/validation.md describes each table. Those of data that was not given are None."""

    run: str
    mixed: bool
    scores: pd.DataFrame  # a row per kind of data, measure and predictor
    warnings: list[str]
    calibration: Calibration | None = None
    spread: dict[str, Any] | None = None  # only with traces
    loci: pd.DataFrame | None = None
    pairs: pd.DataFrame | None = None
    windows: pd.DataFrame | None = None

    def to_json(self) -> dict[str, Any]:
        """All but the pairs and the windows, which may be many."""
        return {
            "run": self.run,
            "mixed": self.mixed,
            "scores": self.scores.to_dict("records"),
            "calibration": self.calibration and asdict(self.calibration),
            "spread": self.spread,
            "loci": None if self.loci is None else self.loci.to_dict("records"),
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return self.scores.to_string(index=False, float_format="{:.3f}".format, na_rep="-")
