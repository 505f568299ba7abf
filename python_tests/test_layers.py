"""Dependencies run one way, as docs/architecture.md draws them."""

import ast
import graphlib
import tomllib

import pytest
from harness import ROOT

CRATES = ["cli", "engine", "plans", "store", "python", "link", "blend", "geometry", "model"]
ONLY_IN = {"tokio": {"cli"}, "pyo3": {"python"}, "gix": {"store"}, "ureq": {"engine"}, "engine": {"cli"}}


def test_each_crate_uses_only_those_below_it():
    for place, crate in enumerate(CRATES):
        used = set(tomllib.loads((ROOT / "rust" / crate / "Cargo.toml").read_text())["dependencies"])
        assert used.intersection(CRATES[:place]) == set(), crate
        assert [name for name in used if crate not in ONLY_IN.get(name, {crate})] == [], crate


def imports_of(file, package):
    """The modules of the package that a file imports, at its top or within a function."""
    folder = file.relative_to(package).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*folder[: len(folder) - node.level + 1], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                path = package.joinpath(*base, alias.name)
                yield (*base, alias.name) if path.is_dir() or path.with_suffix(".py").exists() else base


@pytest.mark.parametrize("depth", [1, None], ids=["folders", "modules"])
def test_the_add_on_imports_in_no_circle(depth):
    package, graph = ROOT / "blender_addon/blendgate", {}
    for file in package.rglob("*.py"):
        own = file.relative_to(package).with_suffix("").parts[:depth]
        graph.setdefault(own, set()).update({used[:depth] for used in imports_of(file, package)} - {own})
    assert ("operations",) in graph[("host",) if depth else ("host", "session")]
    graphlib.TopologicalSorter(graph).prepare()
