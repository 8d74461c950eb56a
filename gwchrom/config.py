"""The settings of a run. Each is declared once, and its name is the flag, keyword and config key.

`Settings(**json.loads(json.dumps(asdict(settings)))) == settings`, which is how a store keeps them.
"""

import difflib
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

from gwchrom.errors import InputError

MOST_COPIES = 8
_NUCLEAR = ("default", "population")
_MCMC5C = ("mcmc5c", "mcmc5c-original")
# Each preset's own defaults.
PRESETS: dict[str, dict[str, Any]] = {
    "default": {"alpha": 3.0, "max_sweeps": 12_000},
    "population": {"alpha": 3.5, "max_sweeps": 12_000},
    "mcmc5c": {"alpha": 2.0, "max_sweeps": 12_000},
    "mcmc5c-original": {"alpha": 2.0, "max_sweeps": 1_000_000},
    "chromstruct": {"draws": 50},
}
# The presets that a setting bears on, if not all do. The others refuse it.
_APPLIES = {
    **dict.fromkeys(("weight", "decompose"), ("default",)),
    **dict.fromkeys(("ploidy", "copies", "circular", "domains", "nuclear_radius"), _NUCLEAR),
    **dict.fromkeys(("alpha", "density", "max_sweeps", "clr_weight_name"), (*_NUCLEAR, *_MCMC5C)),
    "tune": (*_NUCLEAR, "mcmc5c"),
    "packing": _MCMC5C,
    "hops": ("mcmc5c",),
    "step_radius": ("mcmc5c-original",),
    "tolerance": ("chromstruct",),
    "reuse": ("chromstruct",),
}

# A parser takes text or a Python value. It raises ValueError with what it would have accepted.
Parser = Callable[[Any], Any]

# A comma groups thousands or is refused, so that a decimal comma is never read as one: 0,012.
_NUMBER = r"(?:[1-9]\d{0,2}(?:[,_]\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LIST_COMMA = re.compile(r",(?!\d{3}(?![\d:]))")  # but not those of chr1:1,000-2,000


def _decimal(value: Any) -> Decimal | None:
    text = str(value).strip().lower()
    if isinstance(value, str | Real) and re.fullmatch(rf"\+?{_NUMBER}", text):
        return Decimal(re.sub("[,_]", "", text))
    return None


def _whole(low: int, high: int) -> Parser:
    def parse(value: Any) -> int:
        number = _decimal(value)
        if number is None or not low <= number <= high or number % 1:
            raise ValueError(f"Give a whole number from {low:,} to {high:,}.")
        return int(number)

    return parse


def _real(low: float, high: float) -> Parser:
    def parse(value: Any) -> float:
        number = _decimal(value)
        if number is None or not low <= float(number) <= high:
            raise ValueError(f"Give a number from {low:g} to {high:g}.")
        return float(number)

    return parse


def _base_pairs(value: Any) -> int:
    match = re.fullmatch(rf"({_NUMBER})\s*([kmg]?)(?:bp?)?", str(value).strip().lower())
    size = (_decimal(match[1]) or 0) * _UNITS[match[2]] if match else 0
    if not 1 <= size <= 10**9 or size % 1:
        raise ValueError("Give a bin width from 1 bp to 1 Gb, such as 100000, 100kb or 1Mb.")
    return int(size)


def _weight(value: Any) -> float | str:
    if str(value).strip().lower() == "auto":
        return "auto"
    number = _decimal(value)
    if number is None or not 0 < float(number) <= 1:
        raise ValueError("Give 'auto', or a number above 0 and at most 1.")
    return float(number)


def _alpha(value: Any) -> float | str:
    return "auto" if str(value).strip().lower() == "auto" else _real(1, 8)(value)


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in (*_WORDS, "0", "1"):
        raise ValueError("Give true or false.")
    return _WORDS.get(word, word == "1")


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("Give one name.")
    return value.strip()


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("Give the path of one file.")
    # Absolute, so that a run can be resumed from another folder.
    return str(Path(os.path.expanduser(value)).absolute())  # noqa: PTH111 (~name may be a file)


def _names(value: Any) -> tuple[str, ...]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if isinstance(value, dict) or not all(isinstance(i, str) or type(i) is int for i in items):
        raise ValueError("Give a name, or a list of names.")
    parts = [[part.strip() for part in _LIST_COMMA.split(str(item))] for item in items]
    # An unset shell variable must not turn one chromosome into the whole genome.
    if not all(any(part) for part in parts):
        raise ValueError("Give a name that is not empty.")
    return tuple(name for part in parts for name in part if name)


