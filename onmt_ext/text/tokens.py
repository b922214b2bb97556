"""How a piece of text is spelt as a token.

A token holds no white space and none of OpenNMT's marks, so it is safe in vocabulary files and in
the inline feature format. The marks and the `％XXXX` escape are those of OpenNMT's tokenizer.
"""

import re

from onmt_ext.errors import UsageError
from onmt_ext.text.memo import memoised

UNK, PAD, BOS, EOS = SPECIALS = "<unk>", "<blank>", "<s>", "</s>"
MAX_TOKENS = 4096  # in one sentence, on either side

SPACE = "▁"
JOINER = "￭"
FEATURE_SEPARATOR = "￨"

_NEEDS_ESCAPE = re.compile(
    rf"[\s\0\ufeff{SPACE}{JOINER}{FEATURE_SEPARATOR}]"
    r"|％(?=[0-9A-F]{4})"  # would read as an escape
    r"|^<(?=(?:unk|blank|/?s)>$)"  # would read as a special token
)
_ESCAPE = re.compile(r"％([0-9A-F]{4})")


@memoised
def escape(text: str) -> str:
    """The token that stands for `text`."""
    return _NEEDS_ESCAPE.sub(lambda m: SPACE if m[0] == " " else f"％{ord(m[0]):04X}", text)


@memoised
def unescape(token: str) -> str:
    """The text that `token` stands for."""
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)), token.strip(JOINER).replace(SPACE, " "))


def strip_subword_marks(token: str) -> str:
    """A piece without the marks of SentencePiece, BPE or OpenNMT's tokenizer."""
    return token.removesuffix("@@").strip(SPACE + JOINER) or token


def split_features(
    line: str, count: int, defaults: str | None = None
) -> tuple[list[str], list[list[str]]]:
    """Parse `word￨a￨b word￨c￨d` into its words and one list per feature."""
    words: list[str] = []
    features: list[list[str]] = [[] for _ in range(count)]
    items = [item for item in line.split(" ") if item]
    if items and all(_has_ascii_features(item, count) for item in items):
        raise UsageError(
            f"{items[0][:40]!r} has the ASCII bar |, but features follow the bar "
            f"{FEATURE_SEPARATOR} (U+FFE8)"
        )
    for item in items:
        word, *values = item.split(FEATURE_SEPARATOR)
        if not values and defaults is not None:
            values = defaults.split(FEATURE_SEPARATOR)
        if len(values) != count:
            raise UsageError(
                f"{item[:40]!r} has {len(values)} inline features, not {count}. Features follow "
                f"the bar {FEATURE_SEPARATOR} (U+FFE8); n_src_feats does not count the radicals "
                "that the radicals transform adds"
            )
        words.append(word)
        for feature, value in zip(features, values, strict=True):
            feature.append(value)
    return words, features


def _has_ascii_features(item: str, count: int) -> bool:
    return FEATURE_SEPARATOR not in item and 0 < count <= item.strip("|").count("|")


def join_features(words: list[str], *features: list[str]) -> str:
    """The inverse of `split_features`."""
    return " ".join(map(FEATURE_SEPARATOR.join, zip(words, *features, strict=True)))
