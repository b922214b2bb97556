"""What a new user meets: help, the version, the recipes, and the tutorial as it is written."""

import os
import re
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import torch

import onmt_ext
from onmt_ext.cli import COMMANDS, recipes
from tests.support import ROOT, toy_pairs, write_lines


def printed(name, flag, capsys):
    with pytest.raises(SystemExit) as stop:
        import_module(COMMANDS[name]).main([flag])
    assert stop.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", COMMANDS)
def test_help_opens_with_an_example_and_the_version_names_the_stack(name, capsys):
    lines = printed(name, "-h", capsys).splitlines()
    assert lines[2].startswith(f"onmt_{name} ") and len(lines) < 100
    version = tomllib.loads((ROOT / "pyproject.toml").read_bytes().decode())["project"]["version"]
    expected = f"onmt-ext {version} (torch {torch.__version__.split('+')[0]}"
    assert printed(name, "--version", capsys).startswith(expected)
    assert onmt_ext.__version__ == version


def test_the_rarer_flags_are_one_step_further(capsys):
    short, whole = (printed("train", flag, capsys) for flag in ("-h", "-help_all"))
    assert "-phonetic_decoder" in short and "-adam_beta1" not in short and "-adam_beta1" in whole


def test_recipes_are_copied_out_and_never_over_an_edit(tmp_path):
    for _ in range(2):
        recipes.main([str(tmp_path)])
    name = "experiments/best.yaml"
    assert (tmp_path / name).read_bytes() == (ROOT / "recipes" / name).read_bytes()
    assert os.access(tmp_path / "best.sh", os.X_OK) and not (tmp_path / "__init__.py").exists()
    (tmp_path / name).write_text("mine")
    with pytest.raises(SystemExit, match="exists and differs"):
        recipes.main([str(tmp_path)])
    assert (tmp_path / name).read_text() == "mine"


def test_the_tutorial(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    pairs = {(f"{s}です。", f"是{t}。") for s, t in toy_pairs(1500)}
    write_lines(tmp_path / "pairs.tsv", map("\t".join, sorted(pairs)))
    (tmp_path / "use.py").write_bytes(re.search(r"```python\n(.*?)```", page, re.S)[1].encode())
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)) + "python use.py"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"zh_bleu +([\d.]+)", result.stdout)[1]) > 60
    assert "<ruby>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Warning" not in result.stderr and "\r" not in result.stderr