def _names_or_all(value: Any) -> tuple[str, ...]:
    if (word := str(value).lower()) in _WORDS:
        return ("all",) * _WORDS[word]
    return _names(value)


def _copies(value: Any) -> tuple[str, ...]:
    if hasattr(value, "items"):  # a dict, or a pandas Series
        items = [f"{name}={number}" for name, number in value.items()]
    else:
        given = value if isinstance(value, list | tuple) else [value]
        items = [item for text in given for item in str(text).strip(", ").split(",")]
    numbers: dict[str, int] = {}
    for item in items:
        name, _, text = (part.strip() for part in item.rpartition("="))
        number = _decimal(text)
        if not name or number is None or number not in range(1, MOST_COPIES + 1):
            raise ValueError(f"Give CHROM=N, such as chrX=1, with N from 1 to {MOST_COPIES}.")
        if numbers.setdefault(name, int(number)) != number:
            raise ValueError(f"Give {name} one number.")
    return tuple(f"{name}={number}" for name, number in numbers.items())


def _preset(value: Any) -> str:
    if (name := str(value).strip().lower()) not in PRESETS:
        raise ValueError(_suggestion(name, PRESETS))
    return name


def _setting(default: Any, parse: Parser, metavar: str | None, help: str) -> Any:
    return field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides the draws of a run, apart from the map. See docs/cli.md."""

    resolution: int | None = _setting(
        None, _base_pairs, "BP", "Bin width, such as 100kb: a stored level, or a multiple of one."
    )
    region: tuple[str, ...] = _setting(
        (), _names, "REGION", "Model only this chromosome or range, such as chr14:18M-107M."
    )
    view: str | None = _setting(None, _path, "BED", "Model only the intervals of this file.")
    keep: tuple[str, ...] = _setting(
        (), _names_or_all, "CHROM", "Model this organelle or scaffold too, or 'all'."
    )
    circular: tuple[str, ...] = _setting(
        (), _names_or_all, "CHROM", "This chromosome is a ring. Without a name, all are."
    )
    ploidy: int = _setting(1, _whole(1, 2), "1|2", "Copies of each chromosome in a cell.")
    copies: tuple[str, ...] = _setting(
        (), _copies, "CHROM=N", "This chromosome has another number of copies, such as chrX=1."
    )
    clr_weight_name: str | None = _setting(
        None, _text, "NAME", "Take biases from this column, not from the raw counts."
    )
    ignore_diags: int = _setting(
        1, _whole(0, 1000), "N", "Diagonals to drop, counting the main one, which always is."
    )
    domains: str | None = _setting(
        None, _path, "BED", "Use these domains, which may nest, and not those called from the map."
    )
    preset: str = _setting("default", _preset, "NAME", f"The method: {', '.join(PRESETS)}.")
    chains: int = _setting(
        4, _whole(1, 256), "N", "Independent chains. It takes at least 4 to show mixing."
    )
    draws: int | None = _setting(
        None,
        _whole(1, 10**6),
        "N",
        "Draws per chain. Without it, the run goes on until it has mixed or its budget ends.",
    )
    max_sweeps: int = _setting(
        None,
        _whole(1, 10**8),
        "N",
        "The budget: sweeps per chain after warm-up.  [default: 12000; mcmc5c-original: 1000000]",
    )
    tune: int = _setting(
        100, _whole(0, 10**6), "N", "Sweeps of final warm-up. A large map makes a third as many."
    )
    weight: float | str = _setting(
        "auto",
        _weight,
        "auto|W",
        "The power of the likelihood, in (0, 1]. 'auto' chooses it on held-out pairs.",
    )
    alpha: float | str = _setting(
        None,
        _alpha,
        "X",
        "Counts fall as distance^-alpha. The mcmc5c presets take 'auto'.  "
        "[default: 3; population: 3.5; mcmc5c: 2]",
    )
    density: float = _setting(
        0.012, _real(1e-6, 1), "X", "DNA in bp per nm^3, which sets the size of the nucleus."
    )
    nuclear_radius: float | None = _setting(
        None, _real(20, 1e6), "NM", "Radius of the nucleus in nm. Overrides the density."
    )
    packing: float = _setting(
        130.0, _real(1, 1e4), "X", "mcmc5c presets: bp per nm of fibre, which sets the scale."
    )
    hops: int = _setting(
        1000, _whole(0, 10**6), "N", "mcmc5c: the length of each chain's search for modes."
    )
    step_radius: float | None = _setting(
        None, _real(1e-6, 1e6), "NM", "mcmc5c-original: the longest step. Without it, it is tuned."
    )
    tolerance: float = _setting(
        1e-5, _real(1e-6, 1), "X", "chromstruct: cooling stops once the score varies this little."
    )
    reuse: int | None = _setting(
        None,
        _whole(1, 25),
        "N",
        "chromstruct: build every 25 solutions from N of each first-level block.",
    )
    decompose: bool = _setting(
        True, _boolean, None, "Sample chromosomes and domains as sub-chains."
    )
    seed: int = _setting(0, _whole(0, 2**63 - 1), "N", "Seed of every random stream.")

    def __post_init__(self) -> None:
        for name in _FIELDS:
            object.__setattr__(self, name, parse_setting(name, getattr(self, name)))
        for name, presets in _APPLIES.items():
            if self.preset not in presets and getattr(self, name) != _FIELDS[name].default:
                raise InputError(
                    f"{name} has no meaning for the preset {self.preset}. "
                    f"Leave it out, or choose the preset {' or '.join(presets)}."
                )
        if self.alpha == "auto" and self.preset not in _MCMC5C:
            raise InputError("alpha can be 'auto' only for the mcmc5c presets. Give a number.")
        for name, value in PRESETS[self.preset].items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords of `read_contacts`."""
        return {name: getattr(self, name) for name in READING}


