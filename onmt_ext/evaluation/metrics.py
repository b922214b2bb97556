"""The papers' two BLEU scores and the two that are usual today, all through sacreBLEU."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, cast

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER
from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

from onmt_ext.errors import UsageError
from onmt_ext.log import Advance, progress
from onmt_ext.processes.pool import map_in_processes
from onmt_ext.text.segment import chinese_words

_LINES_AT_ONCE = 128
_MOST_RESAMPLED = 30_000  # lines; sacreBLEU holds all 1,000 resamples, which then take 2.4 GB


class Score(NamedTuple):
    score: float
    signature: str
    baseline: float | None = None
    p_value: float | None = None  # of the difference, either way


class _JiebaTokenizer(BaseTokenizer):
    def signature(self) -> str:
        return f"jieba-{version('jieba')}"

    def __call__(self, line: str) -> str:
        return " ".join(chinese_words(line))


class _WordBLEU(BLEU):
    def __init__(self) -> None:
        super().__init__(lowercase=True, tokenize="none", force=True)
        self.tokenizer = _JiebaTokenizer()
        self.tokenizer_signature = self.tokenizer.signature()


METRICS: dict[str, Callable[[], Metric]] = {
    "word_bleu": _WordBLEU,
    "char_bleu": partial(BLEU, lowercase=True, tokenize="char", force=True),
    "zh_bleu": partial(BLEU, tokenize="zh", force=True),
    "chrf": CHRF,
    "ter": partial(TER, normalized=True, asian_support=True),  # for OpenNMT-py's `valid_metrics`
}
USUAL_METRICS = ("word_bleu", "char_bleu", "zh_bleu", "chrf")


def evaluate(
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    names: Sequence[str] = USUAL_METRICS,
    baseline: Sequence[str] | None = None,
    cores: int | None = 1,  # None takes all
) -> dict[str, Score]:
    """Score raw text against one or more sets of references. The papers' BLEU ignores case."""
    if baseline is not None and len(baseline) > _MOST_RESAMPLED:
        raise UsageError(f"a test of significance takes {_MOST_RESAMPLED:,} lines at most")
    scores = {}
    for name in names:
        metric = METRICS[name]()
        with progress(f"Scoring {name}", "lines", len(hypotheses)) as advance:
            if baseline is None:
                scores[name] = _score(metric, hypotheses, references, cores, advance)
            else:
                scores[name] = _compare(metric, hypotheses, baseline, references)
                advance(len(hypotheses))
    return scores


def _score(
    metric: Metric,
    hypotheses: Sequence[str],
    references: Sequence[Sequence[str]],
    cores: int | None,
    advance: Advance,
) -> Score:
    """As `corpus_score`, which takes one core and holds the n-grams of all references at once."""

    def count(texts: list[Sequence[str]]) -> list[Any]:
        return metric._extract_corpus_statistics(texts[0], texts[1:])

    starts, counts = range(0, len(hypotheses), _LINES_AT_ONCE), []
    parts = ([t[at : at + _LINES_AT_ONCE] for t in (hypotheses, *references)] for at in starts)
    for part in map_in_processes(count, parts, len(starts), cores):
        counts += part
        advance(len(part))
    return Score(float(metric._aggregate_and_compute(counts).score), str(metric.get_signature()))


def _compare(
    metric: Metric,
    hypotheses: Sequence[str],
    baseline: Sequence[str],
    references: Sequence[Sequence[str]],
) -> Score:
    """By paired bootstrap. One metric at a time, since sacreBLEU calls all three of ours BLEU."""
    from sacrebleu.significance import PairedTest  # it loads NumPy

    systems = [("baseline", baseline), ("system", hypotheses)]
    signatures, results = PairedTest(systems, {"": metric}, references, test_type="bs")()
    ((name, signature),) = signatures.items()
    theirs, ours = cast(list[Any], results[name])
    # sacreBLEU counts resamples that differ by more than the real scores, so a tie gets p = 0.001.
    p_value = 1.0 if ours.score == theirs.score else ours.p_value
    return Score(float(ours.score), str(signature), float(theirs.score), p_value)
