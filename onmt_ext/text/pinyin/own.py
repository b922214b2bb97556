"""A user's own readings, which overrule all others."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import regex

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import read_lines
from onmt_ext.text.pinyin.dictionary import numbered
from onmt_ext.text.pinyin.han_forms import ordinary


class OwnReadings:
    """An entry covers a whole word or a run of whole words, so 的确 does not touch 他 的 确认."""

    def __init__(self, readings: Mapping[str, Sequence[str]]) -> None:
        self._readings = readings
        self._longest = max(map(len, readings), default=0)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Lines of a word and a syllable for each character: `单于 chan2 yu2` or `单于 chán yú`."""
        readings = {}
        for number, line in enumerate(read_lines(path), 1):
            if not (fields := unicodedata.normalize("NFKC", line).lower().split()):
                continue
            word, syllables = fields[0], list(map(numbered, fields[1:]))
            are_syllables = all(regex.fullmatch(r"[a-z]{1,6}[1-5]", s) for s in syllables)
            if not (are_syllables and regex.fullmatch(rf"\p{{Han}}{{{len(syllables)}}}", word)):
                raise UsageError(
                    f"{path}, line {number}: expected Han characters, then a syllable for each, "
                    "as in 单于 chan2 yu2"
                )
            readings[word] = syllables
        return cls(readings)

    def overrule(self, words: list[str], syllables: list[str]) -> None:
        """As `overrule_exact`, but an entry for 人 also covers the Kangxi radical ⼈."""
        self.overrule_exact(list(map(ordinary, words)), syllables)
        self.overrule_exact(words, syllables)

    def overrule_exact(self, words: list[str], syllables: list[str]) -> None:
        """`syllables` has an item for each character of the words."""
        start, place = 0, 0
        while start < len(words):
            runs = range(min(start + self._longest, len(words)), start, -1)
            end = next((e for e in runs if "".join(words[start:e]) in self._readings), start + 1)
            text = "".join(words[start:end])
            if text in self._readings:
                syllables[place : place + len(text)] = self._readings[text]
            start, place = end, place + len(text)
