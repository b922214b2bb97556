"""Significance, and experiments from a corpus to a table."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.significance import PairedTest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import evaluate as evaluate_command
from onmt_ext.cli import experiment
from onmt_ext.evaluation.metrics import evaluate
from onmt_ext.experiments import runs
from onmt_ext.experiments.plan import Plan, Reduction, System
from onmt_ext.experiments.results import Measure, Result
from onmt_ext.experiments.table import markdown
from onmt_ext.training.job import Job
from tests.data_prep.test_prepare import write_aspec
from tests.support import CHARACTERS, ROOT, SMALL_RUN, lines_of, toy_pairs, write_lines

REFERENCES = [f"今天我们在第{n}号房间开会。" for n in range(60)]


def spoilt(every):
    return [line[:5] if n % every == 0 else line for n, line in enumerate(REFERENCES)]


@pytest.mark.parametrize(("baseline", "significant"), [(spoilt(2), True), (spoilt(60), False)])
def test_p_values_are_sacrebleus(baseline, significant):
    scores = evaluate(REFERENCES, [REFERENCES], baseline=baseline)
    assert {score.p_value < 0.05 for score in scores.values()} == {significant}
    systems = [("a", baseline), ("b", REFERENCES)]
    _, theirs = PairedTest(systems, {"": BLEU(tokenize="zh")}, [REFERENCES], "bs")()
    assert scores["zh_bleu"].p_value == theirs["BLEU"][1].p_value
    for name, alone in evaluate(baseline, [REFERENCES]).items():
        assert scores[name].baseline == alone.score


@pytest.mark.parametrize(("dropout", "halved"), [(0.5, 0.25), ([0.5, 0.2], [0.25, 0.1])])
def test_a_reduction_scales_a_rate_of_dropout_or_a_schedule(dropout, halved):
    reduced = Reduction(dropout=0.5).applied_to({"dropout": dropout}, {})
    assert yaml.safe_load(yaml.safe_dump(reduced)) == {"dropout": halved}


def test_identical_outputs_are_never_significant(tmp_path, capsys):
    output, reference = (
        write_lines(tmp_path / "a", spoilt(3)),
        write_lines(tmp_path / "r", REFERENCES),
    )
    evaluate_command.main(["-hyp", output, "-baseline", output, "-ref", reference, "-json"])
    assert [score["p_value"] for score in json.loads(capsys.readouterr().out).values()] == [1] * 4


@pytest.mark.parametrize(
    ("scores", "p_values", "ending"),
    [
        ([12, 14], [0.01, 0.02], r"13.00 ± 1.41 (40.61) | a\|b | **+3.00** | 0.010, 0.020 |"),
        ([12, 14], [0.01, 0.2], "| +3.00 | 0.010, 0.200 |"),
        ([8, 18], [0.01, 0.02], "| +3.00 | 0.010, 0.020 |"),
    ],
)
def test_a_difference_is_bold_only_if_every_seed_shows_it(scores, p_values, ending):
    def result(name, against, measure):
        paper = {"test": {"chrf": 40.61}}
        return Result(name, against, {}, Measure.of([5]), {"test": {"chrf": measure}}, [], paper)

    plan = Plan("t", ["ja"], [System("a|b", "")], ["chrf"])
    rows = [
        result("a|b", None, Measure.of([10, 10])),
        result("c", "a|b", Measure.of(scores, p_values)),
    ]
    assert [*markdown(plan, rows, "")][-1].endswith(ending)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A corpus with two references, and an experiment of two models."""
    monkeypatch.chdir(tmp_path)
    Path("toy").mkdir()
    for seed, (name, count) in enumerate({"train": 320, "dev": 20, "test": 40}.items()):
        sources, targets = zip(*toy_pairs(count, seed), strict=True)
        write_lines(Path(f"toy/{name}.ja"), sources)
        write_lines(Path(f"toy/{name}.zh"), targets)
    write_lines(Path("toy/test.zh.1"), [target[::-1] for target in targets])
    recipe = SMALL_RUN | CHARACTERS | {"train_steps": 40, "valid_epochs": 1}
    Path("recipe.yaml").write_text(yaml.safe_dump(recipe | {"save_checkpoint_steps": 15}))
    phonetic = {"recipe": "recipe.yaml", "options": {"phonetic_decoder": True}, "against": "plain"}
    systems = [
        {"name": "plain", "recipe": "recipe.yaml"},
        {"name": "both", **phonetic},
        {"name": "loss", "search": {"phonetic_alpha": 0}, "control": True, **phonetic},
    ]
    plan = {"title": "Toy", "sources": ["en", "ja"], "metrics": ["zh_bleu"], "systems": systems}
    Path("plan.yaml").write_text(yaml.safe_dump(plan))
    return ["-config", "plan.yaml", "toy", "-seeds", "1", "2"]


