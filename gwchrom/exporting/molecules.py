"""mmCIF, PDB and XYZ, for molecular viewers: a bead is an atom, and a chromosome a chain.

Each writer returns the table from its atoms to loci.
"""

import string
import textwrap
from pathlib import Path

import gemmi
import numpy as np
import pandas as pd

from gwchrom.analysis.strands import bonds
from gwchrom.errors import InputError
from gwchrom.exporting.models import Models

_PDB_CHAINS = string.ascii_uppercase + string.ascii_lowercase + string.digits
_WIDEST = 999.0  # Å; what PDB's columns hold, with a sign
_MOST_CIF_ATOMS = 3_000_000  # gemmi holds the whole file, at about 1 kB an atom


def _unit(models: Models) -> float:
    """The nm that one Å stands for: the smallest power of ten that PDB's columns allow."""
    extent = max(np.abs(models.xyz).max(), models.beads["rmsf"].max(), 1)
    return float(10 ** np.ceil(np.log10(float(extent) / _WIDEST)))


def _title(models: Models) -> str:
    return f"{models.title}; 1 angstrom stands for {_unit(models):g} nm"


def _atoms(models: Models, chains: np.ndarray) -> pd.DataFrame:
    table = models.beads.drop(columns="polymer").rename(columns={"number": "residue"})
    table.insert(0, "chain", chains)
    table.insert(0, "atom", table.index + 1)
    return table


def write_mmcif(models: Models, path: Path) -> pd.DataFrame:
    count, size = models.xyz.shape[:2]
    if count * size > _MOST_CIF_ATOMS:
        raise InputError(
            f"{count} structures of {size:,} beads are over the {_MOST_CIF_ATOMS:,} atoms that an "
            "mmCIF export holds. Choose fewer --structures, or a --region."
        )
    unit, names = _unit(models), models.beads["polymer"].to_numpy()
    quoted = np.array([gemmi.cif.quote(name) for name in models.polymers["name"]], object)
    chain, residue = quoted[models.owner], models.beads["number"].to_numpy().astype(str)
    document = gemmi.cif.Document()
    block = document.add_new_block("gwchrom")

    def add(category: str, rows: int, **columns: str | np.ndarray) -> None:
        # Whole columns, since a gemmi.Structure searches its atoms for each bond that it writes.
        full = {k: [v] * rows if isinstance(v, str) else v.tolist() for k, v in columns.items()}
        block.set_mmcif_category(category, full, raw=True)

    def text(values: np.ndarray) -> np.ndarray:
        return np.array([f"{value:.3f}" for value in (values.ravel() / unit).tolist()], object)

    block.set_pairs("_entry.", {"id": "gwchrom"})
    block.set_pairs("_struct.", {"entry_id": "gwchrom", "title": _title(models)})
    block.set_mmcif_category("_gwchrom_model", models.sources.astype(str).to_dict("list"))
    joined = bonds(models.polymers)
    partners: dict[str, str | np.ndarray] = {}
    for side, ends in zip(("ptnr1", "ptnr2"), joined.T, strict=True):
        named = {
            "label_asym_id": chain[ends],
            "label_comp_id": "BIN",
            "label_seq_id": residue[ends],
        }
        named |= {"label_atom_id": "C", "auth_asym_id": chain[ends], "auth_seq_id": residue[ends]}
        partners |= {f"{side}_{name}": value for name, value in named.items()}
    serials = np.arange(1, count * size + 1).astype(str)
    add("_struct_conn", len(joined), id=serials[: len(joined)], conn_type_id="covale", **partners)
    chain, residue = np.tile(chain, count), np.tile(residue.astype(object), count)
    add(
        "_atom_site",
        count * size,
        group_PDB="HETATM",
        id=serials,
        type_symbol="C",
        label_atom_id="C",
        label_alt_id=".",
        label_comp_id="BIN",
        label_asym_id=chain,
        label_entity_id="1",
        label_seq_id=residue,
        pdbx_PDB_ins_code="?",
        **{f"Cartn_{name}": text(models.xyz[..., axis]) for axis, name in enumerate("xyz")},
        occupancy="1",
        B_iso_or_equiv=np.tile(text(models.beads["rmsf"].to_numpy()), count),
        auth_seq_id=residue,
        auth_asym_id=chain,
        pdbx_PDB_model_num=np.repeat(models.sources["model"].astype(str).to_numpy(), size),
    )
    # gemmi's own file writer does not report a full disk.
    path.write_text(document.as_string(), encoding="utf-8")
    return _atoms(models, names)


def write_pdb(models: Models, path: Path) -> pd.DataFrame:
    limits = {
        "chains": (len(models.polymers), len(_PDB_CHAINS)),
        "beads in a chain": (models.beads["number"].max(), 9_999),
        "beads": (len(models.beads), 99_999),
        "models": (len(models.xyz), 9_999),
    }
    for what, (needed, most) in limits.items():
        if needed > most:
            raise InputError(
                f"PDB holds at most {most:,} {what}, and this export has {needed:,}. "
                "Write mmCIF (.cif) instead."
            )
    unit, atoms = _unit(models), _atoms(models, np.array(list(_PDB_CHAINS))[models.owner])
    names = zip(_PDB_CHAINS, models.polymers["name"], strict=False)
    remarks = [_title(models), *(f"chain {c} is {name!a}" for c, name in names), *models.captions]
    heads = [f"HETATM{a.atom:5}  C   BIN {a.chain}{a.residue:4}    " for a in atoms.itertuples()]
    tails = [f"  1.00{rmsf / unit:6.2f}{'C':>12}\n" for rmsf in atoms["rmsf"]]
    with path.open("w", encoding="ascii") as file:
        for remark in remarks:
            file.writelines(f"REMARK 999 {line}\n" for line in textwrap.wrap(remark, 69))
        for number, xyz in enumerate(models.xyz / unit, 1):
            file.write(f"MODEL     {number:4}\n")
            for head, (x, y, z), tail in zip(heads, xyz.tolist(), tails, strict=True):
                file.write(f"{head}{x:8.3f}{y:8.3f}{z:8.3f}{tail}")
            file.write("ENDMDL\n")
        file.writelines(f"CONECT{i:5}{j:5}\n" for i, j in bonds(models.polymers) + 1)
        file.write("END\n")
    return atoms


def write_xyz(models: Models, path: Path) -> pd.DataFrame:
    with path.open("w", encoding="ascii") as file:
        for caption, xyz in zip(models.captions, models.xyz, strict=True):
            file.write(f"{len(xyz)}\n{models.title}; nm; {caption}\n")
            np.savetxt(file, xyz, "C %.3f %.3f %.3f")
    return _atoms(models, models.beads["polymer"].to_numpy())
