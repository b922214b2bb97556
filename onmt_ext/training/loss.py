"""The joint loss, `-log P(words | X) - log P(pinyin | X)`, and its running totals."""

import math
from functools import partial
from typing import NamedTuple, Self

import torch
from onmt.utils import Statistics
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.model import Branch, Model
from onmt_ext.models.pointer import pooled, with_copies
from onmt_ext.training.batches import Batch, Rows
from onmt_ext.training.corpus import Corpus


def branch_loss(
    branch: Branch,
    encoded: Encoded,
    source: Tensor,
    history: Tensor,
    scored: Tensor,
    gold: Tensor,
    objective: kernels.Objective,
) -> kernels.Losses:
    """One decoder's share, on its own gold history. The tensors are one stream of a `Batch`."""

    def unpadded(tensor: Tensor) -> Tensor:
        return tensor.flatten(0, 1).index_select(0, scored)  # (tokens, ...)

    outputs = branch.decoder(history, encoded)  # (batch, target, size)
    loss = partial(kernels.generator_loss, unpadded(outputs), branch.generator, gold, objective)
    if branch.pointer is None:
        return loss()
    copyable = branch.pointer.start(encoded, source)
    scores = pooled(branch.pointer(outputs, history, copyable), copyable)
    ids = copyable.ids.expand_as(scores)
    return loss(partial(with_copies, scores=unpadded(scores), ids=unpadded(ids)))


def branch_losses(
    model: Model, batch: Batch, objective: kernels.Objective = kernels.Objective()
) -> list[kernels.Losses]:
    """The word decoder's losses, then the pinyin decoder's."""
    encoded = model.encoder(batch.source, batch.source_lengths)
    return [
        branch_loss(branch, encoded, batch.source, history, batch.scored, gold, objective)
        for branch, history, gold in zip(model.branches, batch.history, batch.gold, strict=True)
    ]


def reported_sums(losses: kernels.Losses) -> Tensor:
    """What `JointStatistics` wants of one branch: (2,)."""
    return torch.stack([losses.nll, losses.correct.to(losses.nll.dtype)])


class Counts(NamedTuple):
    sentences: int
    source_tokens: int
    target_tokens: int  # with </s>

    @classmethod
    def of(cls, corpus: Corpus, rows: Rows) -> Self:
        source, target = (int(side.lengths[rows].sum()) for side in (corpus.source, corpus.target))
        return cls(len(rows), source, target + len(rows))


class JointStatistics(Statistics):
    """Stock's statistics of the words, with the pinyin decoder's perplexity as a further metric."""

    PINYIN_PPL = "pinyin ppl"

    def __init__(self) -> None:
        super().__init__(computed_metrics={})
        self.pinyin_loss = 0.0

    def add(self, batches: list[Counts], sums: Tensor) -> None:
        """`sums` is (branches, 2), over all of these batches."""
        (loss, correct), *pinyin = sums.tolist()
        sentences, source_tokens, tokens = map(sum, zip(*batches, strict=True))
        self.update(Statistics(loss, len(batches), sentences, tokens, correct))
        self.n_src_words += source_tokens
        if pinyin:
            self.pinyin_loss += pinyin[0][0]
            perplexity = math.exp(min(self.pinyin_loss / self.n_words, 100))
            self.computed_metrics = {self.PINYIN_PPL: perplexity}
