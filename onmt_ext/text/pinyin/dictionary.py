"""What dictionaries say of a word by itself: our `words.txt` first, and then pypinyin."""

import json
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import filterfalse
from typing import Any

from onmt_ext.text.pinyin.labels import UNREADABLE
from onmt_ext.text.pinyin.lexicon import package_file

# pypinyin applies tone sandhi in some phrases and not in others.
CITATION_TONES = {"一": "yi1", "不": "bu4"}

_TONE_MARKS = str.maketrans("\u0304\u0301\u030c\u0300", "1234")
_LONGEST_PHRASE = 10


@lru_cache(maxsize=1 << 12)
def numbered(syllable: str) -> str:
    """`lv4` for `lǜ`, `lü4` or `lu:4`, and 5 where there is no tone."""
    letters = unicodedata.normalize("NFD", syllable).replace("u:", "v").replace("u\u0308", "v")
    letters = letters.translate(_TONE_MARKS)
    tone = "".join(filter(str.isdigit, letters)) or "5"
    return unicodedata.normalize("NFC", "".join(filterfalse(str.isdigit, letters))) + tone


def readings(character: str) -> list[str]:
    """All that a character has, the usual one first."""
    listed = _pypinyin("pinyin_dict").get(str(ord(character)))
    return list(map(numbered, listed.split(","))) if listed else []


@lru_cache(maxsize=1 << 16)
def usual_reading(character: str) -> str:
    return (our_words().get(character) or readings(character) or [UNREADABLE])[0]


def pieces(word: str) -> Iterator[tuple[str, list[str] | None]]:
    """The longest known phrases in a word with their syllables, and other characters with None."""
    ours, start = our_words(), 0
    while start < len(word):
        for end in range(min(start + _LONGEST_PHRASE, len(word)), start + 1, -1):
            if syllables := ours.get(word[start:end]) or _mended_phrase(word[start:end]):
                break
        else:
            end, syllables = start + 1, None
        yield word[start:end], syllables
        start = end


def neutral(syllable: str) -> str:
    return syllable[:-1] + "5"


@cache
def our_words() -> dict[str, list[str]]:
    """The file's header gives its format."""
    words: dict[str, list[str]] = {}
    table = files(__package__).joinpath("words.txt").read_text(encoding="utf-8")
    for line in table.splitlines():
        heading, _, entries = line.partition("#")[0].partition(":")
        for word in entries.split():
            usual = [(words.get(character) or readings(character))[0] for character in word]
            syllables = words.setdefault(word, _phrase(word) or usual)
            if heading == "neutral":
                syllables[-1] = neutral(syllables[-1])
            else:
                character, syllable = heading.split()
                syllables[:] = (
                    syllable if c == character else s for c, s in zip(word, syllables, strict=True)
                )
    return words


def _mended_phrase(text: str) -> list[str] | None:
    """好消息 ends as our 消息 does. Longer phrases are mostly idioms, which keep their tones."""
    syllables = _phrase(text)
    if syllables and len(text) == 3:
        toneless = [syllables[1], neutral(syllables[2])]
        if our_words().get(text[1:]) == toneless:
            return [syllables[0], *toneless]
    return syllables


def _phrase(text: str) -> list[str] | None:
    if not (listed := _pypinyin("phrases_dict").get(text)):
        return None
    return [CITATION_TONES.get(c) or numbered(s[0]) for c, s in zip(text, listed, strict=True)]


@cache
def _pypinyin(name: str) -> dict[str, Any]:
    """Its data alone loads in half the time, and no other user of pypinyin can have changed it."""
    return json.loads(package_file("pypinyin", f"{name}.json").read_bytes())
