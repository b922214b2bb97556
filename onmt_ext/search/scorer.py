"""The interface between search and everything that has an opinion on the next token."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from torch import Tensor

from onmt_ext.models.encoder import Encoded, Encoder


@dataclass(frozen=True)
class SourceBatch:
    """The sentences being translated."""

    tokens: list[list[str]]  # for users' scorers; the search itself sees only ids
    ids: Tensor  # (batch, source, 1 + features), padded
    lengths: Tensor  # (batch,), on the CPU
    prefixes: Sequence[Sequence[int]] = ()  # the target ids that each must begin with
    seeds: Sequence[Sequence[int]] = ()  # for sampling
    _encoded: dict[Encoder, Encoded] = field(default_factory=dict, init=False, repr=False)

    def encoded_by(self, encoder: Encoder) -> Encoded:
        """The encoder runs once, however many scorers ask."""
        if encoder not in self._encoded:
            self._encoded[encoder] = encoder(self.ids, self.lengths)
        return self._encoded[encoder]

    def part(self, rows: slice) -> "SourceBatch":
        """Some of the sentences, with no more padding than they need and nothing encoded yet."""
        lengths = self.lengths[rows]
        ids = self.ids[rows, : int(lengths.max())]
        return SourceBatch(self.tokens[rows], ids, lengths, self.prefixes[rows], self.seeds[rows])


class Prediction(NamedTuple):
    scores: Tensor  # (batch, beam, target vocabulary); search may overwrite it
    attention: Tensor | None = None  # (batch, beam, source)


class Selection(NamedTuple):
    """Which hypotheses go on to the next step."""

    parents: Tensor  # (new batch, new beam): back-pointers into the old batch * beam
    sentences: Tensor | None  # (new batch,): the rows that remain, or None if all do

    def of_hypotheses(self, tensor: Tensor) -> Tensor:
        """(batch, beam, ...) to (new batch, new beam, ...)"""
        chosen = tensor.flatten(0, 1).index_select(0, self.parents.flatten())
        return chosen.unflatten(0, self.parents.shape)

    def of_sentences(self, tensor: Tensor) -> Tensor:
        """(batch, ...) to (new batch, ...). Free, unless a sentence has just finished."""
        return tensor if self.sentences is None else tensor.index_select(0, self.sentences)


class Scorer[State](Protocol):
    """Search adds up the weighted scores of its scorers. All that changes lives in the state."""

    def start(self, source: SourceBatch) -> State:
        """The state before the first token, when each sentence has one hypothesis."""

    def step(self, tokens: Tensor, state: State) -> tuple[Prediction, State]:
        """Read each hypothesis's last target id, (batch, beam), and score every next one."""

    def reorder(self, state: State, selection: Selection) -> State:
        """The state of the hypotheses that survived."""
