"""What a decoder is: a pure step, which training scans and search calls."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.models.dropout import Dropout, EmbeddingDropout
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.encoder import Encoded

State = tuple[Tensor, ...]  # each (batch, beam, ...); the beam is 1 in training


class Memory(NamedTuple):
    """What attention reads. It has no beam axis: a sentence's hypotheses share it."""

    keys: Tensor  # (batch, source, key size)
    values: Tensor  # (batch, source, size)
    padding: Tensor  # (batch, 1, source)

    def attend(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, beam, source) to the context (batch, beam, size) and its weights."""
        weights = (scores + self.padding).softmax(-1, self.values.dtype)
        context = kernels.weighted_sum(weights, self.values)
        return kernels.cast(context, self.padding.dtype), kernels.cast(weights, self.padding.dtype)


class Step(NamedTuple):
    output: Tensor  # (batch, beam, output_size), for the generator
    attention: Tensor  # (batch, beam, source)
    state: State


class Decoder(nn.Module, ABC):
    def __init__(self, embeddings: Embeddings, output_size: int) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.output_size = output_size
        self.drop, self.drop_embedding = Dropout(), EmbeddingDropout()

    @abstractmethod
    def start(self, encoded: Encoded) -> tuple[State, Memory]:
        """The state before the first token, with a beam of 1, and the memory."""

    @abstractmethod
    def embed(self, ids: Tensor) -> Tensor:
        """All the work that depends on a token alone: (batch, any) to (batch, any, width).

        Training does it for every position at once, and search can keep it as a table.
        """

    def project_recurrent(self, state: State) -> State:
        """All the work that depends on the state alone.

        Search does it once for a hypothesis, however many of its continuations survive.
        """
        return state

    @abstractmethod
    def step(self, token: Tensor, projected: State, memory: Memory) -> Step:
        """Advance by one token, from the results of `embed` and `project_recurrent`."""

    def forward(self, history: Tensor, encoded: Encoded) -> Tensor:
        """Scan the step over gold ids (batch, target), to outputs (batch, target, output_size)."""
        state, memory = self.start(encoded)
        outputs = []
        # Time first, so that each step is contiguous.
        for token in self.embed(history.t()).unsqueeze(2).unbind():
            output, _, state = self.step(token, self.project_recurrent(state), memory)
            outputs.append(output)
        return torch.cat(outputs, 1)

    def look_up(self, ids: Tensor) -> Tensor:
        return self.drop_embedding(self.embeddings(ids.unsqueeze(2)))
