"""Dependencies run one way, as docs/architecture.md draws them."""

import ast
import graphlib
import tomllib

from harness import ROOT

CRATES = ["cli", "engine", "python", "link", "blend", "geometry", "model"]
ONLY_IN = {"tokio": {"cli"}, "pyo3": {"python"}, "gix": {"engine"}, "ureq": {"engine"}, "engine": {"cli"}}


def test_each_crate_uses_only_those_below_it():
    for place, crate in enumerate(CRATES):
        used = set(tomllib.loads((ROOT / "rust" / crate / "Cargo.toml").read_text())["dependencies"])
        assert used.intersection(CRATES[:place]) == set(), crate
        assert [name for name in used if crate not in ONLY_IN.get(name, {crate})] == [], crate


def test_the_parts_of_the_add_on_import_one_another_in_no_circle():
    package, graph = ROOT / "blender_addon/blendgate", {}
    for file in package.rglob("*.py"):
        own = file.relative_to(package).with_suffix("").parts
        imports = (node for node in ast.parse(file.read_text()).body if isinstance(node, ast.ImportFrom))
        for node in (node for node in imports if node.level == len(own)):
            names = [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
            graph.setdefault(own[0], set()).update(names)
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("compat") < order.index("ifc") < order.index("operations") < order.index("session")
