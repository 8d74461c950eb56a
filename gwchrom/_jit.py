"""The one place that sets numba's options, and keeps its linking and its disk cache sound."""

import ast
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.serialize import dumps

# No "nnan" or "ninf": samplers must be able to see, and reject, a non-finite energy.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call. Kernels release the GIL, so Dask's heartbeats keep going."""
    return _compile(function, forceinline=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A kernel that LLVM must inline, so that the loops that call it can be vectorised."""
    return _compile(function, forceinline=True)


def borrowing(function: Callable[..., Any]) -> Any:
    """A kernel that neither makes nor returns an array, and so need not count references."""
    return _compile(function, forceinline=False, _nrt=False)


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    dispatcher: Any = numba.njit(  # type: ignore[call-overload]
        nogil=True, fastmath=_FAST_MATH, error_model="numpy", pipeline_class=_Compiler, **options
    )(function)
    if os.environ.get("GWCHROM_JIT_CACHE") != "0":
        with suppress(RuntimeError):  # no folder is writable, so each process compiles
            dispatcher._cache = _Cache(function)
    return dispatcher


class _Library(JITCodeLibrary):
    """Machine code that calls its own copies of other kernels.

    Each caller optimises its callees again, so the copies round differently. Numba would use
    whichever was loaded first, and a run that compiles would then differ from one that does not.
    """

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # kept as it is now, so that callers can merge their copies
        for function in self._final_module.functions:
            if function.name.startswith("_ZN") and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._finalize_final_module()


class _Compiler(Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{function.__module__}.{function.__qualname__}".replace("<", "").replace(">", "")
        self._cache_file = _Entries(  # type: ignore[assignment]
            Path(self.cache_path),
            f"{name}.{sys.implementation.cache_tag}.numba{numba.__version__}",
            _source_stamp(function.__module__, Path(function.__code__.co_filename)),
        )


class _Entries:
    """One file per signature and CPU type, named by its key.

    Numba's own store numbers its files through an unlocked index, so two hosts that compile
    at once can each end up with the other's machine code.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder, self._name, self._stamp = folder, name, stamp

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # absent, or cut short by a crash
            return None

    def save(self, key: Any, data: Any) -> None:
        partial = self._folder / f"{self._name}-{self._stamp}-{uuid.uuid4().hex}.partial"
        with suppress(OSError):  # a full disk must not stop a run
            try:
                partial.write_bytes(dumps(data))
                partial.replace(self._path(key))
            finally:
                partial.unlink(missing_ok=True)
            for path in self._folder.glob(f"{self._name}-*"):
                if self._stamp not in path.name:
                    path.unlink()

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}-*"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        checked = os.environ.get("NUMBA_BOUNDSCHECK")
        digest = hashlib.sha256(repr((key, checked)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{self._stamp}-{digest}.nbc"


@functools.cache
def _source_stamp(module: str, path: Path) -> str:
    """Hash a module with all that it imports from its package, directly or not.

    Callees and constants are compiled into a kernel, but numba watches only the kernel's file.
    """
    depth = module.count(".") + (path.name == "__init__.py")
    package = path.parents[depth - 1] if 0 < depth <= len(path.parents) else path
    sources = {Path(__file__): _read(Path(__file__), package)[0]}
    queue = [path]
    while queue:
        if (file := queue.pop()) not in sources:
            sources[file], imported = _read(file, package)
            queue += imported
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]


@functools.cache
def _read(file: Path, package: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files of `package` that it imports outside functions."""
    source = file.read_bytes() if file.is_file() else b""  # a notebook cell has no file
    found: list[Path | None] = []
    nodes: list[ast.AST] = [ast.parse(source)]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            found += [_locate(package.parent, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1] if node.level else package.parent
            origin = node.module or ""
            found += [
                _locate(base, f"{origin}.{alias.name}") or _locate(base, origin)
                for alias in node.names
            ]
        elif not isinstance(node, ast.FunctionDef | ast.expr):
            nodes += ast.iter_child_nodes(node)
    inside = [path for path in found if path and path.is_relative_to(package)]
    return hashlib.sha256(source).digest(), inside


def _locate(base: Path, module: str) -> Path | None:
    stem = base.joinpath(*module.split("."))
    return next(filter(Path.is_file, [stem / "__init__.py", stem.with_suffix(".py")]), None)
