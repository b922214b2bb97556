"""The joint loss, `-log P(words | X) - log P(pinyin | X)`, and its running totals."""

import math

import torch
from onmt.utils import Statistics

from onmt_ext import kernels
from onmt_ext.models.model import Model
from onmt_ext.training.batches import Batch


def branch_losses(model: Model, batch: Batch, smoothing: float = 0.0) -> list[kernels.Losses]:
    """The word decoder's losses, then the pinyin decoder's. Each reads its own gold history."""
    encoded = model.encoder(batch.source, batch.source_lengths)
    losses = []
    for branch, history, gold in zip(model.branches, batch.history, batch.gold, strict=True):
        outputs = branch.decoder(history, encoded)  # (batch, target, size)
        outputs = outputs.flatten(0, 1).index_select(0, batch.scored)  # (tokens, size)
        losses.append(kernels.generator_loss(outputs, branch.generator, gold, smoothing))
    return losses


def joint_objective(losses: list[kernels.Losses]) -> torch.Tensor:
    return torch.stack([loss.objective for loss in losses]).sum()


class JointStatistics(Statistics):
    """Stock's statistics of the words, with the pinyin decoder's perplexity as a further metric."""

    PINYIN_PPL = "pinyin ppl"

    def __init__(self) -> None:
        super().__init__(computed_metrics={})
        self.pinyin_loss = 0.0

    def add(self, batch: Batch, losses: list[kernels.Losses]) -> None:
        words, *pinyin = losses
        sentences, tokens = len(batch.source), len(batch.scored)
        self.update(Statistics(words.nll.item(), 1, sentences, tokens, words.correct.item()))
        self.n_src_words += int(batch.source_lengths.sum())
        if pinyin:
            self.pinyin_loss += pinyin[0].nll.item()
            perplexity = math.exp(min(self.pinyin_loss / self.n_words, 100))
            self.computed_metrics = {self.PINYIN_PPL: perplexity}
