"""What the table says, and how it is written."""

import statistics
from pathlib import Path

import pytest
from sacrebleu.metrics import CHRF

from onmt_ext.experiments import experiment, plots
from onmt_ext.experiments.plan import Plan, System
from onmt_ext.experiments.results import Measure, Result
from onmt_ext.experiments.table import markdown
from tests.experiments.toy import folder_of, table, write_split
from tests.support import lines_of, toy_pairs, write_lines


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (((1, 5), 0.0001, 0.02), "**+3.00** ± 0.50 [+1.00, +5.00] | < 0.001 | 0.020 |"),
        (((1, 5), 0.2, 0.02), "+3.00 ± 0.50 [+1.00, +5.00] | 0.200 | 0.020 |"),
        (((1, 5), 0.01, 0.2), "+3.00 ± 0.50 [+1.00, +5.00] | 0.010 | 0.200 |"),
        (((-1, 7), 0.04, 0.04), "+3.00 ± 0.50 [-1.00, +7.00] | 0.040 | 0.040 |"),
        (((1, 5), 0.01, None), "+3.00 ± 0.50 [+1.00, +5.00] | 0.010 |  |"),
    ],
)
def test_a_difference_is_bold_only_beyond_both_kinds_of_chance(change, ending):
    result = Result(
        *("*c* <b>", "a|b", {}, [1500, 1500], [900, 1200], [1.0, 2.0], [], Measure([], 5, 0.25)),
        scores={"test": {"chrf": Measure([], 13, 1, (11, 15))}},
        differences={"test": {"chrf": Measure([], 3, 0.5, *change)}},
        paper={"test": {"chrf": 40.61}},
    )
    *_, row = markdown(Plan("t", ["ja"], [System("a|b", "")], ["chrf"]), [result], "")
    assert row == (
        r"| \*c\* \<b\> | 1,500 | 900 to 1,200 | 1.5 | 5.00 ± 0.25 | "
        rf"13.00 ± 1.00 [11.00, 15.00] (40.61) | a\|b | {ending}"
    )


@pytest.mark.filterwarnings("error")
def test_the_table_has_the_scores_of_each_seeds_translations(toy, monkeypatch):
    monkeypatch.setattr(experiment, "plot_learning", plots.plot_learning)
    write_lines(Path("toy/test.zh.1"), [line[::-1] for line in lines_of("toy/test.zh")])
    write_split("news", toy_pairs(10, 6))
    toy.plan["splits"] = ["test", "news"]
    toy.add("_$汉字^$", search={"min_length": 5})
    plain, longer = toy.run("-seeds", "1", "2")

    def scores(split, search):
        references = [lines_of(path) for path in sorted(Path("toy").glob(f"{split}.zh*"))]
        outputs = [lines_of(folder_of(plain, seed) / f"{split}+{search}.zh") for seed in (1, 2)]
        return [CHRF().corpus_score(output, references).score for output in outputs]

    test, news = scores("test", "beam_size=1"), scores("news", "beam_size=1")
    assert plain["scores"]["test"]["chrf"]["by_seed"] == test != test[::-1]
    assert f"{statistics.mean(test):.2f} ± {statistics.stdev(test):.2f} [" in table()
    assert plain["scores"]["mean"]["chrf"]["mean"] == pytest.approx(statistics.mean(test + news))
    others = scores("test", "min_length=5") + scores("news", "min_length=5")
    change = longer["differences"]["mean"]["chrf"]
    assert change["mean"] == pytest.approx(statistics.mean(others) - statistics.mean(test + news))
    assert 0 < change["p_lines"] <= 1 and 0 < change["p_seeds"] <= 1
    assert [step for step, _ in plain["curves"][0]] == [2, 4]  # 48 pairs in batches of 24
    assert plain["model"] == longer["model"] and min(plain["minutes"]) > 0
    assert Path("out/plan-learning.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_has_a_plot_until_it_is_no_longer_one(toy):
    toy.recipe |= {"phonetic_decoder": True, "train_steps": 2}
    toy.systems.clear()
    for alpha in (0, 0.5, 1):
        toy.add(alpha, search={"phonetic_alpha": alpha}, control=alpha == 0)
    assert [system["against"] for system in toy.run()] == [None, "0", "0"]
    assert Path("out/plan.png").exists()
    assert [system["against"] for system in toy.run("-no_controls")] == [None, None]
    assert not Path("out/plan.png").exists()
