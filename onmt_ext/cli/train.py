"""Train a model from parallel text.

onmt_train -config recipes/ja-zh-radical.yaml
"""

from argparse import Namespace
from functools import partial

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.stock import StrictParser
from onmt_ext.cli.training_options import (
    SUPPORTED,
    read_corpora,
    resolve_shorthands,
    start_training_log,
    training_parser,
)
from onmt_ext.config import require_at_least
from onmt_ext.errors import UsageError
from onmt_ext.log import logger, silence
from onmt_ext.models.config import ModelConfig
from onmt_ext.training.launch import LaunchConfig, launch
from onmt_ext.training.optimizer import OPTIMIZER_OPTIONS
from onmt_ext.training.run import train
from onmt_ext.training.team import Team


@command
def main(arguments: Arguments = None) -> None:
    options = training_parser("train", __doc__).parse(arguments)
    if not launch(partial(_train, options), LaunchConfig.from_options(options)):
        raise KeyboardInterrupt


def _train(options: Namespace, team: Team) -> bool:
    """In each of the run's processes."""
    parser = training_parser("train", __doc__)
    if team.leads:
        start_training_log(options)
    else:
        silence()
    resolve_shorthands(parser, options)
    start = Checkpoint.load(options.train_from) if options.train_from else None
    if start is not None:
        _inherit(parser, options, start)
    _check(parser, options)

    corpora, valid = read_corpora(options)
    validates = options.early_stopping or options.decay_method == "plateau"
    if validates and valid is None:
        raise UsageError("early_stopping and decay_method: plateau need a corpus named valid")
    # From here on these are the model's options, as stock reads them in a checkpoint.
    options.n_src_feats = corpora[0].preprocessing.feature_count
    if start is not None and options.n_src_feats != len(start.vocabs.features):
        raise UsageError(
            f"{options.train_from} has {len(start.vocabs.features)} source features, "
            f"but this configuration gives {options.n_src_feats}"
        )
    return train(options, corpora, valid, start, team)


def _inherit(parser: StrictParser, options: Namespace, start: Checkpoint) -> None:
    """As in stock, a checkpoint brings its architecture and, unless reset, its optimiser."""
    ModelConfig.from_options(start.options)  # it refuses one that we do not have
    names = ModelConfig.option_names() | {"hidden_size", "word_vec_size", "layers", "brnn"}
    if options.reset_optim in ("none", "states"):
        names |= OPTIMIZER_OPTIONS
    for name in sorted(names):
        given = getattr(options, name)
        saved = getattr(start.options, name, parser.get_default(name))
        if given != saved and not parser.is_default(name, given) and name in SUPPORTED:
            logger.warning(f"{name} is {saved}, as in {options.train_from}, and not {given}")
        setattr(options, name, saved)


def _check(parser: StrictParser, options: Namespace) -> None:
    if options.optim == "fusedadam":  # torch's own is fused
        options.optim = "adam"
    if options.optim not in ("sgd", "adagrad", "adadelta", "adam", "adafactor", "muon"):
        parser.refuse(f"optim: {options.optim}")
    if options.weight_decay and options.optim != "muon":
        raise UsageError("weight_decay needs optim: muon")
    has_end = options.train_steps or options.train_epochs or options.single_pass
    if options.decay_method == "linear" and not has_end:
        raise UsageError("decay_method: linear needs train_steps or train_epochs")
    if options.fast_gpu and not options.gpu_ranks:
        raise UsageError("fast_gpu needs gpu_ranks")
    if options.update_vocab and not (
        options.train_from and options.reset_optim in ("states", "all")
    ):
        raise UsageError("update_vocab needs train_from, and reset_optim: states or all")
    for name in ("dropout", "attention_dropout"):
        if len(getattr(options, name)) not in (1, len(options.dropout_steps)):
            raise UsageError(f"{name} needs one rate, or one for each of dropout_steps")
    if len(options.accum_count) != len(options.accum_steps) or min(options.accum_count) < 1:
        raise UsageError("accum_count needs one count, of 1 or more, for each of accum_steps")
    shares = (*options.dropout, *options.attention_dropout, options.label_smoothing)
    if not all(0 <= share < 1 for share in (*shares, options.token_dropout, options.average_decay)):
        raise UsageError("dropout, label_smoothing and average_decay must be from 0 to below 1")
    builds_vocab = options.update_vocab or not options.train_from
    if options.share_embeddings and builds_vocab and not options.share_vocab:
        raise UsageError("share_embeddings needs share_vocab")
    if options.decay_method.startswith("noam") and options.hidden_size < 1:
        raise UsageError("the noam schedules need hidden_size")
    require_at_least(options, 1, "batch_size_multiple", "average_every", "transformer_ff")
    require_at_least(options, 1, "warmup_steps", "decay_steps")
    require_at_least(options, 0, "train_steps", "valid_epochs", "learning_rate", "n_src_feats")
    require_at_least(options, 0, "train_epochs", "consistency", "weight_decay")
    require_at_least(options, 1, "batch_size", "valid_batch_size", "bucket_size")
    require_at_least(options, 1, "enc_layers", "dec_layers", "enc_hid_size", "dec_hid_size")
    require_at_least(options, 1, "src_word_vec_size", "tgt_word_vec_size", "vocab_size_multiple")
