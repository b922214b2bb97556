"""Scores over seeds, and each system's difference from the one that it is tested against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Self

from onmt_ext.config.option import Options
from onmt_ext.evaluation.metrics import evaluate
from onmt_ext.experiments.plan import Figures, Plan, System
from onmt_ext.experiments.runs import Run

MEAN = "mean"  # stands for a split, if there are several

Runs = Mapping[str, Sequence[Run]]  # by system, then by seed


@dataclass(frozen=True)
class Measure:
    by_seed: Sequence[float]
    mean: float
    spread: float | None  # the sample's standard deviation
    p_values: Sequence[float] = ()  # each seed against the same seed of the other system
    signature: str = ""

    @classmethod
    def of(
        cls, values: Sequence[float], p_values: Sequence[float] = (), signature: str = ""
    ) -> Self:
        spread = stdev(values) if len(values) > 1 else None
        return cls(values, mean(values), spread, p_values, signature)


@dataclass(frozen=True)
class Result:
    system: str
    against: str | None
    search: Options
    dev_perplexity: Measure
    scores: Mapping[str, Mapping[str, Measure]]  # by split, then by metric
    curves: Sequence[Sequence[tuple[int, float]]]  # by seed: each validation's step and perplexity
    paper: Figures


def collect(plan: Plan, runs: Runs, splits: Sequence[str]) -> list[Result]:
    results = []
    for system in plan.systems:
        scores = {split: _score(plan, system, runs, split) for split in splits}
        if len(splits) > 1:
            scores[MEAN] = {
                name: Measure.of(
                    [*map(mean, zip(*(s[name].by_seed for s in scores.values()), strict=True))]
                )
                for name in plan.metrics
            }
        own = runs[system.name]
        perplexities = [(run.best().progress or {})["scores"]["ppl"] for run in own]
        curves = [[(step, s["ppl"]) for step, s in run.progress().history] for run in own]
        paper = system.paper.get(plan.sources[0], {})
        results.append(
            Result(
                system.name,
                system.against,
                system.search,
                Measure.of(perplexities),
                scores,
                curves,
                paper,
            )
        )
    return results


def _score(plan: Plan, system: System, runs: Runs, split: str) -> dict[str, Measure]:
    other = next((other for other in plan.systems if other.name == system.against), None)
    _, *references = zip(*runs[system.name][0].setting.corpus.read(split), strict=True)
    by_seed = [
        evaluate(
            run.translations(split, system),
            references,
            plan.metrics,
            None if other is None else runs[other.name][index].translations(split, other),
        )
        for index, run in enumerate(runs[system.name])
    ]
    return {
        name: Measure.of(
            [scores[name].score for scores in by_seed],
            [p for scores in by_seed if (p := scores[name].p_value) is not None],
            by_seed[0][name].signature,
        )
        for name in plan.metrics
    }
