"""The training loop: update, report, validate, save, stop."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.training import LoopConfig, StepConfig
from onmt_ext.data.batches import BatchSize, epoch_batches
from onmt_ext.data.corpus import Corpus
from onmt_ext.errors import OutOfMemoryError, UsageError
from onmt_ext.log import logger, terminal_bar
from onmt_ext.models.model import Model
from onmt_ext.training.average import MovingAverage
from onmt_ext.training.divergence import DivergenceWatch
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.process_group import ProcessGroup, ProcessLostError
from onmt_ext.training.progress import Progress, Scores
from onmt_ext.training.reports import Reporter
from onmt_ext.training.saver import Saver
from onmt_ext.training.signals import Interrupted, StopRequest
from onmt_ext.training.statistics import Statistics
from onmt_ext.training.updater import Draw, Updater
from onmt_ext.training.validation import Validation, is_better

_RUN_AHEAD = 50  # steps that `fast_gpu` queues before it looks at their losses
_WITH_WEIGHTS_WHOLE = (Interrupted, ProcessLostError, OutOfMemoryError)  # so the run can be saved


class _Chores(NamedTuple):
    """What is due after a step."""

    report: bool
    validate: bool
    save: bool
    finish: bool


@dataclass
class Trainer:
    config: LoopConfig
    step_config: StepConfig
    model: Model
    optimizer: Optimizer
    updater: Updater
    group: ProcessGroup
    average: MovingAverage | None
    corpus_of_epoch: Callable[[int], Corpus]
    validation: Validation | None
    progress: Progress
    template: Checkpoint  # the parts of a checkpoint that training does not change
    saver: Saver
    reporter: Reporter
    stop: StopRequest
    watch: DivergenceWatch
    _began: float = field(default_factory=time.monotonic)

    def run(self) -> bool:
        """Train to the limit or to an early stop. Returns False if a signal ended it."""
        config, draws = self.config, self._draws()
        statistics = Statistics()
        self.reporter.start()
        saved, total = self.optimizer.training_step - 1, config.train_steps or None
        with self.stop.listening(), terminal_bar("Training", "steps", total) as bar:
            while True:
                step = self.optimizer.training_step
                before = replace(self.progress)
                try:
                    due = self._step(step, draws, statistics)
                except _WITH_WEIGHTS_WHOLE as cause:
                    self.progress = before
                    self._settle(statistics)
                    if saved < self.optimizer.training_step - 1:
                        self._save()
                    if isinstance(cause, UsageError):
                        raise
                    return False
                if bar is not None:
                    ppl = f", ppl {statistics.perplexity:.1f}" if statistics.batches else ""
                    bar.set_postfix_str(f"epoch {before.epoch + 1}{ppl}", refresh=False)
                    bar.update(step - bar.n)

                if due.report:
                    self.reporter.training(step, self.optimizer.last_rate, statistics)
                    statistics = Statistics()
                last = due.finish
                if due.validate or last:
                    self.watch.check(is_last=last)
                if self.validation is not None and (due.validate or last):
                    with self._saving_if_out_of_memory():
                        self._validate(self.validation, step, due.validate)
                    if 0 < config.early_stopping <= self.progress.stalls:
                        logger.info(f"Early stop: {self.progress.stalls} validations with no gain")
                        last = True
                if due.save or last:
                    self._save()
                    saved = step
                if last or self.updater.stop_agreed:
                    return last

    def _step(self, step: int, draws: Iterator[Draw], statistics: Statistics) -> _Chores:
        config, epoch = self.step_config, self.progress.epoch
        schedules = (config.dropout, config.attention_dropout)
        rates = tuple(_scheduled(s, config.dropout_steps, step, s[0]) for s in schedules)
        count = self.group.size * _scheduled(config.accum_count, config.accum_steps, step, 1)
        while self.optimizer.training_step <= step:  # an update that is not finite is taken back
            batches = [next(draws) for _ in range(count)]
            self.optimizer.share_done = self.config.share_done(step - 1, batches[0].epochs_before)
            self.updater.update(batches, rates, lambda: self.stop.made)
            due = self._chores(step, epoch)
            if any(due) or not config.fast_gpu or _due(step, _RUN_AHEAD):
                self._settle(statistics)
        if self.average is not None:
            self.average.update(self.model, step)
        return due

    def _settle(self, statistics: Statistics) -> None:
        loss, tokens = statistics.loss, statistics.counts.target_tokens
        self.updater.settle(statistics)
        if new_tokens := statistics.counts.target_tokens - tokens:
            self.watch.add((statistics.loss - loss) / new_tokens)

    @contextmanager
    def _saving_if_out_of_memory(self) -> Iterator[None]:
        try:
            yield
        except OutOfMemoryError:
            self._save()
            raise

    def _draws(self) -> Iterator[Draw]:
        config, progress = self.step_config, self.progress
        size = BatchSize(config.batch_size, config.batch_type, config.batch_size_multiple)
        while True:
            with self.stop.interrupting():
                corpus = self.corpus_of_epoch(progress.epoch)
            epoch = epoch_batches(corpus, size, config.bucket_size, progress.seed, progress.epoch)
            seeds = np.random.SeedSequence([progress.seed, progress.epoch], spawn_key=[1])
            draws = list(zip(epoch, seeds.generate_state(len(epoch)).tolist(), strict=True))
            # A resumed run may have a larger batch size, and so fewer batches, than it had.
            for index in range(min(progress.batch, len(epoch) - 1), len(epoch)):
                epochs_before = progress.epoch + index / len(epoch)
                finished_epochs, progress.batch = divmod(index + 1, len(epoch))
                progress.epoch += finished_epochs
                yield Draw(corpus, *draws[index], epochs_before)
            del corpus  # before the next is read

    def _chores(self, step: int, epoch_before: int) -> _Chores:
        config, epoch = self.config, self.progress.epoch
        validate = _due(step, config.valid_steps)
        if every := config.valid_epochs:
            validate = epoch // every > epoch_before // every
        return _Chores(
            report=_due(step, config.report_every),
            validate=validate,
            save=_due(step, config.save_checkpoint_steps) or self.updater.stop_agreed,
            finish=config.share_done(step, epoch) >= 1,
        )

    def _validate(self, validation: Validation, step: int, scheduled: bool) -> None:
        def score() -> Scores:
            totals, metrics = validation(self._saved_model(), self.template)
            self.watch.check_validation(totals.cross_entropy)
            self.reporter.validation(step, self.optimizer.learning_rate(), totals, metrics)
            return {"ppl": totals.perplexity, "accuracy": totals.accuracy} | metrics

        progress, criteria = self.progress, self.config.early_stopping_criteria
        progress.scores = self.group.from_leader(score)
        if scheduled:  # or stopping and resuming would change the schedule
            progress.history = [*progress.history, (step, progress.scores)]
            if all(is_better(name, progress.scores[name], progress.to_beat) for name in criteria):
                progress.to_beat, progress.stalls = progress.scores, 0
            else:
                progress.stalls += 1
                self.optimizer.validation_stalled()
        if self.group.leads:
            self.saver.save_if_best(self._checkpoint(), progress.scores, criteria[0])

    def _save(self) -> None:
        self.watch.check()
        if self.group.leads:
            self.saver.save_step(self._checkpoint())

    def _saved_model(self) -> Model:
        return self.model if self.average is None else self.average.model

    def _checkpoint(self) -> Checkpoint:
        seconds = self.progress.seconds + time.monotonic() - self._began
        return replace(
            self.template,
            weights=self._saved_model().weights(),
            raw_weights=None if self.average is None else self.model.weights(),
            optimizer=self.optimizer.state_dict(),
            progress=asdict(replace(self.progress, seconds=seconds)),
        )


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0


def _scheduled[T](values: Sequence[T], after_steps: Sequence[int], step: int, at_first: T) -> T:
    reached = [value for value, after in zip(values, after_steps, strict=False) if step > after]
    return reached[-1] if reached else at_first
