"""Tell what a file is from its content, since suffixes often lie, and open it."""

import shlex
from contextlib import AbstractContextManager
from pathlib import Path

from gwchrom.contacts import cool, fivec, hic
from gwchrom.contacts.source import Source
from gwchrom.errors import InputError


def open_source(uri: str | Path, resolution: int | None) -> AbstractContextManager[Source]:
    path, group = split_uri(uri)
    if not _is_hic(path):
        return cool.open_cooler(path, group, resolution)
    if group:
        raise InputError(f"{path} is a .hic file, which has no ::{group}. Use --resolution.")
    return hic.open_hic(path, resolution)


def stored_levels(uri: str | Path) -> dict[int, int]:
    """The number of bins at each resolution that the file stores, finest first."""
    path, _ = split_uri(uri)
    return hic.levels(path) if _is_hic(path) else cool.levels(path)


def fivec_path(uri: str | Path) -> Path | None:
    """The file, if it is a 5C table."""
    path, group = split_uri(uri)
    return path if not group and path.is_file() and fivec.separator_of(path) else None


def split_uri(uri: str | Path) -> tuple[Path, str]:
    name, _, group = str(uri).partition("::")
    if "://" in name:
        raise InputError(f"{name} is remote, and maps are read from local files. Download it.")
    return Path(name).expanduser().resolve(), group


def _is_hic(path: Path) -> bool:
    """True for a .hic and False for HDF5. Anything else is refused, with the way to convert it."""
    try:
        with path.open("rb") as file:
            head = file.read(4096)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Give a .cool, .mcool or .hic file.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Give a readable .cool, .mcool or .hic file."
        ) from None
    if head.startswith(b"HIC\0"):
        return True
    if cool.is_hdf5(path):
        return False
    raise InputError(f"{path} {_diagnosis(path, head)}")


def _diagnosis(path: Path, head: bytes) -> str:
    if not head:
        return "is empty (0 bytes). Copy or download it again."
    if fivec.separator_of(path):
        return "is a 5C table, which has no stored resolutions. Give it to `gwchrom sample`."
    if head.startswith(b"\x1f\x8b"):
        return "is gzip-compressed. Unpack it with `gunzip`, and give the result."
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the data. Fetch the data with `git lfs pull`."
    name = shlex.quote(str(path))
    if head.startswith(b"## pairs format"):
        return (
            "is a list of read pairs, not a matrix. Bin it with: "
            f"cooler cload pairs -c1 2 -p1 3 -c2 4 -p2 5 CHROM.sizes:BINSIZE {name} map.cool"
        )
    lines = [line.split() for line in head.splitlines() if line.strip() and line[:1] != b"#"]
    rows = lines[:-1] or lines  # the last line may be cut short
    if b"\0" not in head and rows:
        # cooler truncates fractions unless it is told that the counts are floats.
        floats = "" if all(row[-1].isdigit() for row in rows) else "--count-as-float "
        if all(len(row) == 3 and row[0].isdigit() and row[1].isdigit() for row in rows):
            return (
                "is a text matrix, not a cooler. With HiC-Pro's bins as BINS.bed (omit --one-based "
                "if bins count from 0), run: "
                f"cooler load -f coo --one-based {floats}BINS.bed {name} map.cool"
            )
        if all(len(row) == 7 and row[1].isdigit() and row[4].isdigit() for row in rows):
            return (
                "is a text matrix, not a cooler. "
                f"If it is 5C, add the header: {' '.join(fivec.COLUMNS)}. "
                f"Run: cooler load -f bg2 {floats}CHROM.sizes:BINSIZE {name} map.cool"
            )
    return (
        "is neither a cooler (HDF5) nor a .hic file. A 5C table is UTF-8, and its first line is: "
        f"{' '.join(fivec.COLUMNS)}. Write a text matrix as lines of "
        "bin, bin and count, then run: cooler load -f coo BINS.bed PIXELS.tsv map.cool"
    )
