"""The options of training, by section, and the checks between sections."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_type_hints

from onmt_ext.config.data import ModelName, VocabConfig
from onmt_ext.config.logs import LogConfig
from onmt_ext.config.model import ModelConfig
from onmt_ext.config.option import Config, Options, option
from onmt_ext.errors import UsageError

Criterion = Literal["ppl", "accuracy", "word_bleu", "char_bleu", "zh_bleu", "chrf", "ter"]


@dataclass(frozen=True, kw_only=True)
class RunConfig(ModelName):
    """Saving and resuming"""

    keep_checkpoint: int = option(-1, "How many step checkpoints to keep; -1 is all.", at_least=-1)
    train_from: str = option("", "A checkpoint to resume or to fine-tune.", common=True)
    reset_optim: Literal["none", "all", "states", "keep_states"] = option(
        "none",
        "What train_from forgets: nothing, the whole optimiser and the step, only the optimiser's "
        "running means, or only its settings.",
    )
    update_vocab: bool = option(
        False, "Add the corpus's new tokens to the vocabularies of train_from."
    )
    seed: int = option(-1, "The seed of all chance in the run; -1 draws one.", common=True)

    def check(self) -> None:
        if not self.keep_checkpoint:
            raise UsageError("keep_checkpoint: 0 would save nothing; give 1 or more, or -1 for all")
        if self.update_vocab and not (self.train_from and self.reset_optim in ("states", "all")):
            raise UsageError("update_vocab needs train_from, and reset_optim: states or all")


@dataclass(frozen=True, kw_only=True)
class WeightsConfig(Config):
    """The first weights"""

    param_init: float = option(0.1, "Draw weights evenly from minus this to this.", at_least=0)
    param_init_glorot: bool = option(False, "With param_init: 0, use uniform Glorot weights.")
    param_init_glorot_normal: bool = option(
        False, "Use Gaussian Glorot weights and zero biases, in place of param_init."
    )
    both_embeddings: str | None = option(
        None, "A GloVe or word2vec text file for both sides.", names_file=True
    )
    src_embeddings: str | None = option(None, "Such a file for the source.", names_file=True)
    tgt_embeddings: str | None = option(None, "Such a file for the target.", names_file=True)
    pre_word_vecs_enc: str | None = option(
        None, "A saved tensor with a row for each source token.", names_file=True
    )
    pre_word_vecs_dec: str | None = option(
        None, "A saved tensor with a row for each target token.", names_file=True
    )
    freeze_word_vecs_enc: bool = option(False, "Do not train the source's embedding.")
    freeze_word_vecs_dec: bool = option(False, "Do not train the target's embedding.")
    freeze_encoder: bool = option(False, "Of the encoder, train only the embeddings.")
    freeze_decoder: bool = option(False, "Of a decoder, train only the embedding.")

    def check(self) -> None:
        if not (self.param_init or self.param_init_glorot or self.param_init_glorot_normal):
            raise UsageError(
                "with param_init: 0, set param_init_glorot or param_init_glorot_normal"
            )
        if self.both_embeddings and (self.src_embeddings or self.tgt_embeddings):
            raise UsageError("give both_embeddings, or src_embeddings and tgt_embeddings")

    @property
    def files(self) -> list[str]:
        vectors = (self.both_embeddings, self.src_embeddings, self.tgt_embeddings)
        return [path for path in (*vectors, self.pre_word_vecs_enc, self.pre_word_vecs_dec) if path]


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig(Config):
    """The optimiser"""

    optim: Literal["sgd", "adagrad", "adadelta", "adam", "adafactor", "muon"] = option(
        "sgd", "The optimiser. muon leaves embeddings and vectors to Adam.", common=True
    )
    learning_rate: float = option(1.0, "The rate, before its schedule.", at_least=0, common=True)
    max_grad_norm: float = option(5.0, "Clip the gradient to this norm; 0 never.", at_least=0)
    adam_beta1: float = option(0.9, "The decay of Adam's mean gradient.", at_least=0, below=1)
    adam_beta2: float = option(0.999, "The decay of Adam's mean square.", at_least=0, below=1)
    adagrad_accumulator_init: float = option(0.0, "Where Adagrad's sums start.", at_least=0)
    weight_decay: float = option(0.0, "Decoupled weight decay, for optim: muon.", at_least=0)
    decay_method: Literal["none", "plateau", "linear", "noam", "noamwd", "rsqrt"] = option(
        "none",
        "The schedule of the rate. none lowers it in steps from start_decay_steps on, and plateau "
        "after each validation with no gain. linear rises for warmup_steps, and falls to 0 at the "
        "end of the run. noam rises and then falls with the step's square root, noamwd adds the "
        "steps of none to that, and rsqrt is level until it falls so.",
    )
    learning_rate_decay: float = option(
        0.5, "The factor each time the rate is lowered.", at_least=0
    )
    start_decay_steps: int = option(50000, "The step at which the rate is first lowered.")
    decay_steps: int = option(10000, "The steps between one lowering and the next.", at_least=1)
    warmup_steps: int = option(4000, "The steps before a schedule starts to fall.", at_least=1)

    def check(self) -> None:
        if self.weight_decay and self.optim != "muon":
            raise UsageError("weight_decay needs optim: muon")
        if self.decay_method in ("plateau", "linear"):
            for name in self.changes().keys() & {"start_decay_steps", "decay_steps"}:
                raise UsageError(f"{name} does not apply to decay_method: {self.decay_method}")


@dataclass(frozen=True, kw_only=True)
class StepConfig(Config):
    """A training step"""

    batch_size: int = option(64, "The size of a batch, in batch_type.", at_least=1, common=True)
    batch_type: Literal["sents", "tokens"] = option("sents", "Count sentences, or padded tokens.")
    batch_size_multiple: int = option(
        1, "A batch of tokens has a multiple of so many sentences.", at_least=1
    )
    bucket_size: int = option(262144, "The pairs that are sorted by length together.", at_least=1)
    accum_count: tuple[int, ...] = option(
        (1,), "The batches in one update, for each of accum_steps.", at_least=1
    )
    accum_steps: tuple[int, ...] = option((0,), "The step after which each accum_count applies.")
    normalization: Literal["sents", "tokens"] = option("sents", "What the loss is a mean over.")
    dropout: tuple[float, ...] = option(
        (0.3,), "One rate, or one for each of dropout_steps.", at_least=0, below=1
    )
    attention_dropout: tuple[float, ...] = option(
        (0.1,), "The rate on a Transformer's attention, likewise.", at_least=0, below=1
    )
    dropout_steps: tuple[int, ...] = option((0,), "The step after which each rate applies.")
    embedding_dropout: bool = option(
        True, "Whether dropout also falls on embeddings, as in OpenNMT-py."
    )
    token_dropout: float = option(
        0.0, "The share of source tokens, and of the decoder's input, to hide.", at_least=0, below=1
    )
    label_smoothing: float = option(
        0.0, "The share of probability that goes to wrong tokens.", at_least=0, below=1
    )
    consistency: float = option(
        0.0,
        "R-Drop: each batch runs twice, and the loss gains this times KL(p, q) + KL(q, p).",
        at_least=0,
    )
    average_decay: float = option(
        0.0,
        "Above 0, validate and save a moving average, which gives new weights this share.",
        at_least=0,
        below=1,
    )
    average_every: int = option(1, "The steps between updates of that average.", at_least=1)
    model_dtype: Literal["fp32", "bf16", "auto"] = option(
        "fp32",
        "The precision of multiplying by weights; all else stays in fp32. auto is bf16 where the "
        "hardware has it.",
    )
    fast_gpu: bool = option(
        False, "Use CUDA graphs, and do not wait for the GPU. Run make gpu-check first."
    )

    def check(self) -> None:
        for name in ("dropout", "attention_dropout"):
            if len(getattr(self, name)) not in (1, len(self.dropout_steps) or 1):
                raise UsageError(f"{name} needs one rate, or one for each of dropout_steps")
        if len(self.accum_count) != len(self.accum_steps):
            raise UsageError("accum_count needs one count for each of accum_steps")


@dataclass(frozen=True, kw_only=True)
class LoopConfig(Config):
    """Validating and stopping"""

    train_steps: int = option(100000, "Stop at this step; 0 never.", at_least=0, common=True)
    train_epochs: int = option(0, "Stop after so many epochs; 0 never.", at_least=0, common=True)
    single_pass: bool = option(False, "Stop after one pass over each corpus, whatever its weight.")
    valid_steps: int = option(10000, "The steps between validations.")
    valid_epochs: int = option(0, "Above 0, the epochs between them instead.", at_least=0)
    valid_batch_size: int = option(32, "The size of a batch in validation.", at_least=1)
    valid_metrics: tuple[Criterion, ...] = option((), "Further scores to report.")
    early_stopping: int = option(0, "Stop after so many validations with no gain; 0 never.")
    early_stopping_criteria: tuple[Criterion, ...] = option(
        ("ppl",), "A gain is one on all of these, and the first picks the best checkpoint."
    )
    save_checkpoint_steps: int = option(5000, "The steps between checkpoints.")
    report_every: int = option(50, "The steps between lines of the log.")
    tensorboard: bool = option(False, "Report to TensorBoard too. It needs the extra tensorboard.")
    tensorboard_log_dir: str = option("runs/onmt", "The folder for TensorBoard's runs.")

    def check(self) -> None:
        if not self.early_stopping_criteria:
            raise UsageError("early_stopping_criteria needs a score")

    def share_done(self, steps: int, epochs: float) -> float:
        """Of the run, by whichever of its limits is nearer."""
        most_epochs = 1 if self.single_pass else self.train_epochs
        return max(steps / (self.train_steps or math.inf), epochs / (most_epochs or math.inf))


@dataclass(frozen=True, kw_only=True)
class LaunchConfig(Config):
    """GPUs and processes"""

    gpu_ranks: tuple[int, ...] = option(
        (),
        "The index of the GPU or, with a world_size above 1, the ranks of this machine's GPUs.",
        common=True,
    )
    world_size: int = option(1, "The number of processes, on all machines.", at_least=1)
    gpu_backend: str = option("nccl", "How torch.distributed joins GPUs.")
    master_ip: str = option("localhost", "The address of rank 0, if there are several machines.")
    master_port: int = option(10000, "Its port.", at_least=0, at_most=65535)
    timeout: int = option(60, "The seconds that the processes have to meet.", at_least=1)

    @property
    def ranks(self) -> tuple[int, ...]:
        """Of this machine's processes. With no GPU, they are the whole world."""
        return self.gpu_ranks or tuple(range(self.world_size))


