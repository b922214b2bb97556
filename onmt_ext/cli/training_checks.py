"""From the options as they were given to ones that a run can follow."""

from argparse import Namespace

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli.stock import StrictParser
from onmt_ext.cli.training_options import SUPPORTED
from onmt_ext.config import require_at_least
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.models.config import ModelConfig
from onmt_ext.training.optimizer import OPTIMIZER_OPTIONS

_SHARES = ("dropout", "attention_dropout", "token_dropout", "label_smoothing", "average_decay")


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


def inherit(parser: StrictParser, options: Namespace, start: Checkpoint) -> None:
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


def check(parser: StrictParser, options: Namespace) -> None:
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
    for name in _SHARES:
        shares = getattr(options, name)
        if not all(0 <= share < 1 for share in (shares if isinstance(shares, list) else [shares])):
            raise UsageError(f"{name} must be from 0 to below 1")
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
