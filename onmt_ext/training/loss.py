"""The joint loss, `-log P(words | X) - log P(pinyin | X)`."""

from functools import partial

import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.model import Branch, Model
from onmt_ext.models.pointer import pooled, with_copies
from onmt_ext.training.tensors import Batch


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
    """What `Statistics` wants of one branch: (2,)."""
    return torch.stack([losses.nll, losses.correct.to(losses.nll.dtype)])
