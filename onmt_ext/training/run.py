"""Sets up a training run, new or resumed, and runs it."""

import math
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import torch

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.training import Criterion, TrainConfig
from onmt_ext.data.batches import BatchSize
from onmt_ext.data.fingerprint import OPTIONS, TRAINING
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.kernels import Objective
from onmt_ext.kernels.runtime import own_random_state, select_dtype
from onmt_ext.log import logger, logging_later_to
from onmt_ext.models.dropout import set_embedding_dropout
from onmt_ext.models.model import Model
from onmt_ext.training.average import MovingAverage
from onmt_ext.training.data import TrainingData
from onmt_ext.training.divergence import DivergenceWatch
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.job import Job
from onmt_ext.training.loop import Trainer
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.process_group import ProcessGroup
from onmt_ext.training.progress import require_same_run, starting_progress
from onmt_ext.training.reports import Reporter
from onmt_ext.training.saver import Saver
from onmt_ext.training.signals import StopRequest
from onmt_ext.training.updater import Updater
from onmt_ext.training.validation import Validation
from onmt_ext.training.weights import carry_over, freeze, initialise

_OTHER_PRECISION = 0.02  # how far bf16 on another processor could move a perplexity


def run(job: Job, group: ProcessGroup, stop: StopRequest) -> bool:
    """In each of the run's processes. Returns False if a signal cut it short."""
    log = job.config.log
    with ExitStack() as stack:
        path = log.log_file if group.leads else ""
        open_log = stack.enter_context(logging_later_to(path, log.log_file_level))
        stack.enter_context(own_random_state(group.device))
        stack.enter_context(torch.enable_grad())
        trainer = _build_trainer(job, group, stop, stack)
        open_log()
        parameters = sum(weight.numel() for weight in trainer.model.parameters())
        place = f"on {group.device} in {trainer.updater.gradients.dtype}"
        processes = f", in {group.size} processes" if group.size > 1 else ""
        logger.info(f"Training {parameters:,} parameters {place}{processes}")
        finished = trainer.run()
        if (criterion := trainer.config.early_stopping_criteria[0]) in trainer.saver.best_scores:
            name = "perplexity" if criterion == "ppl" else criterion
            logger.info(f"Best validation {name}: {trainer.saver.best_scores[criterion]:g}")
    return finished


def _build_trainer(job: Job, group: ProcessGroup, stop: StopRequest, stack: ExitStack) -> Trainer:
    config, run, step = job.config, job.config.run, job.config.step
    saver = Saver(run.save_model, run.keep_checkpoint)
    continues = group.from_leader(lambda: stack.enter_context(saver.claim(run.train_from)))
    start = Checkpoint.load(run.train_from) if run.train_from else None
    if start is not None:
        _report_changes(job, start, continues)
    group.require_same(job.fingerprint.only(TRAINING), "corpora")
    kept = None if run.update_vocab else start
    dtype = select_dtype(step.model_dtype, group.device)
    progress = group.from_leader(lambda: starting_progress(run, config.loop, start, continues))
    for path in () if kept else (*config.weights.files, *config.vocab.pinyin_text):
        Path(path).stat()  # a missing one is reported before the corpus is read
    reporter = stack.enter_context(closing(Reporter(config.loop, group.leads)))

    data = TrainingData(job.corpora, start, config, progress.seed, group)
    stack.callback(data.close)
    progress.pairs = data.pairs
    job.require_limits_obeyed(*data.longest)

    torch.default_generator.manual_seed(progress.seed)
    model = kept.build_model() if kept else _new_model(config, data.vocabs, start)
    model.to(group.device)
    average = None
    if step.average_decay:
        average = MovingAverage(deepcopy(model), step.average_decay, step.average_every)
    if kept and kept.raw_weights and run.reset_optim == "none":
        model.load_weights(kept.raw_weights)
    set_embedding_dropout(model, step.embedding_dropout)
    freeze(model, config.weights)
    optimizer = Optimizer(model, config.optimizer, _kept_state(start, run.reset_optim))
    shapes = [tuple(weight.shape) for weight in model.parameters()]
    group.require_same(
        (step, config.loop, shapes, optimizer.training_step), "options or checkpoints"
    )
    group.copy_leaders(list(model.parameters()))

    objective = Objective(step.label_smoothing, step.consistency)
    gradients = Gradients(model, data.vocabs, dtype, objective, step.fast_gpu, step.token_dropout)
    # The model has not forgotten longer sentences that it saw before.
    length = max(data.sentence_length, start.sentence_length if start else 0)
    validation = _validation(job, data, dtype)
    if continues and start and not start.fingerprint:
        group.from_leader(lambda: _require_same_validation(validation, saver, group.device))
    if group.leads:
        data.write_vocabularies()
    return Trainer(
        config=config.loop,
        step_config=step,
        model=model,
        optimizer=optimizer,
        updater=Updater(gradients, optimizer, group, by_tokens=step.normalization == "tokens"),
        group=group,
        average=average,
        corpus_of_epoch=data.epoch,
        validation=validation,
        progress=progress,
        template=Checkpoint(
            job.options,
            data.vocabs,
            {},
            data.preprocessing,
            length,
            fingerprint=job.fingerprint,
            pinned=job.pinned,
        ),
        saver=saver,
        reporter=reporter,
        stop=stop,
        watch=DivergenceWatch(len(data.vocabs.target)),
    )


