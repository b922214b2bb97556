"""Toned pinyin, exactly one label a token: 银行 is `yin2hang2`, 女儿 is `nv3er2`."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from onmt_ext.text.pinyin.labels import label
from onmt_ext.text.pinyin.legacy import LegacyReader
from onmt_ext.text.pinyin.own import OwnReadings
from onmt_ext.text.pinyin.reader import cut, read
from onmt_ext.text.tokens import unescape


class Converter:
    def __init__(
        self, in_context: bool = True, readings: str | Path | None = None, conventions: int = 2
    ) -> None:
        """`readings` is a file of the user's own, which have the last word."""
        self._in_context = in_context
        self._own = OwnReadings.load(readings) if readings else None
        self._legacy = LegacyReader(in_context, self._own) if conventions == 1 else None

    def __call__(self, tokens: list[str], *, characters: bool = False) -> list[str]:
        """Label a sentence's tokens, which are words unless `characters` is set."""
        return self.batch([tokens], characters=characters)[0]

    def batch(
        self, sentences: Sequence[list[str]], *, characters: bool = False, cut_by: str | None = None
    ) -> list[list[str]]:
        """The same labels as one at a time, but sooner.

        The text is read whole, so characters and subwords read as their words do. `cut_by` names
        the tokens' segmenter: the user's own words are kept, and jieba's need no cutting again.
        """
        if self._legacy:
            return [self._legacy(tokens, characters) for tokens in sentences]
        texts = [list(map(unescape, tokens)) for tokens in sentences]
        readings = read(texts, self._in_context, cut_by)
        labels = []
        for words, syllables in zip(texts, readings, strict=True):
            if self._own:
                self._own.overrule(cut("".join(words)) if characters else words, syllables)
            spans = pairwise(accumulate(map(len, words), initial=0))
            labels.append(list(map(label, words, (tuple(syllables[a:b]) for a, b in spans))))
        return labels

    def alone(self, tokens: Sequence[str]) -> list[str]:
        """Each token's label where it has no neighbours."""
        if self._legacy:
            reader = LegacyReader(False, self._own)
            return [reader([token], False)[0] for token in tokens]
        return [only for (only,) in self.batch([[token] for token in tokens])]
