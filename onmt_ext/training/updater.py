"""One update of the weights, from some batches, shared among a group of processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_ext.data.batches import Rows
from onmt_ext.data.corpus import Corpus
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import seed_device
from onmt_ext.log import logger
from onmt_ext.models.dropout import set_dropout
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.process_group import ProcessGroup
from onmt_ext.training.statistics import Counts, Statistics

_ATTEMPTS = 10  # at one step, each with the next batch, before a loss that is not finite is final


class Draw(NamedTuple):
    """A batch as its epoch deals it."""

    corpus: Corpus
    rows: Rows
    seed: int  # of its dropout, which is then the same in any process and in a resumed run
    epochs_before: float = 0.0


class _Outcome(NamedTuple):
    counts: list[Counts]
    sums: Tensor
    is_finite: Tensor


@dataclass
class Updater:
    """`update` only queues work for the device. `settle` waits to learn how it went."""

    gradients: Gradients
    optimizer: Optimizer
    group: ProcessGroup
    by_tokens: bool  # whether the loss is a mean over tokens, or over sentences
    stop_agreed: bool = False
    _outcomes: list[_Outcome] = field(default_factory=list)
    _failures: int = 0  # in a row

    def update(
        self, draws: Sequence[Draw], rates: tuple[float, ...], wants_stop: Callable[[], bool]
    ) -> None:
        """Every process is given all the batches, and takes its share."""
        model = self.gradients.model
        set_dropout(model.train(), *rates)
        self.optimizer.clear_gradients(keep_memory=self.gradients.replays)
        own_sums = []
        for corpus, rows, seed, _ in draws[self.group.rank :: self.group.size]:
            seed_device(seed, model.device)
            own_sums.append(self.gradients.add(corpus, rows, rates))
        sums = torch.stack(own_sums).sum(0)

        self.stop_agreed = self.group.any(wants_stop())
        self.group.add_up([sums, *self.optimizer.gradients()])
        counts = [Counts.of(corpus, rows) for corpus, rows, *_ in draws]
        normaliser = sum(c.target_tokens if self.by_tokens else c.sentences for c in counts)
        is_finite = self.optimizer.step_if_finite(sums.sum(), normaliser)
        self._outcomes.append(_Outcome(counts, sums, is_finite))

    def settle(self, statistics: Statistics) -> None:
        """Count the updates so far. One that was not finite gives its step back."""
        outcomes, self._outcomes = self._outcomes, []
        for index, (counts, sums, is_finite) in enumerate(outcomes):
            if is_finite:
                self._failures = 0
                statistics.add(counts, sums)
                continue
            step = self.optimizer.training_step - len(outcomes) + index
            self.optimizer.take_back_step()
            self._failures += 1
            logger.warning(f"Step {step}: skipped a batch whose loss or gradient is not finite")
            if self._failures == _ATTEMPTS:
                raise UsageError(
                    f"at step {step} the loss was not finite for {_ATTEMPTS} batches in a row; "
                    "resume from the last checkpoint with a lower learning_rate or max_grad_norm"
                )
