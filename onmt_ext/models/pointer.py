"""A second way to write a token: by pointing at the source token whose Chinese form it is.

The source positions compete with the vocabulary in one softmax, so there is no gate to learn:

p(y) ∝ exp(logit_y) + Σ exp(score_j), over the positions j that copy to y
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.models.encoder import Encoded
from onmt_ext.text.tokens import PAD

_NEVER = -1e4  # a score; -inf would be NaN in a sentence with nothing to copy
_TINY = 1e-30


class Copyable(NamedTuple):
    """What the pointer reads of the source. All but the keys are (batch, 1, source)."""

    keys: Tensor  # (batch, source, size)
    ids: Tensor  # the target id that each position copies to, or the padding's
    ids_before: Tensor  # that of the position before it
    firsts: Tensor  # the first position that has the same id


class Pointer(nn.Module):
    copies: Tensor  # (source vocabulary,) of target ids

    def __init__(self, vocabs: Vocabularies, context_size: int, output_size: int) -> None:
        super().__init__()
        self.key = nn.Linear(context_size, output_size)
        self.carry_on = nn.Parameter(torch.zeros(output_size))
        self.nothing = vocabs.target[PAD]
        self.register_buffer("copies", torch.tensor(vocabs.copies), persistent=False)

    def start(self, encoded: Encoded, source: Tensor) -> Copyable:
        """`source` is (batch, source, 1 + features)."""
        keys = encoded.project(self.key.weight, self.key.bias) * self.key.out_features**-0.5
        ids = self.copies[source[:, None, :, 0]]
        firsts = (ids == ids.mT).byte().argmax(1, keepdim=True)
        return Copyable(kernels.for_padded_sums(keys), ids, F.pad(ids, (1, -1), value=-1), firsts)

    def forward(self, outputs: Tensor, previous: Tensor, source: Copyable) -> Tensor:
        """Scores (batch, any, source), from the decoder's outputs and the ids that it has read."""
        scores = (outputs.to(source.keys.dtype) @ source.keys.mT).to(outputs.dtype)
        # A name or a number is copied in order, however rare its characters.
        is_next = source.ids_before == previous.unsqueeze(2)
        scores = scores + is_next * (outputs * self.carry_on).sum(2, keepdim=True)
        return scores.masked_fill(source.ids == self.nothing, _NEVER)


def pooled(scores: Tensor, source: Copyable) -> Tensor:
    """The log-sum-exp of the positions that copy to one id, at the first of them."""
    top = scores.detach().amax(2, keepdim=True)
    firsts = source.firsts.expand_as(scores)
    sums = torch.zeros_like(scores).scatter_add(2, firsts, (scores - top).exp())
    return (sums.clamp(min=_TINY).log() + top).masked_fill(sums < _TINY, _NEVER)


def with_copies(logits: Tensor, scores: Tensor, ids: Tensor) -> Tensor:
    """`log(exp(logit) + exp(score))`. Logits are (..., vocab); `pooled` scores (..., source)."""
    gains = F.softplus(scores - logits.gather(-1, ids))
    return logits.scatter_add(-1, ids, gains.to(logits.dtype))
