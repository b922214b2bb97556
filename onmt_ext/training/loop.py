"""The training loop: update, report, validate, save, stop."""

import math
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from onmt.utils import ReportMgr
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import random_state, select_dtype
from onmt_ext.log import logger, progress_bar
from onmt_ext.models.model import Model
from onmt_ext.training.batches import Batch, BatchSize, epoch_batches, group_by_length, make_batch
from onmt_ext.training.corpus import Corpus
from onmt_ext.training.loss import JointStatistics, branch_losses, joint_objective
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.saver import Saver


@dataclass(frozen=True)
class LoopConfig(Config):
    model_dtype: str
    batch_size: int
    batch_type: str
    bucket_size: int
    accum_count: Sequence[int]
    accum_steps: Sequence[int]
    normalization: str
    label_smoothing: float
    train_steps: int
    valid_steps: int
    valid_epochs: int
    valid_batch_size: int
    early_stopping: int
    save_checkpoint_steps: int
    report_every: int

    def batches_per_update(self, step: int) -> int:
        schedule = zip(self.accum_steps, self.accum_count, strict=True)
        return [1, *(count for start, count in schedule if step > start)][-1]


@dataclass
class Progress:
    """Where a run stands. With the weights and the optimiser, this resumes it."""

    seed: int
    epoch: int = 0
    batch: int = 0  # the next one of this epoch
    perplexity: float = math.inf  # at the latest validation
    to_beat: float = math.inf  # the lowest of the scheduled validations
    stalls: int = 0  # scheduled validations since then
    random_state: Tensor | None = None


@dataclass
class Trainer:
    config: LoopConfig
    model: Model
    optimizer: Optimizer
    corpus: Corpus
    valid: Corpus | None
    progress: Progress
    template: Checkpoint  # the parts of a checkpoint that training does not change
    saver: Saver
    reporter: ReportMgr

    def __post_init__(self) -> None:
        self.dtype = select_dtype(self.config.model_dtype, self.model.device)

    def run(self) -> bool:
        """Train until `train_steps` or early stopping. Returns False if a signal ended it."""
        config, batches = self.config, self._batches()
        statistics = JointStatistics()
        self.reporter.start()
        done, total = self.optimizer.training_step - 1, config.train_steps or None
        with _stop_signal() as stop, progress_bar("Training", "steps", total=total) as bar:
            bar.update(done)
            while True:
                step, rate = self.optimizer.training_step, self.optimizer.learning_rate()
                epoch = self.progress.epoch
                count = config.batches_per_update(step)
                self._update([next(batches) for _ in range(count)], statistics)
                bar.set_postfix_str(f"epoch {epoch + 1}, ppl {statistics.ppl():.1f}", False)
                bar.update()

                last = step == config.train_steps
                if _due(step, config.report_every):
                    self.reporter.report_training(step, config.train_steps, rate, None, statistics)
                    statistics = JointStatistics()
                scheduled = self._validation_due(step, epoch)
                if self.valid is not None and (scheduled or last):
                    self._validate(self.valid, step)
                    if scheduled:  # or stopping and resuming would change the schedule
                        self._count_stalls()
                    self.saver.save_if_best(self._checkpoint(), self.progress.perplexity)
                    if 0 < config.early_stopping <= self.progress.stalls:
                        logger.info(f"Early stop: {self.progress.stalls} validations with no gain")
                        last = True
                if last or stop.is_set() or _due(step, config.save_checkpoint_steps):
                    self.saver.save_step(self._checkpoint(), step)
                if last or stop.is_set():
                    return last

    def _update(self, batches: list[Batch], statistics: JointStatistics) -> None:
        by_tokens = self.config.normalization == "tokens"
        normaliser = sum(len(batch.scored if by_tokens else batch.source) for batch in batches)
        self.model.train()
        self.optimizer.zero_grad()
        for batch in batches:
            with kernels.Plan(self.dtype).active():
                losses = branch_losses(self.model, batch, self.config.label_smoothing)
            objective = joint_objective(losses) / normaliser
            if not objective.isfinite():
                raise UsageError(
                    f"the loss is not finite at step {self.optimizer.training_step}; "
                    "lower learning_rate or max_grad_norm"
                )
            objective.backward()
            statistics.add(batch, losses)
        self.optimizer.step()

    def _batches(self) -> Iterator[Batch]:
        size, progress = BatchSize(self.config.batch_size, self.config.batch_type), self.progress
        while True:
            epoch = epoch_batches(
                self.corpus, size, self.config.bucket_size, progress.seed, progress.epoch
            )
            # A resumed run may have a larger batch size, and so fewer batches, than it had.
            for index in range(min(progress.batch, len(epoch) - 1), len(epoch)):
                finished_epochs, progress.batch = divmod(index + 1, len(epoch))
                progress.epoch += finished_epochs
                yield make_batch(self.corpus, epoch[index], self.template.vocabs, self.model.device)

    def _validation_due(self, step: int, epoch_before: int) -> bool:
        every = self.config.valid_epochs
        if every:
            return self.progress.epoch // every > epoch_before // every
        return _due(step, self.config.valid_steps)

    @torch.no_grad()
    def _validate(self, valid: Corpus, step: int) -> None:
        self.model.eval()
        statistics = JointStatistics()
        size = BatchSize(self.config.valid_batch_size, self.config.batch_type)
        with kernels.Plan(self.dtype).active():
            for rows in group_by_length(valid, np.arange(sum(valid.sizes)), size):
                batch = make_batch(valid, rows, self.template.vocabs, self.model.device)
                statistics.add(batch, branch_losses(self.model, batch))
        self.reporter.report_step(self.optimizer.learning_rate(), None, step, None, statistics)
        if perplexity := statistics.computed_metrics.get(statistics.PINYIN_PPL):
            logger.info(f"Validation pinyin perplexity: {perplexity:g}")
        self.progress.perplexity = statistics.ppl()

    def _count_stalls(self) -> None:
        progress = self.progress
        if progress.perplexity < progress.to_beat:
            progress.to_beat, progress.stalls = progress.perplexity, 0
        else:
            progress.stalls += 1
            self.optimizer.validation_stalled()

    def _checkpoint(self) -> Checkpoint:
        self.progress.random_state = random_state(self.model.device)
        return replace(
            self.template,
            weights=self.model.state_dict(),
            optimizer=self.optimizer.state_dict(),
            progress=asdict(self.progress),
        )


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0


@contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    """Turn SIGINT and SIGTERM into a flag, so that the step in hand is finished and saved."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
