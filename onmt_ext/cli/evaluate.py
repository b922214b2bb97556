"""Score Chinese translations.

onmt_evaluate -hyp out.zh -ref test.zh
"""

import json

from onmt_ext.cli import Arguments, Parser, add_encoding, command
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import Score, evaluate
from onmt_ext.text.lines import read_parallel


@command
def main(arguments: Arguments = None) -> None:
    parser = Parser("evaluate", __doc__)
    add_option(parser, "hyp", required=True, help="raw translations, or - for standard input")
    add_option(parser, "ref", required=True, nargs="+", help="one file for each reference")
    add_option(parser, "baseline", help="other translations, to test the difference from")
    add_option(parser, "json", action="store_true", help="print JSON in place of a table")
    add_encoding(parser, "the translations and the references")
    options = parser.parse_args(arguments)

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
