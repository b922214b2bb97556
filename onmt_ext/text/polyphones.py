"""Readings that overrule the dictionary's: a user's own, and a model's of the context."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import regex
from pypinyin import Style, pinyin
from pypinyin.constants import PHRASES_DICT
from pypinyin.contrib.tone_convert import to_tone3
from pypinyin.seg.simpleseg import seg

from onmt_ext.errors import UsageError, needing_extra
from onmt_ext.text.lines import read_lines

Rulings = list[str | None]  # for each character, a syllable, or None to leave it to the dictionary

# pypinyin applies tone sandhi in some phrases and not in others.
CITATION_TONES = {"一": "yi1", "不": "bu4"}


class OwnReadings:
    """An entry covers a whole word or a run of whole words, so 的确 does not touch 他 的 确认."""

    def __init__(self, readings: Mapping[str, Sequence[str]]) -> None:
        self._readings = readings
        self._longest = max(map(len, readings), default=0)

    def rule(self, words: list[str], rulings: Rulings) -> None:
        start, place = 0, 0
        while start < len(words):
            runs = range(min(start + self._longest, len(words)), start, -1)
            end = next((e for e in runs if "".join(words[start:e]) in self._readings), start + 1)
            text = "".join(words[start:end])
            if text in self._readings:
                rulings[place : place + len(text)] = self._readings[text]
            start, place = end, place + len(text)


def read_readings(path: str | Path) -> dict[str, list[str]]:
    """Lines of a word and a syllable for each character: `单于 chan2 yu2` or `单于 chán yú`."""
    readings = {}
    for number, line in enumerate(read_lines(path), 1):
        if not (fields := unicodedata.normalize("NFKC", line).lower().split()):
            continue
        word, syllables = fields[0], list(map(_numbered, fields[1:]))
        are_syllables = all(regex.fullmatch(r"[a-z]{1,6}[1-5]", s) for s in syllables)
        if not (are_syllables and regex.fullmatch(rf"\p{{Han}}{{{len(syllables)}}}", word)):
            raise UsageError(
                f"{path}, line {number}: expected Han characters, then a syllable for each, "
                "as in 单于 chan2 yu2"
            )
        readings[word] = syllables
    return readings


def _numbered(syllable: str) -> str:
    syllable = syllable.replace("u:", "v").replace("ü", "v")
    return syllable if syllable[-1].isdigit() else to_tone3(syllable, neutral_tone_with_five=True)


class ContextModel:
    """g2pM's recurrent network. Alone it misreads common words, so known phrases come first."""

    def __init__(self) -> None:
        with needing_extra("pinyin"):
            from g2pM import G2pM
        self._model = G2pM()

    def rule(self, words: list[str], rulings: Rulings) -> None:
        text = "".join(words)
        polyphones = self._model.cedict
        places = [p for p in _outside_phrases(words) if len(polyphones.get(text[p], ())) > 1]
        places = [place for place in places if text[place] not in CITATION_TONES]
        guesses = self._model(text, char_split=True) if places else []
        for place in places:
            # It chooses among the syllables of all polyphones, not only of this one.
            if (guess := _numbered(guesses[place])) in _possible(text[place]):
                rulings[place] = guess


def _outside_phrases(words: list[str]) -> Iterator[int]:
    place = 0
    for piece in (piece for word in words for piece in seg(word)):
        if piece not in PHRASES_DICT:
            yield from range(place, place + len(piece))
        place += len(piece)


def _possible(character: str) -> list[str]:
    return pinyin(character, Style.TONE3, heteronym=True, neutral_tone_with_five=True)[0]
