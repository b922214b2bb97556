"""Scores over seeds, and each system's difference from the one that it is tested against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from onmt_ext.config.option import Options
from onmt_ext.evaluation.languages import Language, is_chinese, is_japanese, language_of
from onmt_ext.evaluation.metrics import Scorer, Text
from onmt_ext.evaluation.significance import Estimate
from onmt_ext.experiments.corpus import MEAN
from onmt_ext.experiments.plan import Figures, Plan
from onmt_ext.experiments.runs import Outcome
from onmt_ext.text.corpus_folder import CorpusFolder


class References(NamedTuple):
    texts: Sequence[Text]
    language: Language

    @classmethod
    def of(cls, corpus: CorpusFolder, split: str) -> Self:
        _, *texts = zip(*corpus.read(split), strict=True)
        tag = corpus.languages[1]  # a file's suffix, which need not be a language's
        return cls(texts, language_of(texts, tag if is_chinese(tag) or is_japanese(tag) else None))


@dataclass(frozen=True)
class Measure:
    """An `Estimate` as the table and the JSON have it."""

    by_seed: Sequence[float]
    mean: float
    spread: float | None  # the sample's standard deviation
    interval: tuple[float, float] | None = None
    p_lines: float | None = None  # a difference has these two
    p_seeds: float | None = None
    signature: str | None = None

    @classmethod
    def of(cls, e: Estimate, signature: str | None = None) -> Self:
        by_seed = e.by_seed.tolist()
        return cls(by_seed, e.mean, e.spread, e.interval, e.p_lines, e.p_seeds, signature)


Measures = dict[str, dict[str, Measure]]  # by split, then by metric


@dataclass(frozen=True)
class Result:
    system: str
    against: str | None
    search: Options
    pairs: Sequence[int]  # by seed, as are the next three
    steps: Sequence[int]
    minutes: Sequence[float]
    curves: Sequence[Sequence[tuple[int, float]]]  # each validation's step and perplexity
    dev_perplexity: Measure
    scores: Measures
    differences: Measures
    paper: Figures


def collect(
    plan: Plan,
    outcomes: Mapping[str, Sequence[Outcome]],  # by system, then by seed
    outputs: Mapping[str, Mapping[str, Sequence[Text]]],  # by split, then likewise
    references: Mapping[str, References],  # by split
) -> list[Result]:
    results = {}
    for system in plan.systems:
        own = outcomes[system.name]
        results[system.name] = Result(
            system.name,
            system.against,
            system.search,
            pairs=[run.progress.pairs for run in own],
            steps=[run.steps for run in own],
            minutes=[run.progress.seconds / 60 for run in own],
            curves=[[(step, s["ppl"]) for step, s in run.progress.history] for run in own],
            dev_perplexity=Measure.of(Estimate(np.array([run.perplexity for run in own]))),
            scores={},
            differences={},
            paper=system.paper.get(plan.sources[0], {}),
        )
    for metric in plan.metrics:
        _add_scores(metric, results, outputs, references)
    return list(results.values())


def _add_scores(
    metric: str,
    results: Mapping[str, Result],
    outputs: Mapping[str, Mapping[str, Sequence[Text]]],
    references: Mapping[str, References],
) -> None:
    counts, signatures = {}, {}
    for split, (texts, language) in references.items():
        scorer = Scorer(metric, language)
        found = scorer.count([outputs[split][name] for name in results], texts, cores=None)
        counts[split] = dict(zip(results, found, strict=True))
        signatures[split] = scorer.signature(resampled=True)

    def add(measures: Measures, estimates: Sequence[Estimate], are_signed: bool) -> None:
        by_split = dict(zip(counts, estimates, strict=True))
        if len(estimates) > 1:
            by_split[MEAN] = Estimate.mean_of(estimates)
        for split, estimate in by_split.items():
            signature = signatures.get(split) if are_signed else None
            measures.setdefault(split, {})[metric] = Measure.of(estimate, signature)

    sets = list(enumerate(counts.values()))
    for name, result in results.items():
        add(result.scores, [Estimate.of_score(c[name], n, None) for n, c in sets], True)
        if (other := result.against) is not None:
            changes = [Estimate.of_difference(c[name], c[other], n, None) for n, c in sets]
            add(result.differences, changes, False)
