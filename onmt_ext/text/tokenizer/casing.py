"""Takes a token's case off, and puts it back."""

import re
import unicodedata
from itertools import takewhile

from onmt_ext.errors import UsageError
from onmt_ext.text.memo import memoised
from onmt_ext.text.tokenizer.characters import category
from onmt_ext.text.tokenizer.token import Casing

_TURKIC, _DUTCH, _LITHUANIAN = ("tr", "az", "tur", "aze"), ("nl", "nld"), ("lt", "lit")
_DOTTED = re.compile("[IJĮÌÍĨ]")
_ABOVE = 230  # the combining class of accents


def extended(casing: Casing, letter_category: str, index: int) -> Casing:
    """The casing of a word once it has one more letter, at this index."""
    is_lower, is_upper = letter_category == "Ll", letter_category == "Lu"
    match casing:
        case Casing.NONE if is_lower or is_upper:
            return Casing.MIXED if index else Casing.LOWER if is_lower else Casing.CAPITALIZED
        case Casing.CAPITALIZED if index == 1:
            return Casing.UPPER if is_upper else casing
        case Casing.LOWER | Casing.CAPITALIZED if not is_lower:
            return Casing.MIXED
        case Casing.UPPER if not is_upper:
            return Casing.MIXED
    return casing


def casing_of(text: str) -> Casing:
    casing = Casing.NONE
    for index, letter in enumerate(c for c in map(category, text) if c[0] == "L"):
        casing = extended(casing, letter, index)
    return casing


def lowercased(text: str, language: str = "") -> str:
    """By the rules of the language. Without one, each capital becomes one letter."""
    if not language:
        return text.lower() if text.isascii() else "".join(map(_small, text))
    if language in _TURKIC:
        text = text.replace("I\u0307", "i").replace("İ", "i").replace("I", "ı")
    elif language in _LITHUANIAN:
        text = _DOTTED.sub(_with_dot, text)
    return text.lower()


def restored(text: str, casing: Casing, language: str = "") -> str:
    if casing is Casing.MIXED:
        raise UsageError(f"the mixed case of {text} cannot be restored")
    if casing is Casing.UPPER:
        return _uppercased(text, language)
    if casing is Casing.CAPITALIZED:
        return _capitalized(text, language)
    return text


def _with_dot(match: re.Match[str]) -> str:
    """In Lithuanian, i and j keep their dot under an accent."""
    if match[0] in "ÌÍĨ":
        return "I\u0307" + unicodedata.normalize("NFD", match[0])[1]
    following = (match.string[index] for index in range(match.end(), len(match.string)))
    is_accented = _ABOVE in takewhile(bool, map(unicodedata.combining, following))
    return match[0] + "\u0307" * is_accented


def _uppercased(text: str, language: str) -> str:
    if not language:
        return "".join(map(_capital, text))
    if language in _TURKIC:
        text = text.replace("i", "İ")
    elif language in _LITHUANIAN:
        text = re.sub("(?<=[ijį])\u0307", "", text)
    return text.upper()


def _capitalized(text: str, language: str) -> str:
    if not language:
        return _capital(text[0]) + text[1:]
    start = next((i for i, character in enumerate(text) if _begins_word(character)), len(text))
    before, word = text[:start], text[start:]
    if language in _TURKIC and word.startswith("i"):
        first = "İ"
    elif language in _DUTCH and word[:2].lower() == "ij":
        return f"{before}IJ{word[2:].lower()}"
    else:
        first = word[:1].title()
    # The rest is lowercased with its first letter, on which a final sigma depends.
    return before + first + lowercased(word, language)[len(lowercased(word[:1], language)) :]


def _begins_word(character: str) -> bool:
    general = category(character)
    return character.islower() if general == "Lm" else general[0] in "LNS" or general == "Co"


@memoised
def _small(character: str) -> str:
    return character.lower()[0] if category(character) == "Lu" else character


@memoised
def _capital(character: str) -> str:
    for capital in (character.upper(), character.title()):
        if len(capital) == 1 and "Cn" not in (category(character), category(capital)):
            return capital
    return character
