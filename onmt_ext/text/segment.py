"""Segmenters: raw text to tokens, and tokens back to the same text."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from onmt_ext.errors import needing_extra
from onmt_ext.text.tokens import JOINER, SPACE, escape, unescape

WordCutter = Callable[[str], list[str]]

# Word cutters drop or rewrite white space and control characters, so they never see any. Nor do
# they see more than 2,048 characters at once: jieba's time is quadratic, and MeCab crashes.
_RUNS = re.compile(r"([^\s\0-\x1f]{1,2048})|(.)", re.DOTALL)


class Segmenter(ABC):
    parts_chinese_words = False  # into characters, whose readings then depend on their neighbours

    @abstractmethod
    def split(self, text: str) -> list[str]:
        """Cut text into tokens."""

    @abstractmethod
    def join(self, tokens: list[str]) -> str:
        """Put tokens together as text."""

    def text_of(self, token: str) -> str:
        """The text of one token."""
        return unescape(token)

    def token_of(self, text: str) -> str:
        """One token that `join` turns into this text."""
        return escape(text)


class Presegmented(Segmenter):
    """Text that already has spaces between its tokens, as OpenNMT-py reads it."""

    def split(self, text: str) -> list[str]:
        return [token for token in text.split(" ") if token]

    def join(self, tokens: list[str]) -> str:
        return " ".join(tokens)

    def text_of(self, token: str) -> str:
        return token

    def token_of(self, text: str) -> str:
        return text


class Characters(Segmenter):
    """One token a code point. A space is the token `▁`."""

    parts_chinese_words = True

    def split(self, text: str) -> list[str]:
        return list(map(escape, text))

    def join(self, tokens: list[str]) -> str:
        return "".join(map(unescape, tokens))


class UnspacedWords(Characters):
    """Words of a language that is written without spaces. A space is the token `▁`."""

    def __init__(self, cut: WordCutter, parts_chinese_words: bool = False) -> None:
        self._cut = cut
        self.parts_chinese_words = parts_chinese_words

    def split(self, text: str) -> list[str]:
        return list(map(escape, self._pieces(text)))

    def _pieces(self, text: str) -> Iterator[str]:
        for run, separator in _RUNS.findall(text):
            words = self._cut(run) if run else [separator]
            yield from words if "".join(words) == (run or separator) else [run]


class SpacedWords(UnspacedWords):
    """Words of a language with spaces. One space is implied; `￭` marks where there is none."""

    def split(self, text: str) -> list[str]:
        pieces = super().split(text)
        tokens: list[str] = []
        for index, piece in enumerate(pieces):
            touches_previous = index > 0 and pieces[index - 1] != SPACE
            if piece == SPACE:
                if not (touches_previous and pieces[index + 1 : index + 2] not in ([], [SPACE])):
                    tokens.append(SPACE)
            elif not touches_previous:
                tokens.append(piece)
            elif piece[0].isalnum():
                # The mark goes on the punctuation, so that a word has one spelling.
                tokens[-1] += JOINER
                tokens.append(piece)
            else:
                tokens.append(JOINER + piece)
        return tokens

    def join(self, tokens: list[str]) -> str:
        parts = []
        for previous, token in zip([SPACE, *tokens], tokens, strict=False):
            touching = previous.endswith(JOINER) or token.startswith(JOINER)
            gap = "" if touching or SPACE in (previous, token) else " "
            parts.append(gap + unescape(token))
        return "".join(parts)


def chinese_words(text: str) -> list[str]:
    """jieba's default segmentation, which the papers' word BLEU is defined on."""
    return _jieba().lcut(text)


def _japanese_words(text: str) -> list[str]:
    return _mecab().parse(text).split()


@lru_cache(maxsize=1 << 16)
def _english_words(text: str) -> list[str]:
    return _onmt_tokenizer().tokenize(text)


# The dictionaries load on first use: most commands need one of them or none.
@cache
def _jieba() -> Any:
    with warnings.catch_warnings(action="ignore"):  # of its syntax, and of pkg_resources
        import jieba
    # Left to itself it would log, and trust any cache of a dictionary in the temporary folder.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


@cache
def _mecab() -> Any:
    with needing_extra("ja"):
        import fugashi
        import unidic_lite

    # Named outright: fugashi would prefer a full UniDic, if installed, which cuts differently.
    folder = unidic_lite.DICDIR
    return fugashi.GenericTagger(f'-Owakati -d "{folder}" -r "{folder}/mecabrc"')


@cache
def _onmt_tokenizer() -> Any:
    from onmt_ext.text.tokenizer import Tokenizer

    return Tokenizer("conservative", no_substitution=True)


SEGMENTERS: dict[str, Segmenter] = {
    "space": Presegmented(),
    "char": Characters(),
    # Characters, but Latin words whole.
    "han": UnspacedWords(re.compile("[A-Za-z]+|.").findall, parts_chinese_words=True),
    "zh": UnspacedWords(chinese_words),
    "ja": UnspacedWords(_japanese_words),
    "en": SpacedWords(_english_words),
}
