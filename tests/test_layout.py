"""Imports run one way, so that each part can be read and tested without those built on it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "gwchrom"
# A part imports only from earlier rows.
ROWS = [
    {"errors", "_jit", "executor", "progress"},
    {"config", "_simd"},
    {"contacts"},
    {"simulation"},
    {"hierarchy"},
    {"model"},
    {"samplers"},
    {"store"},
    {"diagnostics"},
    {"scheduling"},
    {"presets"},
    {"analysis"},
    {"reporting", "exporting", "validation"},
    {"cluster"},
    {"api"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
RANK = {part: rank for rank, row in enumerate(ROWS) for part in row}
EXCEPTIONS = {("analysis", "cluster")}  # it starts its own workers
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def part_of(module):
    return module.parts[0].removesuffix(".py")


def imports(module):
    """Dotted names as lists, with those imported inside functions but not for annotations only."""
    nodes = [ast.parse((PACKAGE / module).read_text(encoding="utf-8"))]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ["gwchrom", *module.parts][: -node.level] if node.level else []
            origin = node.module.split(".") if node.module else []
            yield from ([*base, *origin, alias.name] for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            nodes += node.orelse
        else:
            nodes += ast.iter_child_nodes(node)


def test_every_part_has_a_row():
    assert set(map(part_of, MODULES)) <= set(RANK)


@pytest.mark.parametrize("part", sorted(set(map(part_of, MODULES))))
def test_imports_come_from_earlier_rows(part):
    backward = []
    for module in (module for module in MODULES if part_of(module) == part):
        for name in (name for name in imports(module) if name[0] == "gwchrom"):
            used = name[1] if name[1:] and name[1] in RANK else "__init__"
            if used != part and RANK[used] >= RANK[part] and (part, used) not in EXCEPTIONS:
                backward.append(f"{module} imports {'.'.join(name)}")
    assert not backward


def test_only_cluster_imports_dask():
    dask = {"dask", "distributed", "dask_jobqueue"}
    users = {part_of(module) for module in MODULES for name in imports(module) if name[0] in dask}
    assert users == {"cluster"}
