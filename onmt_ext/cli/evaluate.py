"""Score Chinese translations.

onmt_evaluate -hyp out.zh -ref test.zh
"""

import json
from dataclasses import dataclass

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.config.data import Encodings
from onmt_ext.config.option import REQUIRED, option
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import Score, evaluate
from onmt_ext.text.lines import read_parallel


@dataclass(frozen=True, kw_only=True)
class Evaluation(Encodings):
    """Options"""

    hyp: str = option(REQUIRED, "Raw translations, or - for standard input.")
    ref: tuple[str, ...] = option(REQUIRED, "One file for each reference.")
    baseline: str | None = option(None, "Other translations, to test the difference from.")
    json: bool = option(False, "Print JSON in place of a table.")


def parser() -> Parser:
    return Parser(__doc__, Evaluation)


@command
def main(arguments: Arguments = None) -> None:
    options = Evaluation.from_options(parser().parse(arguments))
    ours = [(path, options.encoding[0]) for path in (options.hyp, options.baseline) if path]
    texts = read_parallel([*ours, *((path, options.encoding[-1]) for path in options.ref)])
    if not texts[0]:
        raise UsageError(f"{options.hyp} is empty")
    other = texts[1] if options.baseline else None
    scores = evaluate(texts[0], texts[len(ours) :], baseline=other, cores=None)
    if options.json:
        print(json.dumps({name: _known(score) for name, score in scores.items()}, indent=2))
        return
    for name, (score, signature, baseline, p_value) in scores.items():
        change = "" if baseline is None else f"{score - baseline:+6.2f}  p = {p_value:.3f}  "
        print(f"{name:<9} {score:6.2f}  {change}{signature}")


def _known(score: Score) -> dict[str, object]:
    return {key: value for key, value in score._asdict().items() if value is not None}
