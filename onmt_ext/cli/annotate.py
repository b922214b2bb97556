"""Add radicals (溝￨水) or pinyin (银行￨yin2hang2) to text, as OpenNMT's inline features.

onmt_annotate --radicals -src train.ja -output train.radicals
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from onmt_ext.cli import Arguments, Parser, command, text_encoding
from onmt_ext.config import add_option, add_pinyin_options
from onmt_ext.log import progress
from onmt_ext.processes import map_in_processes
from onmt_ext.text.lines import STANDARD_STREAM, can_reread, read_blocks
from onmt_ext.text.output import is_watched, open_output, require_distinct
from onmt_ext.text.radicals import token_radical
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import join_features


@command
def main(arguments: Arguments = None) -> None:
    parser = Parser("annotate", __doc__)
    add_option(parser, "radicals", action="store_true", help="add each token's Kangxi radical")
    add_option(parser, "pinyin", action="store_true", help="add each token's toned pinyin")
    add_option(
        parser,
        "segmenter",
        choices=list(SEGMENTERS),
        help="how to cut the text (default: char with --radicals, else zh)",
    )
    add_pinyin_options(parser)
    add_option(parser, "src", default=STANDARD_STREAM, help="default: standard input")
    add_option(parser, "output", default=STANDARD_STREAM, help="default: standard output")
    add_option(parser, "encoding", type=text_encoding, default="utf-8", help="of the input")
    options = parser.parse_args(arguments)
    if not (options.radicals or options.pinyin or options.segmenter):
        parser.error("give --radicals, --pinyin or --segmenter")
    if (options.pinyin_in_context or options.pinyin_readings) and not options.pinyin:
        parser.error("-pinyin_in_context and -pinyin_readings need --pinyin")
    require_distinct(options.output, options.src, options.pinyin_readings)
    annotate, read = _annotator(options), partial(read_blocks, options.src, options.encoding)
    # A faulty file leaves the output as it was. A pipe has no sizes, and is answered as it comes.
    sizes = list(map(len, read())) if can_reread(options.src) else []
    with (
        open_output(options.output) as output,
        progress("Annotating", "lines", sum(sizes) or None, is_watched(options.output)) as advance,
    ):
        for text in map_in_processes(annotate, read(), len(sizes)):
            print(text, end="", file=output, flush=True)
            advance(text.count("\n"))


def _annotator(options: Namespace) -> Callable[[list[str]], str]:
    segmenter = SEGMENTERS[options.segmenter or ("char" if options.radicals else "zh")]
    labellers: list[Callable[[list[str]], list[str]]] = []
    if options.radicals:
        labellers.append(lambda tokens: list(map(token_radical, tokens)))
    if options.pinyin:
        from onmt_ext.text.pinyin import Converter  # slow to load

        converter = Converter(options.pinyin_in_context, options.pinyin_readings)
        labellers.append(partial(converter, characters=segmenter.parts_chinese_words))
    return lambda lines: "".join(
        join_features(tokens, *(label(tokens) for label in labellers)) + "\n"
        for tokens in map(segmenter.split, lines)
    )
