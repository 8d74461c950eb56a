"""The verbs of the command line, for Python. This file only wires the parts together.

Dask and the kernels are imported by the verbs that use them, since each takes half a second.
"""

import logging
import os
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gwchrom.config import Settings, load_settings
from gwchrom.contacts import Contacts, MapSummary, find_rearrangements, read_contacts, summarise_map
from gwchrom.errors import InputError
from gwchrom.executor import runs_serially
from gwchrom.progress import Progress, progress_display
from gwchrom.store import (
    Store,
    StoreWriter,
    check_output,
    check_visible,
    create_store,
    lock_store,
    open_ensemble,
    open_store,
)

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from gwchrom.cluster import DaskExecutor
    from gwchrom.diagnostics import Diagnostics
    from gwchrom.scheduling.estimate import Estimate
    from gwchrom.scheduling.method import Method, Prepared

logger = logging.getLogger("gwchrom")

PathLike = str | os.PathLike[str]
_MODEL = "model"  # the checkpoint that spares `resume` and the workers the input file
_DIAGNOSIS_SECONDS = 3e-7  # roughly, per bead of each structure


@dataclass(frozen=True)
class Run:
    """A stored run and its verdict. It serves wherever a store's path does."""

    path: str
    diagnostics: "Diagnostics"

    @property
    def mixed(self) -> bool:
        return self.diagnostics.mixed

    def open(self) -> "xr.DataTree":
        """The whole store, read lazily. The draws are `posterior.position`, in nm."""
        return open_ensemble(self.path)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"{self.path}\n{self.diagnostics.verdict}"

    def _repr_html_(self) -> str:
        from gwchrom.reporting import summary_html

        return summary_html(self)


class Inspection(NamedTuple):
    summary: MapSummary
    estimate: "Estimate"


