"""A model's decoders, or an ensemble's, as scorers."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from onmt_ext.kernels.runtime import repays_sharing
from onmt_ext.models.decoder import Decoder, Memory, State
from onmt_ext.models.encoder import Encoder
from onmt_ext.models.model import Branch
from onmt_ext.models.pointer import Copyable, Pointer, pooled, with_copies
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch

DecoderState = tuple[State, Memory]
PointingState = tuple[DecoderState, Copyable]

# A table of `Decoder.embed` repays its time and memory for characters, not for 30,000 words.
_LARGEST_TABLE = 8192


class DecoderScorer:
    """`log p(y)` under one branch of a model."""

    def __init__(self, encoder: Encoder, branch: Branch) -> None:
        self.encoder = encoder
        self.decoder = branch.decoder
        self.generator = branch.generator
        self._projects = type(self.decoder).project_recurrent is not Decoder.project_recurrent

    def start(self, source: SourceBatch) -> DecoderState:
        hypotheses, memory = self.decoder.start(source.encoded_by(self.encoder))
        return self.decoder.project_recurrent(hypotheses), memory

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Prediction, DecoderState]:
        output, attention, state = self.advance(tokens, state)
        return Prediction(self.generator(output).log_softmax(-1), attention), state

    def advance(self, tokens: Tensor, state: DecoderState) -> tuple[Tensor, Tensor, DecoderState]:
        """The decoder's output, its attention, and the next state."""
        projected, memory = state
        output, attention, hypotheses = self.decoder.step(self._embed(tokens), projected, memory)
        return output, attention, (hypotheses, memory)

    def reorder(self, state: DecoderState, selection: Selection) -> DecoderState:
        hypotheses, memory = state
        memory = Memory(*map(selection.of_sentences, memory))
        if not (self._projects and repays_sharing(selection.parents)):
            return self.decoder.project_recurrent(
                tuple(map(selection.of_hypotheses, hypotheses))
            ), memory
        # About half of a beam are siblings of the other half.
        parents, places = selection.parents.unique(return_inverse=True)
        distinct, spread = Selection(parents[None], None), Selection(places, None)
        projected = self.decoder.project_recurrent(tuple(map(distinct.of_hypotheses, hypotheses)))
        return tuple(map(spread.of_hypotheses, projected)), memory

    def _embed(self, tokens: Tensor) -> Tensor:
        if self.generator.out_features <= _LARGEST_TABLE:
            return torch.embedding(self._table, tokens)
        if not repays_sharing(tokens):
            return self.decoder.embed(tokens)
        distinct, places = tokens.unique(return_inverse=True)
        return torch.embedding(self.decoder.embed(distinct[None])[0], places)

    @cached_property
    def _table(self) -> Tensor:
        ids = torch.arange(self.generator.out_features, device=self.generator.weight.device)
        return self.decoder.embed(ids[None])[0]  # (vocab, width)


class PhoneticScorer(DecoderScorer):
    """`log p_pinyin(σ(y))`, having read σ of the words chosen so far."""

    def __init__(self, encoder: Encoder, branch: Branch, sigma: Tensor) -> None:
        super().__init__(encoder, branch)
        self.sigma = sigma  # (target vocabulary,) of pinyin ids

    def step(self, tokens: Tensor, state: DecoderState) -> tuple[Prediction, DecoderState]:
        (scores, attention), state = super().step(self.sigma[tokens], state)
        by_word = scores.gather(2, self.sigma.expand(*tokens.shape, -1))
        return Prediction(by_word, attention), state


class PointingScorer:
    """`log p(y)` under a word decoder that can also copy from the source."""

    def __init__(self, words: DecoderScorer, pointer: Pointer) -> None:
        self.words = words
        self.pointer = pointer

    def start(self, source: SourceBatch) -> PointingState:
        encoded = source.encoded_by(self.words.encoder)
        return self.words.start(source), self.pointer.start(encoded, source.ids)

    def step(self, tokens: Tensor, state: PointingState) -> tuple[Prediction, PointingState]:
        decoding, copyable = state
        output, attention, decoding = self.words.advance(tokens, decoding)
        scores = self.pointer(output, tokens, copyable)  # (batch, beam, source)
        ids = copyable.ids.expand_as(scores)
        logits = with_copies(self.words.generator(output), pooled(scores, copyable), ids)
        log_probs = logits.log_softmax(-1)
        # Attention is on what is copied, as far as anything is.
        copied = (scores - logits[..., :1] + log_probs[..., :1]).exp()
        attention = copied + (1 - copied.sum(-1, keepdim=True)).clamp(min=0) * attention
        return Prediction(log_probs, attention), (decoding, copyable)

    def reorder(self, state: PointingState, selection: Selection) -> PointingState:
        decoding, copyable = state
        copyable = Copyable(*map(selection.of_sentences, copyable))
        return self.words.reorder(decoding, selection), copyable


class EnsembleScorer:
    """The mean of its members' log-probabilities, normalised, or of their probabilities."""

    def __init__(self, members: Sequence[Scorer[Any]], of_probabilities: bool) -> None:
        self.members = members
        self.of_probabilities = of_probabilities

    def start(self, source: SourceBatch) -> list[Any]:
        return [member.start(source) for member in self.members]

    def step(self, tokens: Tensor, states: list[Any]) -> tuple[Prediction, list[Any]]:
        steps = [m.step(tokens, state) for m, state in zip(self.members, states, strict=True)]
        scores, attention = map(torch.stack, zip(*(step[0] for step in steps), strict=True))
        if self.of_probabilities:
            scores = scores.logsumexp(0) - math.log(len(steps))
        else:
            scores = scores.mean(0).log_softmax(-1)
        return Prediction(scores, attention.mean(0)), [state for _, state in steps]

    def reorder(self, states: list[Any], selection: Selection) -> list[Any]:
        return [m.reorder(state, selection) for m, state in zip(self.members, states, strict=True)]