def test_the_table_has_the_scores_of_each_seeds_translations(toy):
    experiment.main(toy)
    folder = Path("runs/toy-full")
    plain, both, loss = json.loads((folder / "plan.json").read_text())["systems"]
    references = [lines_of("toy/test.zh"), lines_of("toy/test.zh.1")]
    outputs = [lines_of(folder / f"recipe/seed{seed}/test.zh") for seed in (1, 2)]
    scores = [BLEU(tokenize="zh").corpus_score(output, references).score for output in outputs]
    assert plain["scores"]["test"]["zh_bleu"]["by_seed"] == scores != scores[::-1]
    cell = f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}"
    assert cell in (folder / "plan.md").read_text(encoding="utf-8")
    assert len(both["scores"]["test"]["zh_bleu"]["p_values"]) == 2
    assert [step for step, _ in plain["curves"][0]] == [10, 20, 30, 40]
    assert both["curves"] == loss["curves"]
    assert len([*folder.glob("*/seed*")]) == 4
    assert (folder / "plan-learning.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_experiment_resumes_to_the_same_table(toy, monkeypatch):
    experiment.main([*toy, "-output", "whole"])
    real, calls = runs.train_as_command, []

    def stop_in_the_second(job):
        calls.append(job)
        real(Job.of({**job.options, "train_steps": 20}) if len(calls) == 2 else job)
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(runs, "train_as_command", stop_in_the_second)
    with pytest.raises(SystemExit):
        experiment.main([*toy, "-output", "cut"])
    for _ in range(2):
        experiment.main([*toy, "-output", "cut"])
    assert [bool(job.config.run.train_from) for job in calls] == [False, False, True, False, False]
    assert Path("cut/plan.json").read_bytes() == Path("whole/plan.json").read_bytes()


def test_results_of_other_settings_or_text_are_never_mixed_in(toy):
    experiment.main(toy[:-1])
    with pytest.raises(SystemExit, match="trained with batch_size: 32, not 8"):
        experiment.main([*toy, "-set", "batch_size=8"])
    shutil.copy("toy/test.zh", "toy/test.zh.1")
    with pytest.raises(SystemExit, match="another test set"):
        experiment.main(toy)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("-src_lang ko", r"no train\.ko"), ("-set dropuot=0", "dropout"), ("-seeds 1 1", "differ")],
)
def test_a_mistake_is_named(toy, flags, message):
    with pytest.raises(SystemExit, match=message):
        experiment.main([*toy, *flags.split()])


@pytest.mark.parametrize("script", sorted(ROOT.glob("recipes/*.sh")), ids=lambda path: path.stem)
def test_a_script_goes_from_raw_files_to_the_table(script, tmp_path):
    pairs = [("犬が走る。", "狗在跑。"), ("猫が寝る。", "猫在睡。")]
    if script.stem in ("alpha", "phonetic-ja-zh"):
        pytest.importorskip("fugashi")
    if is_english := "en-zh" in script.stem:
        (tmp_path / "raw").mkdir()
        for name in ("train", "dev", "nist03", "nist08"):
            write_lines(tmp_path / f"raw/{name}.en", ["The dog runs."])
            write_lines(tmp_path / f"raw/{name}.zh", ["狗在跑。"])
    else:
        write_aspec(tmp_path / "raw", dict.fromkeys(("train", "dev", "devtest", "test"), pairs))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    flags = ["raw", "-size", "small", "-seeds", "1", "-set", "train_steps=2", "valid_epochs=1"]
    table = subprocess.check_output(
        [script, *flags], cwd=tmp_path, env=os.environ | {"PATH": path}, encoding="utf-8"
    )
    papers = {"radicals": "(40.61)", "phonetic-ja-zh": "(34.19)", "phonetic-en-zh": "(18.89)"}
    assert papers.get(script.stem, "## ") in table
    assert ("## nist08" in table) == is_english
    assert (tmp_path / "runs/raw-small/alpha.png").exists() == (script.stem == "alpha")
    for model in tmp_path.glob("runs/raw-small/*/seed1/model_best.pt"):
        options = Checkpoint.load(model).options
        assert script.stem != "radicals" or options["dropout"] in ([0.4], [0.15])
        expected = {"radicals": ("muon", 512 // 2), "best": ("muon", 192)}
        assert (options["optim"], options["dec_hid_size"]) == expected.get(
            script.stem, ("adam", 1024 // 8)
        )
