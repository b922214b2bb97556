"""The flags that `onmt_translate` and `onmt_server` share, and the translator they describe."""

from argparse import Namespace
from collections.abc import Collection

from onmt import opts

from onmt_ext.cli.stock import StrictParser
from onmt_ext.config import add_option
from onmt_ext.search import Translator, TranslatorConfig
from onmt_ext.search.loading import PREPROCESSING_OPTIONS, TRANSLATION_OPTIONS, load_translator

_SUPPORTED = {*TRANSLATION_OPTIONS, "models", "tgt_file_prefix", "gpu_ranks"}
_SUPPORTED |= {"log_file", "log_file_level"}


def translation_parser(
    name: str, description: str, own: Collection[str], common: Collection[str]
) -> StrictParser:
    """`own` names the command's further options, and `common` those of stock's that -h shows."""
    parser = StrictParser(name, description, {*_SUPPORTED, *own}, common)
    opts.translate_opts(parser)
    group = parser.ours
    add_option(
        group,
        "phonetic_alpha",
        type=float,
        help="Weight of the pinyin decoder in search: 0.5 if the model has one; 0 skips it.",
    )
    add_option(
        group,
        "end_penalty",
        type=float,
        default=0.0,
        help="Taken off the log-probability of ending. About 2 mends output that is too short.",
    )
    add_option(
        group,
        "precision",
        type=lambda name: {"fp16": "bf16", "": "fp32"}.get(name, name),
        choices=["fp32", "bf16", "int8"],
        default="fp32",
        help="Precision of matrix products. bf16 and int8 change some lines, for speed.",
    )
    add_option(
        group,
        "split_length",
        type=int,
        help="Split a line of more tokens than this into sentences; 0 never splits. "
        "By default, the length that 1%% of training exceeded.",
    )
    parser.set_defaults(
        batch_size=TranslatorConfig.batch_size,
        **dict.fromkeys(("max_length", "max_length_ratio", *PREPROCESSING_OPTIONS)),
    )
    return parser


def build_translator(parser: StrictParser, options: Namespace) -> Translator:
    if len(options.gpu_ranks) > 1:
        parser.refuse("more than one of gpu_ranks")
    if options.gpu_ranks:
        options.gpu = options.gpu_ranks[0]
    return load_translator(options.models, options)
