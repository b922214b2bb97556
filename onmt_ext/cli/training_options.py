"""The configuration file that `onmt_train` and `onmt_build_vocab` both read."""

from argparse import Namespace
from dataclasses import replace

import yaml
from onmt import opts
from onmt.constants import CorpusName

from onmt_ext.cli import add_option
from onmt_ext.cli.stock import StrictParser
from onmt_ext.errors import UsageError
from onmt_ext.models.config import ModelConfig
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.training.corpus import CorpusConfig
from onmt_ext.training.loop import LoopConfig
from onmt_ext.training.optimizer import OPTIMIZER_OPTIONS
from onmt_ext.training.run import RunConfig
from onmt_ext.training.vocabularies import VocabConfig

SUPPORTED = frozenset().union(
    *(c.option_names() for c in (Preprocessing, VocabConfig, ModelConfig, RunConfig, LoopConfig)),
    OPTIMIZER_OPTIONS,
    {"data", "skip_empty_level", "overwrite", "early_stopping_criteria"},
    {"word_vec_size", "hidden_size", "layers"},  # shorthands for both sides
    {"log_file", "log_file_level", "tensorboard", "tensorboard_log_dir"},
)

_CORPUS_KEYS = ("path_src", "path_tgt", "transforms", "weight")


def training_parser(name: str, description: str) -> StrictParser:
    parser = StrictParser(name, description)
    opts.train_opts(parser)
    group = parser.add_argument_group("onmt-ext")
    add_option(
        group,
        "phonetic_decoder",
        action="store_true",
        help="Train a second decoder on the target's pinyin (PA-NMT).",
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
        choices=["fp32", "bf16", "auto"],
        default="fp32",
        help="Precision of matrix products. auto is bf16 where the hardware has it.",
    )
    add_option(
        group,
        "decay_method",
        choices=["noam", "noamwd", "rsqrt", "plateau", "none"],
        default="none",
        help="plateau multiplies the rate by learning_rate_decay whenever validation stalls.",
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
    return parser


def read_corpora(options: Namespace) -> tuple[list[CorpusConfig], CorpusConfig | None]:
    """The training corpora and the validation corpus under `data:`."""
    try:
        entries = yaml.safe_load(options.data)
    except yaml.YAMLError:
        entries = None
    if not isinstance(entries, dict) or not entries.keys() - {CorpusName.VALID}:
        raise UsageError("data must name a training corpus, with its path_src and path_tgt")
    corpora = {name: _corpus(name, entry, options) for name, entry in entries.items()}
    if len({corpus.preprocessing.radicals for corpus in corpora.values()}) > 1:
        raise UsageError("the radicals transform must be on every corpus or on none")
    valid = corpora.pop(CorpusName.VALID, None)
    return list(corpora.values()), valid


def _corpus(name: str, entry: object, options: Namespace) -> CorpusConfig:
    if not isinstance(entry, dict) or not {"path_src", "path_tgt"} <= entry.keys():
        raise UsageError(f"corpus {name} needs path_src and path_tgt")
    for key in entry.keys() - _CORPUS_KEYS:
        raise UsageError(f"corpus {name}: {key} is not one of {', '.join(_CORPUS_KEYS)}")
    weight, transforms = entry.get("weight", 1), entry.get("transforms", options.transforms)
    if not (isinstance(weight, int | float) and weight > 0):
        raise UsageError(f"corpus {name}: weight must be a number above 0")
    if not isinstance(transforms, list):
        raise UsageError(f"corpus {name}: transforms must be a list")

    preprocessing = Preprocessing.from_options(
        Namespace(**vars(options) | {"transforms": transforms})
    )
    if options.phonetic_decoder and "pinyin" not in transforms:
        preprocessing = replace(preprocessing, transforms=[*transforms, "pinyin"])
    elif "pinyin" in transforms and not options.phonetic_decoder:
        raise UsageError("the pinyin transform needs phonetic_decoder: true")
    source, target = str(entry["path_src"]), str(entry["path_tgt"])
    return CorpusConfig(name, source, target, preprocessing, weight, options.skip_empty_level)
