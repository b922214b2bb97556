"""The configuration file that `onmt_train` and `onmt_build_vocab` both read."""

import math
from argparse import SUPPRESS, Namespace

import yaml
from onmt import opts
from onmt.constants import CorpusName

from onmt_ext.cli import add_encoding, text_encoding
from onmt_ext.cli.stock import StrictParser, start_logging
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError, nearest, unsupported
from onmt_ext.models.config import ModelConfig
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.preprocessing.stock import transform_defaults
from onmt_ext.text.output import require_distinct
from onmt_ext.training.launch import LaunchConfig
from onmt_ext.training.loop import LoopConfig
from onmt_ext.training.optimizer import OPTIMIZER_OPTIONS
from onmt_ext.training.reading import CorpusConfig
from onmt_ext.training.run import RunConfig
from onmt_ext.training.validation import CRITERIA
from onmt_ext.training.vocabularies import VocabConfig
from onmt_ext.training.weights import WeightsConfig

_CONFIGS = (
    Preprocessing,
    VocabConfig,
    ModelConfig,
    WeightsConfig,
    LaunchConfig,
    RunConfig,
    LoopConfig,
)
SUPPORTED = frozenset().union(
    *(config.option_names() for config in _CONFIGS),
    OPTIMIZER_OPTIONS,
    {"data", "encoding", "skip_empty_level", "overwrite"},
    {"word_vec_size", "hidden_size", "layers"},  # shorthands for both sides
    {"log_file", "log_file_level", "verbose", "tensorboard", "tensorboard_log_dir"},
)
# One file serves both commands, so training lets through what is meant for counting.
_FOR_COUNTING = {"dump_samples", "learn_subwords", "learn_subwords_size"}

_COMMON = (
    *("config", "save_model", "train_from", "train_steps", "batch_size", "learning_rate"),
    *("gpu_ranks", "seed", "src_segmenter", "tgt_segmenter"),
    *("pinyin_in_context", "pinyin_readings"),
)

_CORPUS_SETTINGS = transform_defaults(["prefix", "suffix", "normalize", "clean"]).keys()
_CORPUS_KEYS = {"path_src", "path_tgt", "transforms", "weight", "encoding", *_CORPUS_SETTINGS}


def training_parser(name: str, description: str) -> StrictParser:
    extra = {"n_sample"} if name == "build_vocab" else _FOR_COUNTING
    parser = StrictParser(name, description, SUPPORTED | extra, _COMMON)
    opts.train_opts(parser)
    counting = parser.add_argument_group("onmt_build_vocab")
    for option in ("dump_samples", "learn_subwords"):
        add_option(counting, option, action="store_true", help=SUPPRESS)
    for option in ("learn_subwords_size", "num_threads", "vocab_sample_queue_size"):
        add_option(counting, option, type=int, help=SUPPRESS)
    add_option(counting, "n_sample", type=int, default=0, help="Pairs to count; 0 or -1 is all.")
    group = parser.ours
    add_option(
        group,
        "phonetic_decoder",
        action="store_true",
        help="Train a second decoder on the target's pinyin (PA-NMT).",
    )
    add_option(
        group,
        "pointer",
        action="store_true",
        help="Let the decoder copy a source token in its Chinese form: 議 as 议, Latin as it is.",
    )
    add_option(
        group, "scale_embeddings", action="store_true", help="Multiply embeddings by √width."
    )
    add_option(
        group,
        "consistency",
        type=float,
        default=0.0,
        help="Run each batch twice, with this weight on the passes' divergence (R-Drop).",
    )
    add_option(
        group, "token_dropout", type=float, default=0.0, help="The share of input tokens to hide."
    )
    add_option(
        group,
        "optim",
        default="sgd",
        help="sgd, adagrad, adadelta, adam, adafactor, or muon, which leaves embeddings to Adam.",
    )
    add_option(group, "weight_decay", type=float, default=0.0, help="Decoupled; for optim: muon.")
    add_option(
        group, "train_epochs", type=int, default=0, help="Stop after so many, or at train_steps."
    )
    add_option(
        group,
        "pinyin_text",
        nargs="+",
        default=[],
        help="Chinese text in which to count each word's usual reading, beside the targets.",
    )
    add_option(
        group,
        "feat_vec_size",
        type=int,
        nargs="+",
        default=[-1],
        help="Embedding width of all source features, or of each, with the radical last.",
    )
    add_option(
        group,
        "model_dtype",
        type=lambda name: "auto" if name == "fp16" else name,
        choices=["fp32", "bf16", "auto"],
        default="fp32",
        help="Precision of matrix products. auto, or fp16, is bf16 where the hardware has it.",
    )
    add_option(
        group,
        "fast_gpu",
        action="store_true",
        help="CUDA graphs, and a loop that does not wait for the GPU. Run make gpu-check first.",
    )
    add_option(
        group,
        "decay_method",
        choices=["noam", "noamwd", "rsqrt", "plateau", "linear", "none"],
        default="none",
        help="plateau multiplies the rate by learning_rate_decay whenever validation stalls. "
        "linear rises for warmup_steps, and falls to 0 at the end of the run.",
    )
    add_option(
        group,
        "valid_epochs",
        type=int,
        default=0,
        help="Validate after every so many epochs, in place of valid_steps.",
    )
    add_option(
        group,
        "param_init_glorot_normal",
        action="store_true",
        help="Start from Gaussian Glorot weights, in place of param_init.",
    )
    add_option(group, "transforms", nargs="*", default=[], help="For corpora that list none.")
    add_option(group, "src_vocab", help="Source vocabulary file. Counted from the data if missing.")
    add_option(
        group,
        "early_stopping_criteria",
        nargs="+",
        type=_criterion,
        default=["ppl"],
        help="A gain is one on all of these, and the first picks the best checkpoint.",
    )
    add_option(
        group,
        "valid_metrics",
        nargs="*",
        type=_criterion,
        default=[],
        help="Further scores to report.",
    )
    add_encoding(group, "the source and target files")
    return parser


