"""Which pairs are not worth training on, and why."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from data_prep.request import plain_tag
from onmt_ext.text.corpus_folder import Row
from onmt_ext.text.scripts import count_scripts

# How many Latin letters say as much as one letter of each script.
_WORTH = {"Han": 3.0, "Hangul": 2.5, "kana": 1.5}
_SLACK = 10  # letters, added to both sides so that "Hi" may be 你好啊
_SCRIPTS = {
    **{"zh": {"Han"}, "ja": {"Han", "kana"}, "ko": {"Hangul", "Han"}, "ru": {"Cyrillic"}},
    **{code: {"Latin"} for code in ("en", "de", "fr", "es", "pt", "it", "vi")},
}
_QUOTED_SHARE = 0.25  # of a sentence's letters, which may be in another script
_LONGEST_COGNATE = 8  # Japanese 保存 really is Chinese 保存, but a sentence is not


@dataclass(frozen=True)
class Cleaner:
    languages: tuple[str, str]
    max_length: int  # characters
    max_ratio: float

    def __call__(self, rows: Iterable[Row]) -> tuple[list[Row], Counter[str]]:
        """The rows worth keeping, and how many were dropped for each reason."""
        scripts = [_SCRIPTS.get(plain_tag(code).partition("_")[0]) for code in self.languages]
        kept: dict[Row, None] = {}
        dropped: Counter[str] = Counter()
        for row in rows:
            if reason := "duplicate" if row in kept else self._fault(row[:2], scripts):
                dropped[reason] += 1
            else:
                kept[row] = None
        return list(kept), dropped

    def _fault(self, pair: Row, scripts: list[set[str] | None]) -> str | None:
        if not all(pair):
            return "empty"
        if max(map(len, pair)) > self.max_length:
            return "too long"
        letters = list(map(count_scripts, pair))
        is_cognate = letters[0].keys() == {"Han"} and letters[0]["Han"] <= _LONGEST_COGNATE
        if folded(pair[0]) == folded(pair[1]) and not is_cognate:
            return "untranslated"
        if not all(map(_is_written_in, letters, scripts)):
            return "in the wrong script"
        smaller, larger = sorted(map(_size, pair, letters))
        return "unequal in length" if larger > self.max_ratio * smaller else None


def folded(sentence: str) -> str:
    """The same for sentences that differ only in case, width or spacing."""
    return "".join(unicodedata.normalize("NFKC", sentence).casefold().split())


def _is_written_in(letters: Counter[str], expected: set[str] | None) -> bool:
    """Names and code put any amount of Latin into any language."""
    if expected is None or not letters:
        return True
    own = sum(letters[script] for script in expected)
    foreign = sum(n for script, n in letters.items() if script not in expected | {"Latin"})
    return own > 0 and foreign <= _QUOTED_SHARE * (own + foreign)


def _size(text: str, letters: Counter[str]) -> float:
    return _SLACK + len(text) + sum((worth - 1) * letters[name] for name, worth in _WORTH.items())
