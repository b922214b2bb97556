"""Sets up a training run, new or resumed, and runs it."""

import secrets
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from onmt.utils.report_manager import build_report_manager

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import METRICS
from onmt_ext.kernels import Objective
from onmt_ext.kernels.runtime import select_dtype
from onmt_ext.log import logger
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.model import Model
from onmt_ext.training.average import MovingAverage
from onmt_ext.training.batches import BatchSize
from onmt_ext.training.data import TrainingData
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.loop import LoopConfig, Progress, Trainer
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.reading import CorpusConfig
from onmt_ext.training.saver import Saver
from onmt_ext.training.team import Team
from onmt_ext.training.updater import Updater
from onmt_ext.training.validation import Validation
from onmt_ext.training.vocabularies import VocabConfig
from onmt_ext.training.weights import WeightsConfig, carry_over, freeze, initialise


@dataclass(frozen=True)
class RunConfig(Config):
    seed: int
    model_dtype: str
    save_model: str
    keep_checkpoint: int
    train_from: str
    reset_optim: str
    update_vocab: bool
    average_decay: float
    average_every: int
    valid_batch_size: int
    valid_metrics: Sequence[str]


def train(
    options: Namespace,
    corpora: Sequence[CorpusConfig],
    valid: CorpusConfig | None,
    start: Checkpoint | None,
    team: Team,
) -> bool:
    """Returns False if a signal cut the run short. `start` is the checkpoint of `train_from`.

    The options stay a Namespace this far because stock's builders and its checkpoints want one.
    """
    saver = Saver(options.save_model, options.keep_checkpoint)
    with ExitStack() as stack:
        continues = team.from_leader(lambda: stack.enter_context(saver.claim(options.train_from)))
        trainer = _build_trainer(options, corpora, valid, start, saver, continues, team, stack)
        parameters = sum(weight.numel() for weight in trainer.model.parameters())
        place = f"on {team.device} in {trainer.updater.gradients.dtype}"
        processes = f", in {team.size} processes" if team.size > 1 else ""
        logger.info(f"Training {parameters:,} parameters {place}{processes}")
        finished = trainer.run()
    if (criterion := trainer.config.early_stopping_criteria[0]) in saver.best_scores:
        name = "perplexity" if criterion == "ppl" else criterion
        logger.info(f"Best validation {name}: {saver.best_scores[criterion]:g}")
    return finished


def _build_trainer(
    options: Namespace,
    corpora: Sequence[CorpusConfig],
    valid: CorpusConfig | None,
    start: Checkpoint | None,
    saver: Saver,
    continues: bool,
    team: Team,
    stack: ExitStack,
) -> Trainer:
    config, loop = RunConfig.from_options(options), LoopConfig.from_options(options)
    model_config, weights = ModelConfig.from_options(options), WeightsConfig.from_options(options)
    device, dtype = team.device, select_dtype(config.model_dtype, team.device)
    progress = team.from_leader(lambda: _starting_progress(config, loop, start, continues))
    kept = start if start is not None and not config.update_vocab else None
    vocab_config = VocabConfig.from_options(options)
    for path in (*weights.files, *vocab_config.pinyin_text) if kept is None else ():
        Path(path).stat()  # a missing one is reported before the corpus is read

    data = TrainingData(corpora, valid, kept.vocabs if kept else vocab_config, progress.seed, team)
    stack.callback(data.close)

    torch.manual_seed(progress.seed)
    if kept is not None:
        model = kept.build_model()
    else:
        model = Model(model_config, data.vocabs)
        initialise(model, data.vocabs, weights)
        if start is not None:
            carry_over(start, model, data.vocabs)
    model.to(device)
    average = None
    if config.average_decay:
        average = MovingAverage(deepcopy(model), config.average_decay, config.average_every)
    if kept is not None and kept.raw_weights and config.reset_optim == "none":
        model.load_state_dict(kept.raw_weights)
    freeze(model, weights)
    optimizer = Optimizer.build(model, options, start)
    shapes = [tuple(weight.shape) for weight in model.parameters()]
    team.require_same((loop, shapes, optimizer.training_step), "options or checkpoints")
    team.copy_leaders(list(model.parameters()))
    objective = Objective(loop.label_smoothing, loop.consistency)
    gradients = Gradients(model, data.vocabs, dtype, objective, loop.fast_gpu, loop.token_dropout)
    reporter = build_report_manager(options, gpu_rank=team.rank)
    if reporter.tensorboard_writer is not None:
        stack.callback(reporter.tensorboard_writer.close)

    validation = None
    if valid is not None and data.valid is not None:
        asked = {*config.valid_metrics, *loop.early_stopping_criteria}
        metrics = [name for name in METRICS if name in asked]
        size = BatchSize(config.valid_batch_size, loop.batch_type)
        validation = Validation(data.valid, list(valid.pairs()), metrics, size, dtype)
    template = Checkpoint(options, data.vocabs, {}, data.preprocessing, data.sentence_length)
    if start is not None:  # the model has not forgotten longer sentences that it saw before
        template = replace(
            template, sentence_length=max(data.sentence_length, start.sentence_length)
        )
    return Trainer(
        config=loop,
        model=model,
        optimizer=optimizer,
        updater=Updater(gradients, optimizer, team, by_tokens=loop.normalization == "tokens"),
        team=team,
        average=average,
        corpus_of_epoch=data.epoch,
        validation=validation,
        progress=progress,
        template=template,
        saver=saver,
        reporter=reporter,
    )


def _starting_progress(
    config: RunConfig, loop: LoopConfig, start: Checkpoint | None, continues: bool
) -> Progress:
    progress = Progress(seed=config.seed if config.seed >= 0 else secrets.randbits(32))
    if start is None:
        return progress
    if continues and (config.reset_optim == "all" or config.update_vocab):
        raise UsageError(
            "reset_optim: all and update_vocab begin a new run, which needs a new -save_model; "
            "to continue this one, set reset_optim: none and drop update_vocab"
        )
    if config.reset_optim == "all":
        return progress

    if 0 < loop.train_steps <= start.step:
        raise UsageError(
            f"train_steps is {loop.train_steps}, but {config.train_from} is at step {start.step}"
        )
    if start.progress is not None:
        progress = Progress(**start.progress)
    if not continues:  # a new run may have new corpora
        progress.to_beat, progress.stalls, progress.history = {}, 0, []
        if loop.single_pass or loop.train_epochs:
            progress.epoch = progress.batch = 0
    if 0 < loop.train_epochs <= progress.epoch:
        raise UsageError(
            f"train_epochs is {loop.train_epochs}, but {config.train_from} has had {progress.epoch}"
        )
    if 0 < loop.early_stopping <= progress.stalls:
        raise UsageError(
            f"{config.train_from} stopped early, after {progress.stalls} validations with no gain; "
            "raise early_stopping to go on"
        )
    return progress
