"""Running totals of the loss, and the scores that come of them."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from torch import Tensor

from onmt_ext.data.batches import Rows
from onmt_ext.data.corpus import Corpus


class Counts(NamedTuple):
    sentences: int = 0
    source_tokens: int = 0
    target_tokens: int = 0  # with </s>

    @classmethod
    def of(cls, corpus: Corpus, rows: Rows) -> Self:
        source, target = (int(side.lengths[rows].sum()) for side in (corpus.source, corpus.target))
        return cls(len(rows), source, target + len(rows))


@dataclass
class Statistics:
    batches: int = 0
    counts: Counts = field(default_factory=Counts)
    loss: float = 0.0  # the words' negative log-likelihood
    correct: float = 0.0
    pinyin_loss: float | None = None
    began: float = field(default_factory=time.monotonic)

    def add(self, batches: list[Counts], sums: Tensor) -> None:
        """`sums` is (branches, 2): each one's loss and right guesses over all of these batches."""
        (loss, correct), *pinyin = sums.tolist()
        self.batches += len(batches)
        self.counts = Counts(*map(sum, zip(self.counts, *batches, strict=True)))
        self.loss += loss
        self.correct += correct
        if pinyin:
            self.pinyin_loss = (self.pinyin_loss or 0.0) + pinyin[0][0]

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / self.counts.target_tokens

    @property
    def cross_entropy(self) -> float:
        return self.loss / self.counts.target_tokens

    @property
    def perplexity(self) -> float:
        return self._perplexity(self.loss)

    @property
    def pinyin_perplexity(self) -> float | None:
        return None if self.pinyin_loss is None else self._perplexity(self.pinyin_loss)

    def _perplexity(self, loss: float) -> float:
        return math.exp(min(loss / self.counts.target_tokens, 100))
