"""Users' features, transforms and scorers, by a call and by an entry point."""

import tomllib
from dataclasses import dataclass

import pytest
import torch

import onmt_ext
from onmt_ext import Transform, Translator, UsageError, option, plugins
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.data import loader
from onmt_ext.processes import pool
from onmt_ext.search import Prediction
from tests.support import CHARACTERS, ROOT, run_module, train, translate, write_config

STROKES = ROOT / "recipes/strokes"


@pytest.fixture(autouse=True)
def no_plugins():
    yield
    for names in plugins.registered.values():
        names.clear()


def test_a_feature_alone_carries_a_task_and_its_checkpoint_asks_for_it(tmp_path):
    onmt_ext.register_feature("case")(lambda token: "upper case" if token.isupper() else "")
    pairs = [(a + b, "大小"[a.islower()] + "大小"[b.islower()]) for a in "ABab" for b in "CDcd"]
    options = CHARACTERS | {"transforms": ["segment", "radicals", "case"], "src_vocab_size": 4}
    model = train(tmp_path, pairs * 4, **options, train_steps=80)
    assert translate(model, ["Ωω", "жЖ"]) == ["大小", "小大"]
    assert "upper▁case" in Checkpoint.load(model).vocabs.features[1]
    plugins.registered[plugins.FEATURES].clear()
    with pytest.raises(UsageError, match="needs the plug-in case"):
        Translator.load(model)


def test_a_transform_brings_its_options_to_yaml_flags_workers_and_the_checkpoint(
    tmp_path, monkeypatch, four_cores
):
    @onmt_ext.register_transform("swap")
    @dataclass(frozen=True, kw_only=True)
    class Swap(Transform):
        swap_pair: str = option("ab", "A character, and what it becomes.")

        def apply(self, example, context):
            example.src = [token.replace(*self.swap_pair) for token in example.src]
            return example

    monkeypatch.setattr(pool, "_repays", lambda *_: True)
    monkeypatch.setattr(loader, "_CHUNK", 4)
    options = CHARACTERS | {"transforms": ["segment", "swap"], "swap_pair": "狼犬"}
    model = train(tmp_path, [("狼", "狗"), ("猫", "猫")] * 16, **options, train_steps=30)
    assert "狼" not in Checkpoint.load(model).vocabs.source
    assert translate(model, ["狼", "猫"]) == ["狗", "猫"]
    assert translate(model, ["猫"], "-swap_pair", "猫犬") == ["狗"]


def test_a_scorer_is_named_with_its_weight(radical_model, tmp_path):
    @onmt_ext.register_scorer("no_dogs")
    class NoDogs:
        def __init__(self, vocabs):
            self.scores = -torch.eye(len(vocabs.target))[vocabs.target["狗"]]

        def start(self, source):
            return None

        def step(self, tokens, state):
            return Prediction(self.scores.expand(*tokens.shape, -1)), state

        def reorder(self, state, selection):
            return state

    (config := tmp_path / "translate.yaml").write_text("scorers: {no_dogs: 100}")
    assert translate(radical_model, ["犬"], "-scorers", "no_dogs=0") == ["狗"]
    assert "狗" not in translate(radical_model, ["犬"], "-config", config)[0]
    ((plain,), (scored,)) = (
        Translator.load(radical_model, scorers=scorers).score([("犬犬", "狗狗")])
        for scorers in ({}, {"no_dogs": 3})
    )
    assert scored.score == pytest.approx(plain.score - 2 * 3, abs=1e-4)
    with pytest.raises(UsageError, match="unknown scorer no_dog; the plug-ins are no_dogs"):
        Translator.load(radical_model, scorers={"no_dog": 1})


def test_a_plugin_cannot_take_one_of_our_names(tmp_path):
    onmt_ext.register_feature("radicals")(len)
    with pytest.raises(SystemExit, match="cannot be named radicals"):
        train(tmp_path)


def test_the_strokes_example_is_found_through_its_entry_point(tmp_path):
    """The folder is laid out as pip would install it."""
    project = tomllib.loads((STROKES / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (info := tmp_path / "site/onmt_strokes-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: onmt-strokes\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nstrokes = {points['strokes']}\n")
    (info.parent / "onmt_strokes.py").write_bytes((STROKES / "onmt_strokes.py").read_bytes())
    installed = {"PYTHONPATH": str(info.parent), "OMP_NUM_THREADS": "1"}

    options = CHARACTERS | {"transforms": ["segment", "strokes"], "src_vocab_size": 4}
    pairs = [("人", "二"), ("山", "三"), ("木", "四")] * 11  # by their numbers of strokes
    config = write_config(tmp_path, pairs, **options, train_steps=40)
    assert run_module("train", "-config", config, **installed).returncode == 0
    flags = ["-model", tmp_path / "model_step_40.pt", "-src", "-", "-output", "-"]
    result = run_module("translate", *flags, stdin="火\n力\n川\n".encode(), **installed)
    assert result.stdout.decode() == "四\n二\n三\n"
    assert b"needs the plug-in strokes" in run_module("translate", *flags).stderr
    files = (STROKES / "onmt_strokes.py", STROKES / "pyproject.toml")
    assert sum(len(path.read_bytes().splitlines()) for path in files) < 20
