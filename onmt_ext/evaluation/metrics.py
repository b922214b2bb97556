"""The papers' two BLEU scores and those that are usual today, all through sacreBLEU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from onmt_ext.errors import UsageError
from onmt_ext.evaluation import formulas
from onmt_ext.evaluation.formulas import Array, Formula
from onmt_ext.evaluation.languages import Language, language_of
from onmt_ext.evaluation.significance import RESAMPLES, SHUFFLES, Counts, Estimate
from onmt_ext.evaluation.words import WORD_TOKENIZERS
from onmt_ext.log import progress
from onmt_ext.processes.pool import map_in_processes

Text = Sequence[str]  # its lines
MetricName = Literal["word_bleu", "char_bleu", "zh_bleu", "chrf", "ter"]

METRICS: tuple[str, ...] = get_args(MetricName)
USUAL_METRICS = ("word_bleu", "char_bleu", "zh_bleu", "chrf")

_LINES_AT_ONCE = 128
# sacreBLEU's `zh` would take a run of kana for one word.
_CASED_TOKENIZERS = {Language.JAPANESE: "char", Language.SPACED: "13a"}


class Score(NamedTuple):
    score: float
    signature: str
    interval: tuple[float, float] | None = None
    baseline: float | None = None
    difference_interval: tuple[float, float] | None = None
    p_value: float | None = None  # of the difference, either way


class _WordBLEU(BLEU):
    def __init__(self, language: Language) -> None:
        super().__init__(lowercase=True, tokenize="none", force=True)
        self.tokenizer = WORD_TOKENIZERS[language]()
        self.tokenizer_signature = self.tokenizer.signature()


class Scorer:
    """One metric for one language. Making it refuses a tokenizer that is not installed."""

    def __init__(self, name: str, language: Language) -> None:
        cased = _CASED_TOKENIZERS.get(language, "zh")
        kinds: dict[str, tuple[Callable[[], Metric], Formula]] = {
            "word_bleu": (partial(_WordBLEU, language), formulas.bleu),
            "char_bleu": (partial(BLEU, True, force=True, tokenize="char"), formulas.bleu),
            "zh_bleu": (partial(BLEU, force=True, tokenize=cased), formulas.bleu),
            "chrf": (CHRF, formulas.chrf),
            "ter": (partial(TER, normalized=True, asian_support=True), formulas.ter),
        }
        if name not in kinds:
            raise UsageError(f"{name} is not one of the scores {', '.join(METRICS)}")
        make, self._formula = kinds[name]
        self.name, self._metric = name, make()

    def count(
        self, systems: Sequence[Sequence[Text]], references: Sequence[Text], cores: int | None
    ) -> list[Counts]:
        """Each system has an output for each seed.

        As `corpus_score`, which takes one core and holds the n-grams of all references at once.
        """
        texts = [*references, *(output for system in systems for output in system)]
        if len(lengths := sorted({*map(len, texts)})) > 1 or not lengths[0]:
            raise UsageError(f"scoring needs equal numbers of lines, above 0, and not {lengths}")
        size = max(1, _LINES_AT_ONCE // (len(texts) - len(references)))
        starts, blocks = range(0, lengths[0], size), []
        parts = ([text[start : start + size] for text in texts] for start in starts)
        work = partial(_count_lines, self._metric, len(references))
        with progress(f"Scoring {self.name}", "lines", lengths[0]) as advance:
            for block in map_in_processes(work, parts, len(starts), cores):
                blocks.append(block)
                advance(len(block))
        return [
            Counts(list(map(self._score, by_line.sum(axis=0))), by_line, self._formula)
            for by_line in np.split(np.concatenate(blocks), len(systems), axis=1)
        ]

    def signature(self, resampled: bool = False, shuffled: bool = False) -> str:
        """Once it has counted, since that tells it the number of references."""
        signature = self._metric.get_signature()
        signature.update("bs", RESAMPLES if resampled else None)
        signature.update("ar", SHUFFLES if shuffled else None)
        return str(signature)

    def _score(self, sums: Array) -> float:
        return float(self._metric._compute_score_from_stats(sums.tolist()).score)


def evaluate(
    hypotheses: Text,
    references: Sequence[Text],
    names: Sequence[str] = USUAL_METRICS,
    baseline: Text | None = None,
    cores: int | None = 1,  # None takes all
    *,
    language: str | None = None,  # a tag such as ja or zh-TW; by default the references tell
    intervals: bool = False,  # a baseline brings them anyway
) -> dict[str, Score]:
    """Score raw text against one or more sets of references. The papers' BLEU ignores case."""
    target = language_of(references, language)
    systems = [[hypotheses]] if baseline is None else [[hypotheses], [baseline]]
    scores, resamples = {}, intervals or baseline is not None
    for scorer in [Scorer(name, target) for name in names]:
        ours, *others = scorer.count(systems, references, cores)
        interval = Estimate.of_score(ours, cores=cores).interval if resamples else None
        score = Score(ours.by_seed[0], scorer.signature(resamples, bool(others)), interval)
        for theirs in others:
            change = Estimate.of_difference(ours, theirs, cores=cores)
            score = Score(*score[:3], theirs.by_seed[0], change.interval, change.p_lines)
        scores[scorer.name] = score
    return scores


def _count_lines(metric: Any, reference_count: int, texts: Sequence[Text]) -> Array:
    """Lines × outputs × counts. The references are cut once for all the outputs."""
    metric._ref_cache = metric._cache_references(texts[:reference_count])
    counts = [metric._extract_corpus_statistics(text, None) for text in texts[reference_count:]]
    return np.array(counts, dtype=float).swapaxes(0, 1)
