"""Every flag of OpenNMT-py's commands is obeyed, is refused, or has nothing to do."""

import re
from importlib import import_module

import pytest

from onmt_ext.config.option import REQUIRED
from onmt_ext.errors import UsageError
from tests.parity.peer import call
from tests.support import ROOT

FLAGS = """
import argparse, importlib, re
def main(names):
    commands = {}
    for name in names:
        module = importlib.import_module("onmt.bin." + name)
        if not hasattr(module, "_get_parser"):
            commands[name] = re.findall(r'"(--?\\w+)"', open(module.__file__).read())
            continue
        commands[name] = [
            {key: getattr(a, key) for key in ("dest", "option_strings", "default", "nargs")}
            | {"choices": list(a.choices or [])}
            for a in module._get_parser()._actions
            if a.default != argparse.SUPPRESS and not type(a).__name__.startswith("Deprecate")
        ]
    return commands
"""
LARGE, SMALL = ["train", "build_vocab", "translate"], ["average_models", "release_model"]

# docs/opennmt.md gives the reasons.
OTHER_DEFAULTS = {
    "train": set(),
    "build_vocab": {"n_sample"},
    "translate": {"batch_size", "max_length", "max_length_ratio"},
}
ON_FOR_A_CORPUS = {"same_char", "same_word", "src_eq_tgt"}  # there too, whatever their flags say


@pytest.fixture(scope="module")
def theirs():
    return call(FLAGS, LARGE + SMALL)


def parser(name):
    return import_module(f"onmt_ext.cli.{name}").parser()


def another_value(action):
    if action["nargs"] == 0:
        return []
    return [str(next((c for c in action["choices"] if c != action["default"]), "7"))]


@pytest.mark.parametrize("name", LARGE)
def test_each_flag_is_ours_or_is_refused_or_ignored_and_documented(theirs, name):
    ours = parser(name)
    documented = set(re.findall(r"`-?(\w+)`", (ROOT / "docs/opennmt.md").read_text("utf-8")))
    assert len(theirs[name]) > 80
    for action in theirs[name]:
        dest = {"models": "model"}.get(action["dest"], action["dest"])
        assert set(action["option_strings"]) <= set(ours.spellings(dest)), dest
        if dest in ours.options or dest == "gpu_ranks":
            continue
        arguments = [action["option_strings"][0], *another_value(action)]
        if dest in ours.foreign.refused:
            assert dest in documented
            with pytest.raises(UsageError, match=f"{dest}.* is not supported"):
                ours.parse(arguments)
        else:
            assert dest in ours.foreign.ignored


@pytest.mark.parametrize("name", LARGE)
def test_its_defaults_are_ours(theirs, name):
    """Or one of its configurations would train or translate differently here."""
    ours, different = parser(name), set()
    for action in theirs[name]:
        dest, default = action["dest"], action["default"]
        adopted = ours.foreign.adopt({dest: default} if dest != "models" else {}, ours.options)
        if dest not in adopted or (option := ours.options[dest]).default is REQUIRED:
            continue
        if (option.checked(adopted[dest]) or None) != (option.default or None):
            different.add(dest)
    assert different == OTHER_DEFAULTS[name] | ON_FOR_A_CORPUS


@pytest.mark.parametrize("name", SMALL)
def test_the_small_commands_know_its_flags(theirs, name):
    ours = parser(name)
    known = {flag for key in (*ours.options, *ours.foreign.names) for flag in ours.spellings(key)}
    assert len(theirs[name]) > 5 and set(theirs[name]) <= known