def _report_changes(job: Job, start: Checkpoint, continues: bool) -> None:
    if continues:
        require_same_run(job, start)
    if start.fingerprint is not None:
        for change in job.fingerprint.only(OPTIONS).changes_since(start.fingerprint):
            logger.info(f"Changed since {job.config.run.train_from}: {change}")
    for name, value in job.pinned.items():
        logger.info(f"{name} stays {value}, as it was when this run began")


def _require_same_validation(
    validation: Validation | None, saver: Saver, device: torch.device
) -> None:
    """A run with no fingerprint shows its validation corpus by its best checkpoint's score."""
    if validation is None or "ppl" not in saver.best_scores:
        return
    best, was = Checkpoint.load(saver.best_path), saver.best_scores["ppl"]
    totals, _ = replace(validation, metrics=())(best.build_model().to(device), best)
    if not math.isclose(totals.perplexity, was, rel_tol=_OTHER_PRECISION):
        raise UsageError(
            f"the validation corpus differs: {saver.best_path} has a perplexity of "
            f"{totals.perplexity:g} on it, and had {was:g}. "
            "For a new history, name a new -save_model"
        )


def _new_model(config: TrainConfig, vocabs: Vocabularies, start: Checkpoint | None) -> Model:
    model = Model(config.model, vocabs)
    initialise(model, vocabs, config.weights)
    if start is not None:
        carry_over(start, model, vocabs)
    return model


def _kept_state(start: Checkpoint | None, reset: str) -> dict[str, Any] | None:
    """What `reset_optim` leaves of the saved optimiser."""
    if start is None or not start.optimizer or reset == "all":
        return None
    return start.optimizer | {"optimizer": None} if reset == "states" else start.optimizer


def _validation(job: Job, data: TrainingData, dtype: torch.dtype) -> Validation | None:
    if job.corpora.valid is None or data.valid is None:
        return None
    loop = job.config.loop
    asked = {*loop.valid_metrics, *loop.early_stopping_criteria} - {"ppl", "accuracy"}
    metrics = [name for name in get_args(Criterion) if name in asked]
    size = BatchSize(loop.valid_batch_size, job.config.step.batch_type)
    pairs = list(job.corpora.valid.pairs())
    if "word_bleu" in metrics:  # its tokenizer may be missing, which must not wait for an epoch
        from onmt_ext.evaluation.languages import language_of
        from onmt_ext.evaluation.metrics import Scorer

        Scorer("word_bleu", language_of([[target for _, target in pairs]]))
    return Validation(data.valid, pairs, metrics, size, dtype)
