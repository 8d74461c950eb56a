"""A run against microscopy, beside baselines that use no model. See docs/validation.md."""

from gwchrom.validation.calibration import Calibration
from gwchrom.validation.comparison import validate
from gwchrom.validation.result import Validation

__all__ = ["Calibration", "Validation", "validate"]
