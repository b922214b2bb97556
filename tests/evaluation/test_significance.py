"""Tests of significance and intervals, against brute force, peers and their own promises."""

import itertools
import json
import random

import mpmath
import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

from onmt_ext.cli import evaluate as evaluate_command
from onmt_ext.evaluation import formulas, significance
from onmt_ext.evaluation.languages import Language
from onmt_ext.evaluation.metrics import Scorer, evaluate
from onmt_ext.evaluation.significance import Counts, Estimate
from onmt_ext.evaluation.student import t_critical, t_tails
from onmt_ext.processes import pool
from tests.support import write_lines

HAN = "的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动"
PEERS = {
    "zh_bleu": BLEU(tokenize="zh"),
    "chrf": CHRF(),
    "ter": TER(normalized=True, asian_support=True),
}


def sentences(rng, count, longest=14):
    return ["".join(rng.choices(HAN, k=rng.randint(1, longest))) for _ in range(count)]


def noisy(rng, references, errors):
    """A system that gets this share of characters wrong, or leaves them out."""
    return [
        "".join(rng.choice([*HAN[:5], ""]) if rng.random() < errors else c for c in line)
        for line in references
    ]


def counted(name, outputs, references):
    """Each output as a system with one seed."""
    return Scorer(name, Language.SIMPLIFIED).count([[o] for o in outputs], [references], cores=1)


@pytest.mark.parametrize("name", PEERS)
def test_resampling_scores_as_sacrebleu_does(name):
    rng = random.Random(1)
    for _ in range(150):  # so small that orders of n-grams are often missing
        references = [rng.choice([line, line, ""]) for line in sentences(rng, rng.randint(1, 3), 7)]
        output = noisy(rng, [line or "的的" for line in references], rng.choice([0, 0.3, 1]))
        (counts,) = counted(name, [output], references)
        expected = PEERS[name].corpus_score(output, [references]).score
        assert counts.by_seed == [pytest.approx(expected, abs=1e-12)]
        assert counts.formula(counts.by_line.sum(axis=0)) == pytest.approx([expected], abs=1e-9)


@pytest.mark.parametrize("name", PEERS)
def test_p_is_the_share_of_all_swaps_that_differ_as_much(name):
    rng = random.Random(2)
    references = sentences(rng, 7)
    one, other = noisy(rng, references, 0.15), noisy(rng, references, 0.3)

    def gap(swaps):
        pairs = [(b, a) if swap else (a, b) for a, b, swap in zip(one, other, swaps, strict=True)]
        a, b = (PEERS[name].corpus_score(s, [references]).score for s in zip(*pairs, strict=True))
        return abs(a - b)

    gaps = np.array([gap(swaps) for swaps in itertools.product((0, 1), repeat=7)])
    exact = np.mean(gaps >= gaps[0] - 1e-9)
    forward = evaluate(one, [references], [name], other)[name].p_value
    assert forward == pytest.approx(exact, abs=0.015)
    assert forward == evaluate(other, [references], [name], one)[name].p_value


def test_p_and_the_interval_are_near_sacrebleus():
    rng = random.Random(3)
    references = sentences(rng, 300)
    ours, theirs = noisy(rng, references, 0.2), noisy(rng, references, 0.21)
    systems, metrics = [("theirs", theirs), ("ours", ours)], {"": BLEU(tokenize="zh")}
    _, peer = PairedTest(systems, metrics, [references], "ar", n_ar_confidence=1000)()
    score = evaluate(ours, [references], ["zh_bleu"], theirs)["zh_bleu"]
    assert (score.baseline, score.score) == tuple(result.score for result in peer["BLEU"])
    assert score.p_value == pytest.approx(peer["BLEU"][1].p_value, abs=0.02)
    assert np.ptp(score.interval) / 2 == pytest.approx(peer["BLEU"][1].ci, rel=0.1)


def test_equal_systems_differ_one_time_in_twenty(monkeypatch):
    """Of 300 trials, 15 should. By the binomial, 7 to 24 do in 98% of such experiments."""
    monkeypatch.setattr(significance, "SHUFFLES", 999)
    rng = random.Random(4)
    references = sentences(rng, 60)
    outputs = [noisy(rng, references, 0.25) for _ in range(600)]
    counts = counted("zh_bleu", outputs, references)
    changes = [Estimate.of_difference(*counts[n : n + 2], stream=n) for n in range(0, 600, 2)]
    p_values = np.array([change.p_lines for change in changes])
    assert 7 <= np.sum(p_values < 0.05) <= 24
    assert 125 <= np.sum(p_values > 0.5) <= 175
    assert 7 <= sum(not c.interval[0] <= 0 <= c.interval[1] for c in changes) <= 27


