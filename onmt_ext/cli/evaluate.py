"""Score translations, and test their difference from a baseline's.

onmt_evaluate -hyp out.zh -ref test.zh
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.config.data import Encodings
from onmt_ext.config.option import REQUIRED, option
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.languages import Language, language_of
from onmt_ext.evaluation.metrics import USUAL_METRICS, MetricName, Score, Scorer, evaluate
from onmt_ext.log import logger
from onmt_ext.text.lines import read_parallel


@dataclass(frozen=True, kw_only=True)
class Evaluation(Encodings):
    """Options"""

    hyp: str = option(REQUIRED, "Raw translations, or - for standard input.")
    ref: tuple[str, ...] = option(REQUIRED, "One file for each reference.")
    baseline: str | None = option(None, "Other translations, to test the difference from.")
    tgt_lang: str | None = option(
        None,
        "Their language, such as zh, zh-TW, ja or en, which picks the tokenizers. By default the "
        "references tell.",
    )
    metrics: tuple[MetricName, ...] = option((), "The scores to give: by default all but ter.")
    json: bool = option(False, "Print JSON in place of a table.")


def parser() -> Parser:
    return Parser(__doc__, Evaluation)


@command
def main(arguments: Arguments = None) -> None:
    options = Evaluation.from_options(parser().parse(arguments))
    outputs = [options.hyp] if options.baseline is None else [options.hyp, options.baseline]
    ours = [(path, options.encoding[0]) for path in outputs]
    texts = read_parallel([*ours, *((path, options.encoding[-1]) for path in options.ref)])
    if not texts[0]:
        raise UsageError(f"{options.hyp} is empty")
    other, references = texts[1] if options.baseline else None, texts[len(ours) :]
    names = options.metrics or _usual_metrics(language_of(references, options.tgt_lang))
    scores = evaluate(
        texts[0], references, names, other, cores=None, language=options.tgt_lang, intervals=True
    )
    if options.json:
        print(json.dumps({name: _known(score) for name, score in scores.items()}, indent=2))
        return
    for name, score in scores.items():
        print(f"{name:<9} {_figures(score)}  {score.signature}")


def _usual_metrics(language: Language) -> Sequence[str]:
    try:
        Scorer("word_bleu", language)
    except UsageError as error:
        logger.warning(f"word_bleu is left out: {error}")
        return [name for name in USUAL_METRICS if name != "word_bleu"]
    return USUAL_METRICS


def _figures(score: Score) -> str:
    text = "{:6.2f} [{:6.2f}, {:6.2f}]".format(score.score, *score.interval or ())
    if score.baseline is not None:
        change = score.score - score.baseline
        text += "  {:+6.2f} [{:+6.2f}, {:+6.2f}]".format(change, *score.difference_interval or ())
        text += f"  p = {score.p_value:.4f}"
    return text


def _known(score: Score) -> dict[str, object]:
    return {key: value for key, value in score._asdict().items() if value is not None}
