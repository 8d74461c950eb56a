"""The method behind each `--preset`. docs/papers.md describes those of the two papers."""

from importlib import import_module
from typing import Any

from gwchrom.scheduling.method import Method

# Imported on first use, so that a run loads no other preset's kernels.
_METHODS = {
    "default": ("scheduling.default", "DefaultMethod"),
    "mcmc5c": ("presets.mcmc5c.tempered", "Tempered"),
    "mcmc5c-original": ("presets.mcmc5c.original", "Original"),
    "population": ("presets.population.method", "Population"),
    "chromstruct": ("presets.chromstruct.method", "ChromStruct"),
}


def method_of(preset: str) -> type[Method[Any, Any]]:
    module, name = _METHODS[preset]
    return getattr(import_module(f"gwchrom.{module}"), name)
