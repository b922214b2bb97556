"""Source text with inline features, as a system that reads fewer of them should get it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from onmt_ext.text.lines import File, read_lines
from onmt_ext.text.tokens import FEATURE_SEPARATOR

_SAMPLED_LINES = 1000
_SPACE_BESIDE_NON_LATIN = re.compile(r"(?<![A-Za-z]) | (?![A-Za-z])")


def count_features(file: File, expected: bool) -> int:
    """How many its words have. A stray bar is text, unless some system `expected` features."""
    if expected:  # with src_feats_defaults, only a few words need have any
        marked = (line for line in read_lines(*file) if FEATURE_SEPARATOR in line)
        return max(_bars(islice(marked, _SAMPLED_LINES)), default=0)
    bars = sorted(_bars(islice(read_lines(*file), _SAMPLED_LINES)))
    return bars[(len(bars) - 1) // 2] if bars else 0


def with_fewer_features(line: str, kept: int, segmenter: str) -> str:
    """With each word's first `kept` features."""
    words = [word.split(FEATURE_SEPARATOR)[: kept + 1] for word in line.split(" ") if word]
    text = " ".join(map(FEATURE_SEPARATOR.join, words))
    if kept or segmenter in ("space", "en"):
        return text
    # These would make a token of every space, which a system with features never sees.
    return text.replace(" ", "") if segmenter == "char" else _SPACE_BESIDE_NON_LATIN.sub("", text)


def _bars(lines: Iterable[str]) -> Iterator[int]:
    return (word.count(FEATURE_SEPARATOR) for line in lines for word in line.split(" ") if word)
