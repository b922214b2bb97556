"""A character in its sentence, and the questions that a rule of pronunciation asks about it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import regex

from onmt_ext.text.pinyin.lexicon import part_of_speech

type Rule = Callable[["Place"], str | None]  # None leaves the choice to others

_REACH = 12  # characters on each side, so that time is linear in a line's length


class Place(NamedTuple):
    text: str
    at: int
    words: list[str]
    index_of_word: int
    offset: int  # in its word
    piece: str  # the dictionary's phrase that covers it, or else the character
    usual: str  # the dictionary's reading

    @property
    def word(self) -> str:
        return self.words[self.index_of_word]

    @property
    def before(self) -> str:
        """The part of its word before it, or else the previous word."""
        return self.word[: self.offset] if self.offset else self._neighbour(-1)

    @property
    def after(self) -> str:
        return self.word[self.offset + 1 :] or self._neighbour(1)

    @property
    def is_alone(self) -> bool:
        """Whether it is in no listed word. jieba makes up words, such as 我得 and 地走."""
        return len(self.word) == 1 or not part_of_speech(self.word)

    def follows(self, pattern: str) -> bool:
        before = self.text[max(self.at - _REACH, 0) : self.at]
        return _compiled(f"(?r)(?:{pattern})").match(before) is not None

    def precedes(self, pattern: str) -> bool:
        return _compiled(pattern).match(self.text[self.at + 1 : self.at + 1 + _REACH]) is not None

    def _neighbour(self, step: int) -> str:
        """Spaces, as around a Latin word, are passed over."""
        for index in (self.index_of_word + step, self.index_of_word + 2 * step):
            if 0 <= index < len(self.words) and self.words[index] != " ":
                return self.words[index]
        return ""


def is_a(word: str, *tags: str) -> bool:
    """Whether its part of speech begins with one of these."""
    return part_of_speech(word).startswith(tags)


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.V1)
