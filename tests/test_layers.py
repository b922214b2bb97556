"""The rules of docs/architecture.md."""

import ast
import re

from tests.support import ROOT

# Each may import those before it.
LAYERS = [
    *("errors", "config", "log", "processes", "text", "evaluation", "kernels", "transforms"),
    *("vocab", "preprocessing", "models", "checkpoint", "search", "training", "experiments"),
    *("api", "report", "server", "cli"),
]
MODULES = {
    path: path.relative_to(ROOT / "onmt_ext").parts[0].removesuffix(".py")
    for path in (ROOT / "onmt_ext").rglob("*.py")
    if path.parent.name != "onmt_ext" or not path.name.startswith("__")
}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                yield from re.findall(r"^onmt_ext\.([a-z]+)", name)


def test_imports_point_one_way():
    edges = {(layer, other) for path, layer in MODULES.items() for other in imported_layers(path)}
    assert ("models", "kernels") in edges
    assert [edge for edge in edges if LAYERS.index(edge[0]) < LAYERS.index(edge[1])] == []


def test_only_the_kernels_know_devices_and_versions():
    signs = re.compile(rb"is_cpu|is_cuda|device\.type|torch\.(cuda|backends|ops|__version__)")
    assert {layer for path, layer in MODULES.items() if signs.search(path.read_bytes())} == {
        "kernels"
    }