def error_counts(rng, rates, lines=100):
    """For TER: lines of ten words, and a model for each rate of errors."""
    edits = rng.binomial(10, rates, size=(lines, len(rates))).astype(float)
    by_line = np.stack([edits, np.full_like(edits, 10)], axis=-1)
    return Counts((10 * edits.mean(axis=0)).tolist(), by_line, formulas.ter)


def test_lucky_seeds_are_not_taken_for_a_better_system(monkeypatch):
    """Both systems average 30 errors in 100 words, and their seeds stray by 5."""
    monkeypatch.setattr(significance, "SHUFFLES", 199)
    monkeypatch.setattr(significance, "RESAMPLES", 200)
    rng, changes, covered = np.random.default_rng(5), [], 0
    for trial in range(300):
        ours, theirs = (error_counts(rng, rng.normal(0.3, 0.05, size=3)) for _ in range(2))
        changes.append(Estimate.of_difference(ours, theirs, trial))
        low, high = Estimate.of_score(ours, trial).interval
        covered += low <= 30 <= high
    assert sum(change.p_lines < 0.05 for change in changes) > 100  # the models do differ
    assert 7 <= sum(change.p_seeds < 0.05 for change in changes) <= 24
    assert covered >= 276


def test_a_better_system_is_found():
    rng = np.random.default_rng(6)
    ours, theirs = (error_counts(rng, rng.normal(r, 0.005, size=3), 500) for r in (0.3, 0.35))
    change = Estimate.of_difference(ours, theirs)
    assert change.p_lines == 1 / 10_001 and change.p_seeds < 0.05
    assert change.interval[0] < -5 < change.interval[1] < 0


def test_seeds_by_hand():
    """1, 2 and 6 have the mean 3 and the variance 7, so t is 3 / √(7/3), with two degrees."""
    change = Estimate(np.array([1.0, 2, 6]), np.full(9, 3.0), np.zeros(9))
    t = 3 / (7 / 3) ** 0.5
    assert change.p_seeds == pytest.approx(1 - t / (2 + t * t) ** 0.5)
    margin = 4.302653 * (7 / 3) ** 0.5
    assert change.interval == pytest.approx((3 - margin, 3 + margin))
    assert Estimate(np.zeros(3), np.zeros(9), np.zeros(9)).p_seeds == 1
    assert Estimate(np.ones(1), np.ones(9), np.zeros(9)).p_seeds is None


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 30])
def test_students_t_is_the_incomplete_beta_function(freedom):
    for t in (0, -0.4, 2.5, 40, t_critical(0.05, freedom)):
        exact = mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True)
        assert t_tails(t, freedom) == pytest.approx(float(exact), abs=1e-12)
    assert float(exact) == pytest.approx(0.05)


def test_two_cores_give_the_figures_of_one(monkeypatch):
    rng = random.Random(7)
    references = sentences(rng, 300)
    arguments = (noisy(rng, references, 0.2), [references], ["chrf"], noisy(rng, references, 0.2))
    monkeypatch.setattr(significance, "_CELLS_AT_ONCE", 300_000)
    alone, real, uses = evaluate(*arguments), pool._in_workers, []
    monkeypatch.setattr(pool, "_repays", lambda *_: True)
    monkeypatch.setattr(pool, "_in_workers", lambda *given: uses.append(1) or real(*given))
    assert evaluate(*arguments, cores=2) == alone
    assert len(uses) >= 2  # to count, and to shuffle


def test_identical_outputs_are_never_significant(tmp_path, capsys):
    rng = random.Random(8)
    reference = write_lines(tmp_path / "r", lines := sentences(rng, 30))
    output = write_lines(tmp_path / "a", noisy(rng, lines, 0.2))
    evaluate_command.main(["-hyp", output, "-baseline", output, "-ref", reference, "-json"])
    for score in json.loads(capsys.readouterr().out).values():
        assert (score["p_value"], score["difference_interval"]) == (1, [0, 0])
        assert score["interval"][0] < score["score"] < score["interval"][1]
        assert "|bs:1000|ar:10000|" in score["signature"]
    evaluate_command.main(["-hyp", reference, "-baseline", reference, "-ref", reference])
    row = "chrf      100.00 [100.00, 100.00]   +0.00 [ +0.00,  +0.00]  p = 1.0000  nrefs:1"
    assert row in capsys.readouterr().out
