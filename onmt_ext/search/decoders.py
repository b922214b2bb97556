"""A model's decoders, as scorers."""

from functools import cached_property

import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.models.decoder import Memory, State
from onmt_ext.models.encoder import Encoder
from onmt_ext.models.model import Branch
from onmt_ext.search.scorer import Prediction, Selection, SourceBatch

DecoderState = tuple[State, Memory]

# A table of `Decoder.read` repays its time and memory for characters, not for 30,000 words.
_LARGEST_TABLE = 8192


class DecoderScorer:
    """`log p(y)` under one branch of a model."""

    def __init__(self, encoder: Encoder, branch: Branch) -> None:
        self.encoder = encoder
        self.decoder = branch.decoder
        self.generator = branch.generator

    def start(self, source: SourceBatch) -> DecoderState:
        return self.decoder.start(source.encoded_by(self.encoder))

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Prediction, DecoderState]:
        hypotheses, memory = state
        output, attention, hypotheses = self.decoder.step(self._read(tokens), hypotheses, memory)
        logits = kernels.linear(output, self.generator.weight, self.generator.bias)
        return Prediction(logits.log_softmax(-1), attention), (hypotheses, memory)

    def reorder(self, state: DecoderState, selection: Selection) -> DecoderState:
        hypotheses, memory = state
        return (
            tuple(map(selection.of_hypotheses, hypotheses)),
            Memory(*map(selection.of_sentences, memory)),
        )

    def _read(self, tokens: Tensor) -> Tensor:
        if self.generator.out_features > _LARGEST_TABLE:
            return self.decoder.read(tokens)
        return torch.embedding(self._table, tokens)

    @cached_property
    def _table(self) -> Tensor:
        ids = torch.arange(self.generator.out_features, device=self.generator.weight.device)
        return self.decoder.read(ids[None])[0]  # (vocab, width)


class PhoneticScorer(DecoderScorer):
    """`log p_pinyin(σ(y))`, having read σ of the words chosen so far."""

    def __init__(self, encoder: Encoder, branch: Branch, sigma: Tensor) -> None:
        super().__init__(encoder, branch)
        self.sigma = sigma  # (target vocabulary,) of pinyin ids

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Prediction, DecoderState]:
        (scores, attention), state = super().step(self.sigma[tokens], state)
        by_word = scores.gather(2, self.sigma.expand(*tokens.shape, -1))
        return Prediction(by_word, attention), state