READING = (
    *("resolution", "region", "view", "keep", "circular"),
    *("ploidy", "copies", "clr_weight_name", "ignore_diags"),
)
_FIELDS = {setting.name: setting for setting in fields(Settings)}


def parse_setting(name: str, value: Any) -> Any:
    """One setting, checked and in its own type. None gives the default.

    >>> parse_setting("resolution", "2.5 Mb")
    2500000
    """
    if name not in _FIELDS:
        raise InputError(f"There is no setting {name!r}. {_suggestion(name, _FIELDS)}")
    if value is None:
        return _FIELDS[name].default
    try:
        return _FIELDS[name].metadata["parse"](value)
    except ValueError as error:
        given = value[0] if isinstance(value, tuple) and len(value) == 1 else value
        shown = " ".join(repr(given).split())[:80]
        raise InputError(f"{name} cannot be {shown}. {error}") from None


def load_settings(config: str | Path | None = None, **overrides: Any) -> Settings:
    """The defaults, overridden by a YAML file, overridden by the keywords that are not None."""
    values = {} if config is None else _read_config(Path(_path(config)))
    given = {name: parse_setting(name, value) for name, value in overrides.items()}
    return Settings(**values | {n: v for n, v in given.items() if overrides[n] is not None})


def _read_config(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # Nodes keep line numbers, repeated keys and the text as typed: 010 does not become 8.
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", "it is not UTF-8 text")
        raise InputError(f"{where}: {cause}. Write YAML lines such as 'chains: 4'.") from None
    if root is None or root.tag.endswith(":null"):
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} holds no settings. Write YAML lines such as 'chains: 4'.")
    values: dict[str, Any] = {}
    for key, node in root.value:
        name = str(key.value).replace("-", "_")
        try:
            if name in values:
                raise InputError(f"{name} is set twice. Keep one.")
            values[name] = parse_setting(name, _config_value(name, node, path.parent))
        except InputError as error:
            raise InputError(f"{path}, line {key.start_mark.line + 1}: {error}") from None
    return values


def _config_value(name: str, node: Any, folder: Path) -> Any:
    if node.tag.endswith(":null") or name not in _FIELDS:
        return None
    if node.id == "scalar":
        is_path = _FIELDS[name].metadata["parse"] is _path and node.value
        return folder / os.path.expanduser(node.value) if is_path else node.value  # noqa: PTH111
    if name == "copies":
        # As text, and not as a dict, which would hide a repeated name.
        items = node.value if node.id == "sequence" else [node]
        pairs = [pair for item in items if item.id == "mapping" for pair in item.value]
        others = [item for item in items if item.id != "mapping"]
        if all(part.id == "scalar" for parts in (*pairs, others) for part in parts):
            return [f"{k.value}={v.value}" for k, v in pairs] + [item.value for item in others]
    if node.id == "sequence" and all(item.id == "scalar" for item in node.value):
        return [item.value for item in node.value]
    raise InputError(f"{name} holds a nested block. Give a value, or a list of values.")


def _suggestion(word: str, choices: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
