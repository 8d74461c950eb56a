"""A dict of arrays and plain values as one `.npz` file, with no pickle."""

import io
import json
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

_ARRAY = "array."  # keeps names clear of `np.savez`'s own arguments
# NumPy parses headers with `ast`, which in Python 3.11 can fail if two threads use it at once.
_parsing = threading.Lock()


def pack(content: Mapping[str, Any]) -> bytes:
    arrays, others = {}, {}
    for name, value in content.items():
        if not isinstance(value, np.ndarray):
            others[name] = value
        elif value.dtype.hasobject:
            raise TypeError(f"{name} is an array of objects, which could only be pickled.")
        else:
            arrays[_ARRAY + name] = value
    arrays["json"] = np.frombuffer(json.dumps(others, default=_scalar).encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def unpack(data: bytes) -> dict[str, Any]:
    with _parsing, np.load(io.BytesIO(data), allow_pickle=False) as file:
        arrays = {key.removeprefix(_ARRAY): file[key] for key in file if key.startswith(_ARRAY)}
        return arrays | json.loads(file["json"].tobytes())


def _scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"Cannot save a {type(value).__name__} here.")
    return value.item()
