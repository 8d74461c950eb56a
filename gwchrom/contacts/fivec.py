"""5C tables: a row per tested pair of fragments. A pair with no row is unmeasured, not zero."""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwchrom.contacts.balance import MIN_BINS
from gwchrom.contacts.copies import Copies, copy_numbers
from gwchrom.contacts.selection import Mask, check_limits, reasons, select_bins
from gwchrom.contacts.source import Grid, check_file_bins
from gwchrom.contacts.table import Contacts, Pixels, Span
from gwchrom.errors import InputError

COLUMNS = ("chrom1", "start1", "end1", "chrom2", "start2", "end2", "count")
MOST_ROWS = 5_000_000
_LARGEST = 1e12  # of a coordinate or a count
_PSEUDOCOUNT, _DECAY_POINTS = 3.0, 20


def _read(path: Path, **options: Any) -> pd.DataFrame:
    table = pd.read_csv(
        path,
        dtype=str,
        encoding_errors="replace",
        skipinitialspace=True,
        index_col=False,
        **options,
    )
    return table.rename(columns=lambda name: name.strip("# ").lower())


def separator_of(path: Path) -> str | None:
    """What separates the columns, if the file begins with the header of a 5C table."""
    for separator in ("\t", ",", ";", r"\s+"):
        try:
            if len({*COLUMNS} & {*_read(path, sep=separator, nrows=0)}) > 1:
                return separator
        except (OSError, ValueError, EOFError, zlib.error):
            return None
    return None


def _rows(path: Path) -> pd.DataFrame:
    """The checked rows that have a value."""
    try:
        text = _read(path, sep=separator_of(path), nrows=MOST_ROWS + 1, skip_blank_lines=True)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a 5C table ({cause}).") from None
    if any(list(text).count(name) != 1 for name in COLUMNS) or list(text).count("sd") > 1:
        raise InputError(f"{path} needs one column each of {', '.join(COLUMNS)}, and may have sd.")
    if len(text) > MOST_ROWS:
        raise InputError(f"{path} has over {MOST_ROWS:,} rows. Load Hi-C with `cooler load`.")
    text = text[text["count"].str.strip().fillna("") != ""]
    rows = pd.DataFrame({name: text[name].str.strip() for name in ("chrom1", "chrom2")})
    for name in ("start1", "end1", "start2", "end2", "count", *({"sd"} & {*text})):
        rows[name] = pd.to_numeric(text[name], errors="coerce").astype(float)
    checks = {"count": (rows["count"].between(0, _LARGEST), "a number of 0 or more, or nothing")}
    if "sd" in rows:
        checks["sd"] = (rows["sd"].between(1 / _LARGEST, _LARGEST), "a number above 0")
    for side in "12":
        start, end = rows[f"start{side}"], rows[f"end{side}"]
        checks[f"chrom{side}"] = (rows[f"chrom{side}"].fillna("") != "", "a name")
        checks[f"start{side}"] = ((start >= 0) & (start % 1 == 0), "a whole number of 0 or more")
        is_past = (end > start) & (end % 1 == 0) & (end < _LARGEST)
        checks[f"end{side}"] = (is_past, "a whole number above the start")
    for name, (valid, wanted) in checks.items():
        if not valid.all():
            at = valid.idxmin()
            raise InputError(f"{path}, row {at + 1}: {name} is {text[name][at]!r}. Give {wanted}.")
    if rows.empty:
        raise InputError(f"{path} has no row with a count. Give a row per tested pair.")
    return rows


def _grid(path: Path, rows: pd.DataFrame, resolution: int | None) -> tuple[Grid, np.ndarray]:
    """The fragments, or windows of `resolution`, and the (2, row) bins of the rows."""
    chrom, start, end = (np.r_[rows[f"{n}1"], rows[f"{n}2"]] for n in ("chrom", "start", "end"))
    names = sorted(set(chrom), key=lambda name: (len(name), name))
    loci = pd.DataFrame({"chrom": pd.Categorical(chrom, names).codes, "start": start, "end": end})
    loci = loci.astype("int64")
    if resolution:
        window = (loci["start"] + loci["end"]) // 2 // resolution
        low, high = window.groupby(loci["chrom"]).agg(["min", "max"]).to_numpy().T
        offsets = np.r_[0, np.cumsum(high + 1 - low)]
        check_file_bins(str(path), offsets[-1])
        shift = offsets[:-1] - low
        start = (np.arange(offsets[-1]) - np.repeat(shift, np.diff(offsets))) * resolution
        bins = window.to_numpy() + shift[loci["chrom"]]
        return Grid(names, offsets, start, start + resolution, resolution), bins.reshape(2, -1)
    groups = loci.groupby(["chrom", "start", "end"])
    chrom, start, end = groups.size().index.to_frame().to_numpy().T
    if (nested := (np.diff(chrom) == 0) & ((np.diff(start) == 0) | (np.diff(end) <= 0))).any():
        at = nested.argmax()
        raise InputError(
            f"{path} has fragments inside one another at {names[chrom[at]]}:{start[at]}-{end[at]}. "
            "Correct them, or pool them with --resolution."
        )
    grid = Grid(names, np.searchsorted(chrom, np.arange(len(names) + 1)), start, end, None)
    return grid, groups.ngroup().to_numpy().reshape(2, -1)


