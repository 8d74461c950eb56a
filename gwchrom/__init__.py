"""Mixed ensembles of 3D genome structure from genome-wide Hi-C.

Names are imported on first use, so that `gwchrom --help` does not wait for Dask and numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "api": ("Run", "demo", "diagnose", "inspect", "resume", "sample"),
    "config": ("Settings",),
    "errors": ("InputError",),
    "exporting": ("export",),
    "reporting": ("report",),
    "simulation": ("simulate",),
    "store": ("open_ensemble", "status"),
    "validation": ("validate",),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
_MODULES = ("analysis", "reporting")
__all__ = sorted([*_HOME_OF, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"gwchrom.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'gwchrom' has no attribute {name!r}")
    return getattr(import_module(f"gwchrom.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