def sample(
    uri: PathLike,
    output: PathLike,
    *,
    config: str | Path | None = None,
    force: bool = False,
    nproc: int | None = None,
    scheduler: str | None = None,
    cluster: str | Path | None = None,
    client: "Client | None" = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Sample structures of a Hi-C map into a Zarr store, until they have mixed.

    Parameters
    ----------
    uri
        A .cool, .mcool or .hic file, a cooler URI or `Cooler`, or a 5C table.
    output
        The store to make: a path or an s3:// URL.
    config
        A YAML file of settings.
    force
        Replace `output` if it is a gwchrom store.
    nproc, scheduler, cluster, client
        Where tasks run; see `gwchrom.cluster.connect`. By default, on every local core.
    **settings
        Any field of `gwchrom.Settings`, such as `region`, `resolution`, `draws` or `seed`.

    Returns
    -------
    Run
        Also if the budget ended first: check `mixed`.
    """
    chosen = load_settings(config, **settings)
    check_output(output, force=force)
    with progress_display(progress) as display:
        contacts = read_contacts(_uri(uri), **chosen.reading)
        for note in contacts.notes:
            logger.warning("%s", note)
        prepared = _method(chosen).prepare(contacts, chosen)
        # Connected first, so that a bad cluster option cannot cost the store that `force` replaces.
        with (
            _connect(nproc=nproc, scheduler=scheduler, cluster=cluster, client=client) as executor,
            _create(output, contacts, prepared, chosen, force) as writer,
        ):
            del contacts  # the pixels are the largest thing in memory
            return _drive(writer, prepared.model, chosen, executor, display)


def _connect(**where: Any) -> AbstractContextManager["DaskExecutor"]:
    from gwchrom.cluster import connect

    return connect(**where)


def _method(settings: Settings) -> type["Method[Any, Any]"]:
    from gwchrom.presets import method_of

    return method_of(settings.preset)


def _uri(source: Any) -> str:
    return os.fspath(getattr(source, "uri", source))  # a cooler.Cooler knows its own


def _save_model(store: Store, model: Any) -> None:
    store.write_checkpoint(_MODEL, {f.name: getattr(model, f.name) for f in fields(model)})


def _create(
    output: PathLike, contacts: Contacts, prepared: "Prepared", settings: Settings, force: bool
) -> StoreWriter:
    writer = create_store(
        output,
        contacts=contacts,
        tree=prepared.tree,
        chains=settings.chains,
        seed=settings.seed,
        settings=asdict(settings),
        attributes=prepared.attributes | {"plan": prepared.plan.to_json()},
        force=force,
    )
    try:
        joined = contacts.rearrangements
        writer.write_table(
            "rearrangements", find_rearrangements(contacts) if joined is None else joined
        )
        _save_model(writer.store, prepared.model)
    except BaseException:
        writer.close()
        raise
    return writer


def _drive(
    writer: StoreWriter, model: Any, settings: Settings, executor: "DaskExecutor", display: Progress
) -> Run:
    from gwchrom.scheduling.driver import Driver

    executor.require(check_visible, writer.store)
    method = _method(settings)(writer, model, settings, executor, display)
    return Run(writer.store.path, Driver(method).run())


def resume(
    run: PathLike,
    *,
    draws: int | None = None,
    max_sweeps: int | None = None,
    input: PathLike | None = None,
    nproc: int | None = None,
    scheduler: str | None = None,
    cluster: str | Path | None = None,
    client: "Client | None" = None,
    progress: bool = True,
) -> Run:
    """Continue an interrupted run, or extend a finished one.

    Parameters
    ----------
    draws
        Draws per chain to end with, in all.
    max_sweeps
        A new budget. Without `draws`, the run then goes on until it has mixed or spent it.
    input
        Where the map is now, if it has moved. It is refused if it has changed.
    """
    with progress_display(progress) as display, lock_store(run) as writer:
        saved = writer.attributes
        settings = load_settings(
            **saved["settings"] | {"max_sweeps": max_sweeps or saved["settings"]["max_sweeps"]}
        )
        if draws is not None or max_sweeps is not None:
            settings = replace(settings, draws=draws)
        if settings.draws is not None and settings.draws < writer.draws:
            raise InputError(
                f"{writer.store.path} already has {writer.draws} draws per chain. Ask for more."
            )
        model = _saved_model(writer, settings, input)
        with _connect(nproc=nproc, scheduler=scheduler, cluster=cluster, client=client) as executor:
            writer.update(settings=asdict(settings))
            return _drive(writer, model, settings, executor, display)


def _saved_model(writer: StoreWriter, settings: Settings, moved: PathLike | None) -> Any:
    """The store's own model. The input, if it is still there, must be the one that it came from."""
    saved, store, method = writer.attributes, writer.store, _method(settings)
    uri = saved["input"] if moved is None else os.fspath(moved)
    is_saved = store.has_checkpoint(_MODEL)
    if moved is not None or not is_saved or Path(uri.partition("::")[0]).exists():
        contacts = read_contacts(uri, **settings.reading)
        if contacts.checksum != saved["checksum"]:
            raise InputError(
                f"{uri} is not the map that this run began with: its checksum differs. "
                "Give the original with --input, or start a new run."
            )
        if not is_saved:
            _save_model(store, method.prepare(contacts, settings).model)
    return method.model_type(**store.read_checkpoint(_MODEL))


def diagnose(
    run: PathLike,
    *,
    nproc: int | None = None,
    scheduler: str | None = None,
    cluster: str | Path | None = None,
    client: "Client | None" = None,
) -> "Diagnostics":
    """Judge the draws that a store has now. The run may be live; nothing is written."""
    from gwchrom import diagnostics

    store = open_store(run)
    where = {"nproc": nproc, "scheduler": scheduler, "cluster": cluster, "client": client}
    if runs_serially(where, _DIAGNOSIS_SECONDS * store.n_bins * store.chains * store.draws()):
        return diagnostics.diagnose(store)
    with _connect(**where) as executor:
        executor.require(check_visible, store)
        return diagnostics.diagnose(store, executor)


def inspect(uri: PathLike, **reading: Any) -> Inspection:
    """What a map holds, and what a default run of it would cost."""
    from gwchrom.scheduling.estimate import estimate

    options = load_settings(**reading).reading
    del options["circular"]
    summary = summarise_map(_uri(uri), **options)
    return Inspection(summary, estimate(summary))


def demo(
    output: PathLike = "gwchrom-demo",
    *,
    force: bool = False,
    nproc: int | None = None,
    progress: bool = True,
) -> Run:
    """Simulate a small genome into the folder `output`, and sample it there."""
    from gwchrom.reporting import report
    from gwchrom.simulation import simulate

    folder = Path(output).expanduser()
    check_output(folder / "run.zarr", force=force)
    folder.mkdir(parents=True, exist_ok=True)
    simulate(folder / "map.cool", force=force)
    run = sample(
        folder / "map.cool", folder / "run.zarr", force=force, nproc=nproc, progress=progress
    )
    report(run, folder / "report.html", force=force, nproc=nproc)
    return run
