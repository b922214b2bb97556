"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys

from tests.support import ROOT

# Each may import those before it.
LAYERS = [
    *("errors", "log", "plugins", "processes", "text", "config", "compat", "data", "kernels"),
    *("models", "checkpoint", "search", "inference", "evaluation", "training", "experiments"),
    *("report", "server", "cli"),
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


def sources():
    paths = [*(ROOT / "onmt_ext").rglob("*.py"), *(ROOT / "data_prep").rglob("*.py")]
    return {str(path.relative_to(ROOT)): path.read_text(encoding="utf-8") for path in paths}


def matches(pattern):
    return [
        (path, found) for path, text in sources().items() for found in re.findall(pattern, text)
    ]


def test_nothing_imports_opennmt_or_its_tokenizer():
    assert matches(r"(?m)^\s*(?:from|import) +(?:onmt|pyonmttok)\b") == []


def test_no_call_is_only_on_posix():
    modules = r"(?m)^\s*(?:from|import) +(?:fcntl|resource|pwd|grp|termios|pty|tty)\b"
    calls = r"os\.(?:fork|sched_\w+|get[eup]*[ug]id|kill\w*|setsid|nice|wait\w*|sysconf|uname)\b"
    signals = r"signal\.(?:SIG(?!INT|TERM|_)\w+|alarm|pause|pthread\w+|setitimer)"
    assert matches(f"{modules}|{calls}|{signals}|[\"']fork|/dev/|/proc/|/tmp") == []


def test_the_layers_below_the_kernels_and_every_commands_help_need_no_torch():
    code = (
        "import pkgutil, sys, onmt_ext\n"
        "from importlib import import_module as load\n"
        "for layer in ('text', 'config', 'compat', 'data', 'checkpoint'):\n"
        "    package = load('onmt_ext.' + layer)\n"
        "    for found in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        load(found.name)\n"
        "for module in load('onmt_ext.cli').COMMANDS.values():\n"
        "    load(module).parser()\n"
        "print('onmt_ext.data.loader' in sys.modules, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
