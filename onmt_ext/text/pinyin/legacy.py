"""`pinyin_conventions: 1`. Checkpoints were trained on these labels, so none may change."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import Any

from pypinyin import Style, lazy_pinyin, pinyin
from pypinyin.constants import PHRASES_DICT
from pypinyin.seg.simpleseg import seg

from onmt_ext.text.pinyin.dictionary import CITATION_TONES, numbered
from onmt_ext.text.pinyin.labels import RUNS, UNREADABLE, label
from onmt_ext.text.pinyin.own import OwnReadings
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import unescape


class LegacyReader:
    """pypinyin reads each word, and in context g2pM reads what none of its phrases covers."""

    def __init__(self, in_context: bool, own: OwnReadings | None) -> None:
        self._own, self._model = own, None
        if in_context:
            from g2pM import G2pM

            self._model = G2pM()

    def __call__(self, tokens: list[str], characters: bool) -> list[str]:
        if not characters:
            words = list(map(unescape, tokens))
            syllables = iter(self._read(words))
            return [label(word, tuple(islice(syllables, len(word)))) for word in words]
        labels: list[str] = []
        # A prefix or noise can put a longer token among the characters.
        for single, run in groupby(tokens, key=lambda token: len(unescape(token)) == 1):
            if single:
                words = list(map(unescape, SEGMENTERS["zh"].split("".join(map(unescape, run)))))
                labels += map(label, "".join(words), zip(self._read(words)))
            else:
                labels += self(list(run), False)
        return labels

    def _read(self, words: list[str]) -> list[str]:
        syllables = list(chain.from_iterable(map(_looked_up, words)))
        if self._model:
            text, polyphones = "".join(words), self._model.cedict
            places = [p for p in _outside_phrases(words) if len(polyphones.get(text[p], ())) > 1]
            places = [place for place in places if text[place] not in CITATION_TONES]
            guesses = self._model(text, char_split=True) if places else []
            for place in places:
                # It chooses among the syllables of all polyphones, not only of this one.
                if (guess := numbered(guesses[place])) in _possible(text[place]):
                    syllables[place] = guess
        if self._own:
            self._own.overrule_exact(words, syllables)
        return syllables


@lru_cache(maxsize=1 << 18)
def _looked_up(word: str) -> tuple[str, ...]:
    syllables = [""] * len(word)
    unreadable: Any = list  # one item a character, in place of one for a whole run
    for run in RUNS.finditer(word):
        if run["han"]:
            han = unicodedata.normalize("NFC", run[0])
            readings = lazy_pinyin(han, Style.TONE3, errors=unreadable, neutral_tone_with_five=True)
            for place, (character, usual) in enumerate(zip(han, readings, strict=False)):
                usual = UNREADABLE if character in usual else usual
                syllables[run.start() + place] = CITATION_TONES.get(character, usual)
    return tuple(syllables)


def _outside_phrases(words: list[str]) -> Iterator[int]:
    place = 0
    for piece in (piece for word in words for piece in seg(word)):
        if piece not in PHRASES_DICT:
            yield from range(place, place + len(piece))
        place += len(piece)


def _possible(character: str) -> list[str]:
    return pinyin(character, Style.TONE3, heteronym=True, neutral_tone_with_five=True)[0]
