"""Gives each subword the features of its word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.markup import BEGIN_UPPER, CAPITALIZED, CASE_MARKUP, END_UPPER
from onmt_ext.text.tokens import JOINER, SPACE


@dataclass(frozen=True, kw_only=True)
class InferFeats(Transform):
    """Gives each subword the inline features of its word. It follows a subword transform."""

    reversible_tokenization: Literal["joiner", "spacer"] = option(
        "joiner", "Which marks tell where a word's subwords end: ￭ at a cut, or ▁ at a space."
    )

    def apply(self, example: Example, context: Context) -> Example:
        if not (example.src_feats and example.src_words):
            return example
        if self.reversible_tokenization == "joiner":
            starts = list(_starts_by_joiner(example.src, example.src_words))
        else:
            starts = _starts_by_spacer(example.src)
        words = list(accumulate(starts[1:], initial=0)) if starts else []
        if words and words[-1] >= len(example.src_feats[0]):
            raise UsageError(
                "inferfeats finds more words than the line has; reversible_tokenization is "
                f"{self.reversible_tokenization}, and the subwords need those marks"
            )
        example.src_feats = [[labels[word] for word in words] for labels in example.src_feats]
        return example


def _starts_by_joiner(tokens: Sequence[str], words: Sequence[str]) -> Iterator[bool]:
    """Whether each token begins a word. A token that is a whole word has no marks, only text."""
    count, is_whole = 0, True
    last = before_last = ""
    for token in tokens:
        is_next_word = count < len(words) and token == words[count]
        is_announced = (
            last.endswith(JOINER)
            or last in (CAPITALIZED, BEGIN_UPPER)
            or (last == END_UPPER and before_last.endswith(JOINER))
        )
        leans_left = token.startswith(JOINER) or token == END_UPPER
        is_start = (is_whole or not is_announced) and (is_next_word or not leans_left)
        if is_start:
            count, is_whole = count + 1, is_next_word
        yield is_start
        last, before_last = token, last


def _starts_by_spacer(tokens: Sequence[str]) -> list[bool]:
    """Whether each token begins a word.

    OpenNMT-py overlooks a spacer that follows case markup, and the last one that stands alone.
    So do we, since its models learnt from the labels that this gives.
    """
    is_markup = [token.replace(SPACE, "") in CASE_MARKUP for token in tokens]
    starts = [
        SPACE in token
        and (index + 1 < len(tokens) if is_markup[index] else not is_markup[index - 1])
        for index, token in enumerate(tokens)
    ]
    if alone := [index for index, token in enumerate(tokens) if token == SPACE and index > 1]:
        starts[alone[-1]] = False
    return starts
