"""Translate raw text: onmt_translate -model M.pt -src in.ja -output out.zh"""

import gc
import time
from argparse import Namespace
from dataclasses import replace

from onmt import opts
from onmt.utils.logging import init_logger

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, add_option, command, require_distinct
from onmt_ext.cli.stock import StrictParser, require_at_least
from onmt_ext.errors import UsageError
from onmt_ext.log import logger, progress_bar
from onmt_ext.search import SearchConfig, Translator, TranslatorConfig
from onmt_ext.text.lines import STANDARD_STREAM, open_output, read_lines

# Left unset, these are the checkpoint's.
_PREPROCESSING = ("transforms", "src_segmenter", "tgt_segmenter", "src_feats_defaults")

SUPPORTED = frozenset().union(
    SearchConfig.option_names(),
    TranslatorConfig.option_names(),
    _PREPROCESSING,
    {"models", "src", "output", "n_src_feats", "with_score", "verbose", "report_time"},
    {"log_file", "log_file_level", "seed"},
)


@command
def main(arguments: Arguments = None) -> None:
    parser = translation_parser()
    options = parser.parse(arguments, SUPPORTED)
    init_logger(options.log_file, int(options.log_file_level))
    if len(options.models) > 1:
        parser.refuse("an ensemble of models")
    require_at_least(options, 1, "batch_size", "beam_size", "max_length")
    require_distinct(options.output, options.src, options.phrase_table, *options.models)
    translator = Translator(
        _with_preprocessing(Checkpoint.load(options.models[0]), options),
        TranslatorConfig.from_options(options),
        SearchConfig.from_options(options),
    )
    gc.freeze()  # or each full collection walks everything that torch and spaCy have imported
    _translate_file(translator, options)


def translation_parser() -> StrictParser:
    parser = StrictParser("translate", __doc__)
    opts.translate_opts(parser)
    group = parser.add_argument_group("onmt-ext")
    add_option(
        group,
        "phonetic_alpha",
        type=float,
        help="Weight of the pinyin decoder in search: 0.5 if the model has one; 0 skips it.",
    )
    add_option(
        group,
        "precision",
        choices=["fp32", "bf16"],
        default="fp32",
        help="Precision of matrix products.",
    )
    parser.set_defaults(
        batch_size=TranslatorConfig.batch_size,
        **dict.fromkeys(("max_length", "max_length_ratio", "n_src_feats", *_PREPROCESSING)),
    )
    return parser


def _with_preprocessing(checkpoint: Checkpoint, options: Namespace) -> Checkpoint:
    """Apply the flags that override the checkpoint's preprocessing, as a stock one may need."""
    given = {name: value for name in _PREPROCESSING if (value := getattr(options, name))}
    preprocessing = replace(checkpoint.preprocessing, **given).for_translation()
    inline = len(checkpoint.vocabs.features) - preprocessing.radicals
    if inline < 0:
        raise UsageError("the radicals transform needs a model with a source feature")
    if options.n_src_feats not in (None, inline):
        raise UsageError(f"n_src_feats is {options.n_src_feats}, but the model reads {inline}")
    return replace(checkpoint, preprocessing=replace(preprocessing, n_src_feats=inline))


def _translate_file(translator: Translator, options: Namespace) -> None:
    start, lines, tokens = time.perf_counter(), 0, 0
    results = translator.translate(read_lines(options.src))
    hidden = True if options.output == STANDARD_STREAM else None
    with (
        open_output(options.output) as output,
        progress_bar("Translating", "lines", disable=hidden) as bar,
    ):
        for lines, translations in enumerate(results, 1):
            for translation in translations:
                score = f"\t{translation.score}" if options.with_score else ""
                output.write(f"{translation.text}{score}\n")
                if options.verbose:
                    logger.info(f"PRED {lines}: [{translation.score:.4f}] {translation.text}")
            tokens += len(translations[0].tokens)
            bar.update()
    if options.report_time:
        seconds = time.perf_counter() - start
        logger.info(f"Total translation time (s): {seconds:.2f}")
        logger.info(f"Average translation time (ms): {1000 * seconds / max(lines, 1):.2f}")
        logger.info(f"Tokens per second: {tokens / seconds:.1f}")