def _criterion(name: str) -> str:
    name = {"BLEU": "zh_bleu"}.get(name, name.lower())  # stock's BLEU cannot cut Chinese into words
    if name not in CRITERIA:
        raise UsageError(f"{name} is not one of the scores {', '.join(CRITERIA)}")
    return name


def start_training_log(options: Namespace) -> None:
    """The log is appended to, so it must not be a file that the run reads."""
    if options.log_file:
        corpora = [entry for entry in _data_entries(options).values() if isinstance(entry, dict)]
        files = [str(entry.get(f"path_{side}")) for entry in corpora for side in ("src", "tgt")]
        others = (options.config, options.train_from, options.src_vocab, options.tgt_vocab)
        require_distinct(options.log_file, *files, *others)
    start_logging(options)


def _data_entries(options: Namespace) -> dict[str, object]:
    try:
        entries = yaml.safe_load(options.data)
    except yaml.YAMLError:
        entries = None
    if not isinstance(entries, dict) or not entries.keys() - {CorpusName.VALID}:
        raise UsageError("data must name a training corpus, with its path_src and path_tgt")
    return entries


def resolve_shorthands(parser: StrictParser, options: Namespace) -> None:
    parser.update_model_opts(options)
    if len(set(options.feat_vec_size)) == 1:
        options.feat_vec_size = options.feat_vec_size[0]
    if options.enc_hid_size == options.dec_hid_size:
        options.hidden_size = options.dec_hid_size  # the noam schedules read it
    if options.decay_method in ("plateau", "linear"):
        for name in ("start_decay_steps", "decay_steps"):
            if not parser.is_default(name, getattr(options, name)):
                raise UsageError(f"{name} does not apply to decay_method: {options.decay_method}")
        options.start_decay_steps = None


def read_corpora(options: Namespace) -> tuple[list[CorpusConfig], CorpusConfig | None]:
    """The training corpora and the validation corpus under `data:`."""
    entries = _data_entries(options)
    corpora = {name: _corpus(name, entry, options) for name, entry in entries.items()}
    if len({corpus.preprocessing.radicals for corpus in corpora.values()}) > 1:
        raise UsageError("the radicals transform must be on every corpus or on none")
    used = {name for corpus in corpora.values() for name in corpus.preprocessing.transforms}
    for name, remedy in (("radicals", "the radicals transform"), ("pinyin", "phonetic_decoder")):
        for option in (*transform_defaults([name]), *["pinyin_text"] * (name == "pinyin")):
            if getattr(options, option) and name not in used:
                raise UsageError(f"{option} needs {remedy}")
    valid = corpora.pop(CorpusName.VALID, None)
    return list(corpora.values()), valid


def _corpus(name: str, entry: object, options: Namespace) -> CorpusConfig:
    if not isinstance(entry, dict) or not {"path_src", "path_tgt"} <= entry.keys():
        raise UsageError(f"corpus {name} needs path_src and path_tgt")
    entry = {key: value for key, value in entry.items() if value is not None}
    for key in entry.keys() - _CORPUS_KEYS:
        if key in ("path_align", "path_txt"):
            raise unsupported(key)
        known = nearest(str(key), _CORPUS_KEYS)
        raise UsageError(f"corpus {name}: unknown key {key}; the nearest is {known}")
    weight, transforms = entry.get("weight", 1), entry.get("transforms", options.transforms)
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise UsageError(f"corpus {name}: weight must be a number above 0")
    if not isinstance(transforms, list):
        raise UsageError(f"corpus {name}: transforms must be a list")
    if options.phonetic_decoder and "pinyin" not in transforms:
        transforms = [*transforms, "pinyin"]
    elif "pinyin" in transforms and not options.phonetic_decoder:
        raise UsageError("the pinyin transform needs phonetic_decoder: true")
    encoding = entry.get("encoding", options.encoding)
    encodings = encoding if isinstance(encoding, list) else [encoding]

    preprocessing = Preprocessing.from_options(
        Namespace(**vars(options) | {"transforms": transforms})
    )
    return CorpusConfig(
        name,
        str(entry.get("path_src")),
        str(entry.get("path_tgt")),
        preprocessing.overridden({key: entry[key] for key in entry.keys() & _CORPUS_SETTINGS}),
        weight,
        options.skip_empty_level,
        [text_encoding(str(name)) for name in encodings or options.encoding],
    )