@dataclass(frozen=True)
class TrainConfig:
    """All but the corpora and their transforms."""

    run: RunConfig
    vocab: VocabConfig
    model: ModelConfig
    weights: WeightsConfig
    optimizer: OptimizerConfig
    step: StepConfig
    loop: LoopConfig
    launch: LaunchConfig
    log: LogConfig

    @classmethod
    def sections(cls) -> dict[str, type[Config]]:
        return get_type_hints(cls)

    @classmethod
    def from_options(cls, options: Options) -> Self:
        parts: dict[str, Any] = {k: v.from_options(options) for k, v in cls.sections().items()}
        return cls(**parts)

    def values(self) -> dict[str, Any]:
        parts = (getattr(self, entry.name).values() for entry in fields(self))
        return {name: value for part in parts for name, value in part.items()}

    def __post_init__(self) -> None:
        method, loop, model = self.optimizer.decay_method, self.loop, self.model
        if method == "linear" and not (loop.train_steps or loop.train_epochs or loop.single_pass):
            raise UsageError("decay_method: linear needs train_steps or train_epochs")
        if method.startswith("noam") and model.enc_hid_size != model.dec_hid_size:
            raise UsageError("the noam schedules need one hidden_size for both sides")
        if self.step.fast_gpu and not self.launch.gpu_ranks:
            raise UsageError("fast_gpu needs gpu_ranks")
        builds_vocab = self.run.update_vocab or not self.run.train_from
        if model.share_embeddings and builds_vocab and not self.vocab.share_vocab:
            raise UsageError("share_embeddings needs share_vocab")
