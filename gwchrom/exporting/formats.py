"""Which writer serves an output, and the files that it leaves."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from gwchrom.analysis import coadded_map
from gwchrom.analysis.ensemble import RunLike, each_warning_once
from gwchrom.analysis.files import new_file, write_tsv
from gwchrom.errors import InputError
from gwchrom.exporting import molecules, traces
from gwchrom.exporting.models import Models, choose

# Formats are named by their suffixes.
_WRITERS: dict[str, Callable[[Models, Path], pd.DataFrame | None]] = {
    "cif": molecules.write_mmcif,
    "pdb": molecules.write_pdb,
    "xyz": molecules.write_xyz,
    "3dg": traces.write_3dg,
    "sw": traces.write_spacewalk,
    "csv": traces.write_fofct,
    "tsv": traces.write_table,
}
FORMATS = (*_WRITERS, "cool")
_WITHOUT_LOCI = ("cif", "pdb", "xyz")
_WITH_ASSEMBLY = ("sw", "csv")
_STRUCTURES = {"3dg": 1, "cool": 400}
_USUAL_STRUCTURES = 8


def export(
    run: RunLike,
    output: RunLike,
    *,
    format: str | None = None,
    region: str | None = None,
    structures: int | None = None,
    draws: Sequence[tuple[int, int]] = (),
    representatives: bool = False,
    clusters: int | None = None,
    assembly: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Write superposed structures of a run for another program, and return the files written.

    Parameters
    ----------
    format
        One of `FORMATS`; by default, the suffix of `output`.
    structures, draws, representatives
        Give one at most: how many evenly spaced draws; which, as (chain, draw) pairs; or the best
        member of each cluster.
    clusters
        How many representatives, if the data are not to decide.
    assembly
        The genome's name, such as hg38, which Spacewalk and FOF-CT need.
    """
    kind = (format or Path(output).suffix).lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(
            f"{format or output} names no format. End the output with one of "
            f".{', .'.join(FORMATS)}, or give one as --format."
        )
    representatives = representatives or clusters is not None
    if (structures is not None) + bool(len(draws)) + representatives > 1:
        raise InputError("Give only one of --structures, --draw and --representatives.")
    if structures is None:
        structures = _STRUCTURES.get(kind, _USUAL_STRUCTURES)
    if structures < 1:
        raise InputError(f"structures is {structures}. Give 1 or more.")
    if kind in _WITH_ASSEMBLY and not re.fullmatch(r"\w[\w.:+-]*", assembly or ""):
        raise InputError(f"A .{kind} file names its genome. Give one word, as in --assembly hg38.")
    files = [Path(output).expanduser()]
    if kind == "cool":
        if region or len(draws) or representatives:
            raise InputError("A .cool is the whole run's contact map. It takes only --structures.")
        coadded_map(run, output, structures=structures, fit=False, force=force)
        return files
    if kind in _WITHOUT_LOCI:
        files.append(Path(f"{files[0]}.beads.tsv"))
    with ExitStack() as stack, each_warning_once():
        paths = [stack.enter_context(new_file(file, force)) for file in files]
        models = choose(run, region, structures, draws, representatives, clusters, assembly)
        if (atoms := _WRITERS[kind](models, paths[0])) is not None:
            with paths[1].open("w", encoding="utf-8", newline="") as file:
                write_tsv(atoms, file)
    return files
