"""What a translator gives, and how the translations of pieces make that of the whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from onmt_ext.text.lookup import token_pinyin
from onmt_ext.text.tokens import strip_subword_marks

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the weighted sum of all scorers, after the penalties
    tokens: tuple[str, ...] = ()
    cut_short: bool = False
    source_tokens: tuple[str, ...] = ()
    attention: "Tensor | None" = field(default=None, compare=False)  # (tokens and </s>, source)
    pieces: tuple["Translation", ...] = ()  # of a text that was split; they have the attention
    word_score: float | None = None  # log-probabilities, with no weight and no penalty
    phonetic_score: float | None = None
    phonetic_attention: "Tensor | None" = field(default=None, compare=False)
    alternatives: tuple["Translation", ...] = ()  # the rest of the n-best list
    sigma_labels: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def pinyin(self) -> tuple[str, ...]:
        """For each token, the phonetic decoder's label, or without one its reading in context."""
        return self.sigma_labels or tuple(token_pinyin([*map(strip_subword_marks, self.tokens)]))


def combined(parts: Sequence[Translation], text: str, mean_score: bool) -> Translation:
    spoken = [part for part in parts if part.source_tokens] or parts  # a blank line has no score
    return Translation(
        text,
        sum(part.score for part in parts) / (len(spoken) if mean_score else 1),
        tuple(token for part in parts for token in part.tokens),
        any(part.cut_short for part in parts),
        tuple(token for part in parts for token in part.source_tokens),
        pieces=tuple(piece for part in parts for piece in part.pieces or [part]),
        word_score=_total(part.word_score for part in parts),
        phonetic_score=_total(part.phonetic_score for part in parts),
        sigma_labels=tuple(label for part in parts for label in part.sigma_labels),
    )


def _total(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) if known else None
