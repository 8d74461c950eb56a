"""A store as users see it: labelled arrays, and a summary of how far the run has come."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from gwchrom.store.handle import open_store
from gwchrom.store.lock import current_driver
from gwchrom.store.manifest import Manifest

if TYPE_CHECKING:
    import xarray as xr


def open_ensemble(path: str | os.PathLike[str]) -> "xr.DataTree":
    """The draws committed so far, and all that is stored beside them, read on demand."""
    import xarray as xr

    root = open_store(path).path
    options = {"use_listings_cache": False} if root.startswith("s3://") else None
    return xr.open_datatree(root, engine="zarr", consolidated=True, storage_options=options)


@dataclass(frozen=True)
class Status:
    path: str
    state: str  # as the driver last recorded it
    driver: str | None  # the process that holds the store now
    chains: int
    draws: int
    bins: int
    size: int  # bytes
    updated: str
    verdict: str | None  # of the latest saved diagnostics
    attributes: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rows = {
            "store": f"{self.path} ({self.size / 1e6:,.1f} MB)",
            "input": self.attributes["input"],
            "state": self.state,
            "driver": self.driver or "none",
            "draws": f"{self.chains} chains x {self.draws:,} draws x {self.bins:,} bins",
            "updated": self.updated,
            "verdict": self.verdict or "not diagnosed yet",
        }
        return "\n".join(
            f"{name:8} {text}".replace("\n", "\n" + " " * 9) for name, text in rows.items()
        )


def status(path: str | os.PathLike[str]) -> Status:
    """How far a run has come. It takes no lock and reads no draws."""
    store = open_store(path)
    manifest = Manifest.read(store.files)
    attributes = {name: value for name, value in manifest.attributes.items() if name != "owned"}
    return Status(
        path=store.path,
        state=attributes["state"],
        driver=current_driver(store.files),
        chains=store.chains,
        draws=manifest.draws,
        bins=store.n_bins,
        size=sum(size or 0 for _, size in store.files.walk()),
        updated=attributes["updated"],
        verdict=attributes.get("diagnostics", {}).get("verdict"),
        attributes=attributes,
    )
