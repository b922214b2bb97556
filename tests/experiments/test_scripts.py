"""The experiments that we ship."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import experiment
from onmt_ext.experiments.plan import Plan
from onmt_ext.experiments.reduction import Reduction
from onmt_ext.experiments.runs import Run
from onmt_ext.experiments.scratch import Scratch
from onmt_ext.experiments.setting import Setting
from onmt_ext.text.corpus_folder import CorpusFolder
from tests.data_prep.test_prepare import write_aspec
from tests.experiments.toy import write_split
from tests.support import NEEDS_JA, ROOT

PLANS = ROOT / "recipes/experiments"


@pytest.mark.parametrize(("is_small", "width", "factor"), [(False, 512, 1), (True, 256, 0.5)])
def test_no_system_of_table_iii_drops_out_embeddings(toy, tmp_path, is_small, width, factor):
    corpus = CorpusFolder(Path("toy"), ("ja", "zh"))
    plan = Plan.load(PLANS / "radicals.yaml").resolved(PLANS, corpus.languages, controls=True)
    reduction, scratch = plan.small if is_small else Reduction(), tmp_path / "scratch"
    setting = Setting(corpus, Path("out"), Scratch(scratch, scratch), reduction, {}, -1)
    runs = [Run.of(system, 2, setting, {}) for system in plan.systems]
    configs = [run.job.config for run in runs]
    assert [config.step.embedding_dropout for config in configs] == [False] * 6
    assert [c.step.dropout for c in configs] == [(0.8 * factor,)] * 3 + [(0.3 * factor,)] * 3
    assert {config.model.dec_hid_size for config in configs} == {width}
    assert runs[-1].options["shuffle_radicals"] == 2
    assert Run.of(plan.systems[-1], 3, setting, {}).folder.parent == runs[-1].folder.parent


@pytest.mark.parametrize(
    ("name", "models", "sign"),
    [
        ("radicals", 6, "(40.61)"),
        ("phonetic-en-zh", 3, "(18.89)"),
        ("best", 2, "no pointer"),
        pytest.param("phonetic-ja-zh", 3, "(34.19)", marks=NEEDS_JA),
        pytest.param("alpha", 1, "α = 0.75", marks=NEEDS_JA),
    ],
)
def test_a_script_goes_from_raw_files_to_the_table(
    name, models, sign, tmp_path, monkeypatch, capfd, no_plots
):
    monkeypatch.chdir(tmp_path)
    if "en-zh" in name:
        for split in ("train", "dev", "nist03", "nist08"):
            write_split(split, [("The dog runs.", "狗在跑。")], ("en", "zh"), "raw")
    else:
        pairs = [("犬が走る。", "狗在跑。"), ("猫が寝る。", "猫在睡。")]
        write_aspec(Path("raw"), dict.fromkeys(("train", "dev", "devtest", "test"), pairs))
    # The script's command runs in this process, which has already loaded torch.
    (echo := tmp_path / "onmt_experiment").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    flags = ["raw", "-size", "small", "-seeds", "1", "-set", "train_steps=1"]
    command = [ROOT / f"recipes/{name}.sh", *flags]
    given = subprocess.check_output(command, env=os.environ | {"PATH": path}, encoding="utf-8")
    experiment.main(given.splitlines())

    table = capfd.readouterr().out
    assert sign in table and ("## nist08" in table) == ("en-zh" in name) and "\n- " not in table
    assert Path("runs/raw-small/alpha.png").exists() == (name == "alpha")
    options = [Checkpoint.load(p).options for p in Path("runs").glob("*/*/seed1/model_best.pt")]
    expected = {"radicals": ("muon", 512 // 2), "best": ("muon", 192)}.get(
        name, ("adam", 1024 // 8)
    )
    assert [(o["optim"], o["dec_hid_size"]) for o in options] == [expected] * models
