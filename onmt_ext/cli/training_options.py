"""The options that `onmt_train` and `onmt_build_vocab` both take."""

from argparse import SUPPRESS

from onmt import opts

from onmt_ext.cli import add_encoding
from onmt_ext.cli.stock import StrictParser
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.models.config import ModelConfig
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.training.launch import LaunchConfig
from onmt_ext.training.loop import LoopConfig
from onmt_ext.training.optimizer import OPTIMIZER_OPTIONS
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
