"""The software that decides the draws, which must be the same on the driver and the workers."""

import functools
import hashlib
import platform
from importlib import metadata
from pathlib import Path

from gwchrom.errors import InputError

_LIBRARIES = ("gwchrom", "numpy", "scipy", "numba", "llvmlite", "zarr", "dask", "distributed")


@functools.cache
def versions() -> dict[str, str]:
    # Two checkouts can carry one version number, so the source is compared too.
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **{name: metadata.version(name) for name in _LIBRARIES},
        "gwchrom source": source.hexdigest()[:12],
    }


def check_versions(driver: dict[str, str]) -> None:
    here = versions()
    differences = [
        f"{name} {here.get(name)} (the driver has {version})"
        for name, version in driver.items()
        if here.get(name) != version
    ]
    if differences:
        raise InputError(
            f"A worker on {platform.node()} has {', '.join(differences)}. "
            "Start the workers from the same environment as the driver."
        )
