"""One update of the weights, from some batches, shared among a group of processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_ext.data.batches import Rows
from onmt_ext.data.corpus import Corpus
from onmt_ext.errors import OutOfMemoryError, UsageError
from onmt_ext.kernels.memory import if_it_fits, out_of_memory_as
from onmt_ext.kernels.runtime import seed_device, to_host
from onmt_ext.log import logger
from onmt_ext.models.dropout import set_dropout
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.process_group import ProcessGroup
from onmt_ext.training.statistics import Counts, Statistics

_ATTEMPTS = 10  # at one step, each with the next batch, before a loss that is not finite is final
_NO_ROOM = (
    "out of memory with the gradients alone; lower hidden_size, layers or the vocabulary sizes"
)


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
    """`update` queues work for the device. `settle` waits to learn how it went."""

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
        own = draws[self.group.rank :: self.group.size]
        while (sums := if_it_fits(lambda: self._differentiate(own, rates), model.device)) is None:
            self.gradients.use_less_memory()

        self.stop_agreed = self.group.any(wants_stop())
        counts = [Counts.of(corpus, rows) for corpus, rows, *_ in draws]
        normaliser = sum(c.target_tokens if self.by_tokens else c.sentences for c in counts)
        with out_of_memory_as(OutOfMemoryError, _NO_ROOM):
            self.group.add_up([sums, *self.optimizer.gradients()])
            is_finite = self.optimizer.step_if_finite(sums.sum(), normaliser)
        self._outcomes.append(_Outcome(counts, sums, is_finite))

    def _differentiate(self, draws: Sequence[Draw], rates: tuple[float, ...]) -> Tensor:
        """From no gradient at all, so that an attempt that failed leaves no trace."""
        self.optimizer.clear_gradients(keep_memory=self.gradients.replays)
        sums = []
        for corpus, rows, seed, _ in draws:
            seed_device(seed, self.gradients.model.device)
            sums.append(self.gradients.add(corpus, rows, rates))
        return torch.stack(sums).sum(0)

    def settle(self, statistics: Statistics) -> None:
        """Count the updates so far. One that was not finite gives its step back."""
        outcomes, self._outcomes = self._outcomes, []
        if not outcomes:
            return
        fetched = to_host(*(tensor for o in outcomes for tensor in (o.sums, o.is_finite)))
        for index, (sums, is_finite) in enumerate(batched(fetched, 2)):
            if is_finite:
                self._failures = 0
                statistics.add(outcomes[index].counts, sums)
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
