import importlib
import os
import sys

import numba
import numpy as np
import pytest
from numba.core import caching, codegen

from gwchrom._jit import _Entries, inlined, kernel

FILES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "unrelated.py": "",
    "inner/__init__.py": "",
    "inner/callee.py": """
from gwchrom._jit import inlined
from ..constants import STEP

@inlined
def step(x):
    return x + STEP
""",
    "caller.py": """
from gwchrom._jit import kernel
from toy.inner import callee

@kernel
def twice(x):
    return callee.step(callee.step(x))
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / "toy" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("GWCHROM_JIT_CACHE", raising=False)
    return tmp_path / "toy"


def run(x=0):
    """Import the toy package as a new process would: its answer, and whether it was cached."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]
    for memo in ("_source_stamp", "_read"):
        getattr(sys.modules["gwchrom._jit"], memo).cache_clear()
    twice = importlib.import_module("toy.caller").twice
    return twice(x), bool(twice.stats.cache_hits)


def test_the_cache_follows_what_a_kernel_imports_and_nothing_else(toy):
    assert run() == (2, False)
    (toy / "unrelated.py").write_text("changed = True\n")
    assert run() == (2, True)
    (toy / "constants.py").write_text("STEP = 5\n")
    assert run() == (10, False)
    (toy / "inner/callee.py").write_text(FILES["inner/callee.py"].replace("+", "-"))
    assert run() == (-10, False)
    assert len(list(toy.rglob("*.nbc"))) == 2  # the outdated ones are gone


def test_signatures_and_cpu_types_do_not_displace_each_other(toy, monkeypatch):
    assert [run(0), run(0.5)] == [(2, False), (2.5, False)]
    with monkeypatch.context() as patch:
        patch.setattr(codegen.JITCPUCodegen, "magic_tuple", lambda self: ("another", "cpu", ""))
        assert [run(), run()] == [(2, False), (2, True)]
    assert [run(0), run(0.5)] == [(2, True), (2.5, True)]


def test_a_writer_that_interleaves_with_another_does_no_harm(tmp_path, monkeypatch):
    first, second = (_Entries(tmp_path, "f", "stamp") for _ in range(2))
    replace = os.replace

    def interleave(*paths):
        monkeypatch.undo()
        assert second.load("avx2") is None
        second.save("avx2", "narrow")
        second.save("avx512", "wide")
        replace(*paths)

    monkeypatch.setattr(os, "replace", interleave)
    first.save("avx2", "narrow")
    assert (first.load("avx2"), first.load("avx512")) == ("narrow", "wide")


def test_a_truncated_entry_is_compiled_again(toy):
    run()
    for entry in toy.rglob("*.nbc"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert [run(), run()] == [(2, False), (2, True)]


@pytest.mark.parametrize("cause", ["switched off", "read-only"])
def test_kernels_compile_without_a_cache(toy, monkeypatch, cause):
    def refuse(self):  # permissions would not stop root
        raise PermissionError

    if cause == "read-only":
        monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    else:
        monkeypatch.setenv("GWCHROM_JIT_CACHE", "0")
    assert run() == (2, False)
    assert not list(toy.rglob("*.nbc"))


def test_kernels_see_non_finite_values_and_inlined_ones_are_marked(monkeypatch):
    monkeypatch.setenv("GWCHROM_JIT_CACHE", "0")
    finite = inlined(lambda x: np.isfinite(1.0 / x))
    assert [kernel(lambda x: finite(x))(x) for x in (0.0, np.nan)] == [False, False]
    assert finite(1.0)
    assert "alwaysinline" in finite.inspect_llvm(finite.signatures[0])