def read_fivec(
    path: Path,
    *,
    resolution: int | None,
    region: Sequence[str],
    view: str | Path | None,
    ignore_diags: int,
    ploidy: int,
    copies: Copies,
) -> Contacts:
    """Rows that join the same two bins are summed, and so are their variances."""
    rows = _rows(path)
    grid, ends = _grid(path, rows, resolution)
    mask = select_bins(grid, region, view, () if region or view else ("all",))
    numbers = copy_numbers(grid.names, ploidy, copies)
    check_limits(str(path), grid, mask == Mask.NONE, numbers)
    owner, (first, second) = grid.per_bin(np.arange(len(grid.names))), np.sort(ends, axis=0)
    pairs = pd.DataFrame(
        {"first": first, "second": second, "count": rows["count"].to_numpy(), "tested": 1.0}
    )
    if "sd" in rows:
        pairs["variance"] = rows["sd"].to_numpy() ** 2
    ignore_diags = max(ignore_diags, 1)
    pairs = pairs[(second - first >= ignore_diags) | (owner[first] != owner[second])]
    pairs = pairs.groupby(["first", "second"], as_index=False).sum()
    while True:  # masking can take away a bin's only partners
        pairs = pairs[(mask[pairs["first"]] == Mask.NONE) & (mask[pairs["second"]] == Mask.NONE)]
        coverage, before = _sums(pairs, pairs["count"], len(grid)), mask.copy()
        mask[(mask == Mask.NONE) & (coverage == 0)] = Mask.NO_CONTACTS
        few = np.bincount(owner, mask == Mask.NONE)[owner] < MIN_BINS
        mask[(mask == Mask.NONE) & few] = Mask.TOO_FEW_BINS
        if (mask == before).all():
            break
    if mask.all():
        raise InputError(
            f"{path} leaves no chromosome with {MIN_BINS} bins that have contacts. "
            "Choose a wider region or a finer --resolution."
        )
    spans = tuple(
        Span(name, int(own[0]), int(own[-1]) + 1, copies=int(numbers[index]))
        for index, name in enumerate(grid.names)
        if (own := np.flatnonzero((owner == index) & (mask == Mask.NONE))).size
    )
    trans = owner[pairs["first"]] != owner[pairs["second"]]
    # Most counts lie within one copy, so they grow as the copy number and not as its square.
    bias = _biases(grid, pairs, trans) * (mask == Mask.NONE) / np.sqrt(numbers[owner])
    bins = grid.table().assign(
        bias=bias / bias[bias > 0].mean(), mask=reasons(mask), coverage=coverage, diagonal=0.0
    )
    return Contacts(
        bins=bins,
        spans=spans,
        pixels=_pixels(pairs[pairs["count"] > 0], "count"),
        tested=_pixels(pairs, "tested"),
        variances=_pixels(pairs, "variance") if "sd" in rows else None,
        resolution=resolution,
        ignore_diags=ignore_diags,
        max_separation=None,
        has_trans=bool(pairs["count"][trans].any()),
        genome_length=int(
            sum(s.copies * (grid.end[s.stop - 1] - grid.start[s.start]) for s in spans)
        ),
        uri=str(path),
        checksum=hashlib.sha256(
            np.r_[grid.start, grid.end, pairs.to_numpy(float).ravel()].tobytes()
        ).hexdigest(),
        notes=(f"{path.name} is read as 5C: pairs that it does not list are unmeasured.",),
        depth=float(pairs["count"].sum()),
        trans_share=float(pairs["count"][trans].sum() / pairs["count"].sum()),
    )


def _sums(pairs: pd.DataFrame, values: Any, bins: int) -> np.ndarray:
    return np.bincount(pairs["first"], values, bins) + np.bincount(pairs["second"], values, bins)


def _biases(grid: Grid, pairs: pd.DataFrame, trans: np.ndarray) -> np.ndarray:
    """Each bin's counts over those that the separations of its own tested pairs predict."""
    first, second, count, tested = (pairs[name].to_numpy() for name in list(pairs)[:4])
    middle = (grid.start + grid.end) / 2
    apart = np.log1p(np.abs(middle[second] - middle[first]))
    group = np.where(
        trans, 0, np.digitize(apart, np.linspace(apart.min(), apart.max(), _DECAY_POINTS))
    )
    bias, seen = np.ones(len(grid)), _sums(pairs, count, len(grid))
    prior = _PSEUDOCOUNT * count[count > 0].min()
    for _ in range(50):
        exposure = tested * bias[first] * bias[second]
        mean = exposure * np.bincount(group, count)[group] / np.bincount(group, exposure)[group]
        bias *= np.sqrt((seen + prior) / (_sums(pairs, mean, len(grid)) + prior * bias))
    return bias


def _pixels(pairs: pd.DataFrame, column: str) -> Callable[[], Iterator[Pixels]]:
    first, second = (pairs[name].to_numpy(np.int32) for name in ("first", "second"))
    return [(first, second, pairs[column].to_numpy(np.float32))].__iter__
