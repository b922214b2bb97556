"""Radicals and pinyin of plain text, one label a character."""

from onmt_ext.text.radicals import radical
from onmt_ext.text.tokens import escape


def radicals(text: str) -> list[str]:
    """溝幅 gives 水 and 巾."""
    return list(map(radical, text))


def pinyin(text: str) -> list[str]:
    """银行 gives yin2 and hang2: a character is read in its sentence."""
    return token_pinyin(list(map(escape, text)))


def token_pinyin(tokens: list[str]) -> list[str]:
    """One label for each token, be they characters or words."""
    from onmt_ext.text.pinyin import Converter  # slow to load

    return Converter()(tokens, characters=True)
