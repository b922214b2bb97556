"""Which language a target is in, as far as cutting it into words needs to know."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from itertools import chain

from onmt_ext.errors import UsageError
from onmt_ext.text.scripts import count_scripts

_SAMPLED_LINES = 2000
_LEAST_CJK = 0.05  # of the letters; a Chinese manual can be mostly code
_LEAST_KANA = 0.1  # of the kana and Han; Chinese may quote a Japanese name


class Language(StrEnum):
    SIMPLIFIED = "Simplified Chinese"
    TRADITIONAL = "Traditional Chinese"
    JAPANESE = "Japanese"
    SPACED = "a language with spaces"


def language_of(references: Sequence[Sequence[str]], tag: str | None = None) -> Language:
    """The one that a tag such as ja or zh-TW names. The text settles what the tag leaves open."""
    step = len(references[0]) // _SAMPLED_LINES + 1
    text = "".join(chain.from_iterable(lines[::step] for lines in references))
    if tag is None:
        return _written_in(text)
    language, *subtags = _parts(tag)
    if is_japanese(tag):
        return Language.JAPANESE
    if is_chinese(tag):
        if {"hans", "chs"} & {*subtags}:  # a script overrules a region
            return Language.SIMPLIFIED
        if {"hant", "cht", "tw", "hk", "mo"} & {*subtags}:
            return Language.TRADITIONAL
        return Language.SIMPLIFIED if subtags else _chinese_script(text)
    if (found := _written_in(text)) != Language.SPACED and count_scripts(text):
        raise UsageError(f"the references are in {found}, not {language}; give ja, zh or zh-TW")
    return Language.SPACED


def is_chinese(tag: str) -> bool:
    return _parts(tag)[0] in ("zh", "zho", "chi", "cmn", "yue")


def is_japanese(tag: str) -> bool:
    return _parts(tag)[0] in ("ja", "jpn")


def _parts(tag: str) -> list[str]:
    return re.split(r"[-_.@]", tag.strip().lower())


def _written_in(text: str) -> Language:
    letters = count_scripts(text)
    cjk = letters["Han"] + letters["kana"]
    if cjk < _LEAST_CJK * letters.total():
        return Language.SPACED
    return Language.JAPANESE if letters["kana"] > _LEAST_KANA * cjk else _chinese_script(text)


def _chinese_script(text: str) -> Language:
    """By which of the two national character sets has more of it."""
    counts = Counter(text).items()
    traditional, simplified = (
        sum(n for c, n in counts if count_scripts(c)["Han"] and c.encode(name, "ignore"))
        for name in ("cp950", "gb2312")
    )
    return Language.TRADITIONAL if traditional > simplified else Language.SIMPLIFIED
