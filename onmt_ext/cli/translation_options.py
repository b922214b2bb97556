"""The flags of `onmt_translate`, and the translator that they describe."""

from argparse import Namespace
from dataclasses import replace

from onmt import opts

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import add_encoding
from onmt_ext.cli.stock import StrictParser, require_at_least
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.preprocessing.config import FOR_TRANSLATION, Preprocessing
from onmt_ext.search import SearchConfig, Translator, TranslatorConfig

# Left unset, these are the checkpoint's.
_PREPROCESSING = Preprocessing.option_names() - {"share_vocab"}

SUPPORTED = frozenset().union(
    SearchConfig.option_names(),
    TranslatorConfig.option_names(),
    _PREPROCESSING,
    {"models", "src", "tgt", "tgt_file_prefix", "output", "encoding", "gpu_ranks"},
    {"with_score", "verbose", "report_time", "log_file", "log_file_level"},
)


def translation_parser(description: str) -> StrictParser:
    parser = StrictParser("translate", description, SUPPORTED)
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
        help="Precision of matrix products. int8 is usually the fastest on a CPU.",
    )
    add_option(
        group,
        "split_length",
        type=int,
        help="Split a line of more tokens than this into sentences; 0 never splits. "
        "By default, the length that 1%% of training exceeded.",
    )
    add_encoding(group, "-src and -tgt")
    parser.set_defaults(
        batch_size=TranslatorConfig.batch_size,
        **dict.fromkeys(("max_length", "max_length_ratio", *_PREPROCESSING)),
    )
    return parser


def check_options(parser: StrictParser, options: Namespace) -> None:
    require_at_least(options, 1, "batch_size", "beam_size", "max_length")
    require_at_least(options, 0, "split_length", "block_ngram_repeat")
    if options.tgt_file_prefix and not (options.tgt or options.tgt_prefix):
        raise UsageError("-tgt_file_prefix needs -tgt")
    if len(options.gpu_ranks) > 1:
        parser.refuse("more than one of gpu_ranks")
    if options.gpu_ranks:
        options.gpu = options.gpu_ranks[0]


def build_translator(options: Namespace) -> Translator:
    config, search = TranslatorConfig.from_options(options), SearchConfig.from_options(options)
    members = [_with_preprocessing(Checkpoint.load(path), options) for path in options.models]
    return Translator(members, config, search)


def _with_preprocessing(checkpoint: Checkpoint, options: Namespace) -> Checkpoint:
    """Apply the flags that override the checkpoint's preprocessing, as a stock one may need."""
    given = {
        name: value for name in _PREPROCESSING if (value := getattr(options, name)) is not None
    }
    # The rest would drop, merge or disturb lines, and belong to training.
    preprocessing = checkpoint.preprocessing.overridden(given).only(
        {*FOR_TRANSLATION, "fuzzymatch"}
    )
    inline = len(checkpoint.vocabs.features) - preprocessing.radicals
    if inline < 0:
        raise UsageError("the radicals transform needs a model with a source feature")
    if options.n_src_feats not in (None, inline):
        raise UsageError(f"n_src_feats is {options.n_src_feats}, but the model reads {inline}")
    return replace(checkpoint, preprocessing=replace(preprocessing, n_src_feats=inline))
