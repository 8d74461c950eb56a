"""3DG, Spacewalk, FOF-CT and a tidy table: formats that give each point its locus."""

from pathlib import Path
from urllib.parse import quote

import h5py
import numpy as np
import pandas as pd

from gwchrom.analysis.files import as_text, write_tsv
from gwchrom.errors import InputError
from gwchrom.exporting.models import Models

_FOFCT = ["Spot_ID", "Trace_ID", "X", "Y", "Z", "Chrom", "Chrom_Start", "Chrom_End", "Cell_ID"]


def _points(models: Models, index: int) -> pd.DataFrame:
    return models.beads.assign(**dict(zip("xyz", models.xyz[index].T, strict=True)))


def write_table(models: Models, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for index in range(len(models.xyz)):
            points = _points(models, index).drop(columns=["polymer", "number"])
            rows = models.sources.iloc[[index]].merge(points, how="cross")
            write_tsv(rows, file, header=index == 0)


def write_3dg(models: Models, path: Path) -> None:
    if len(models.xyz) > 1:
        raise InputError(
            f"A 3DG file holds one structure, not {len(models.xyz)}. "
            "Choose one with --draw, or write a table (.tsv)."
        )
    with path.open("w", encoding="utf-8", newline="") as file:
        write_tsv(_points(models, 0)[["polymer", "start", *"xyz"]], file, header=False)


def write_fofct(models: Models, path: Path) -> None:
    """The core table. A model is a cell, and each of its polymers a trace."""
    header = [
        "##FOF-CT_Version=v0.1",
        "##Table_Namespace=4dn_FOF-CT_core",
        f"##Genome_Assembly={models.assembly}",
        "##XYZ_Unit=micron",
        "#Software_Title: gwchrom",
        f"#Description: {models.title}; structures modelled from contacts and not imaged",
        *(f"#Cell: {caption}" for caption in models.captions),
        f"##Columns=({', '.join(_FOFCT)})",
    ]
    beads = models.beads
    loci = beads["chrom"].astype("category").map(as_text), beads["start"], beads["end"]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in header)
        for index, xyz in enumerate(models.xyz):
            spots = beads.index + 1 + index * len(beads)
            traces = models.owner + 1 + index * len(models.polymers)
            columns = dict(
                zip(_FOFCT, (spots, traces, *xyz.T / 1000, *loci, index + 1), strict=True)
            )
            pd.DataFrame(columns).to_csv(
                file, index=False, header=False, float_format="%.6f", lineterminator="\n"
            )


def write_spacewalk(models: Models, path: Path) -> None:
    """An ensemble per polymer, since Spacewalk shows the traces of one chromosome at a time."""
    with h5py.File(path, "w") as file:
        header = file.create_group("Header").attrs
        header.update(format="sw", genome=models.assembly, name=models.title)
        header.update(point_type="single_point", pointtype="SINGLE_POINT")  # reader, specification
        for name, first, stop in models.polymers[["name", "first", "stop"]].to_numpy():
            ensemble = file.create_group(f"gwchrom_{quote(name, safe='')}")
            ensemble.attrs["name"] = name
            regions = models.beads[["chrom", "start", "end"]][first:stop].astype(str)
            ensemble["genomic_position/regions"] = np.array(regions, h5py.string_dtype())
            for index, xyz in enumerate(models.xyz):
                ensemble[f"spatial_position/t_{index}"] = xyz[first:stop]
