"""The Kangxi radical of any character. `data_prep.radical_table` holds the rules."""

import unicodedata
from bisect import bisect_right
from functools import cache, lru_cache
from importlib.resources import files

from onmt_ext.text.tokens import unescape

# Radical n is RADICALS[n - 1], written as the ordinary character: 水, not U+2F54.
RADICALS = tuple(unicodedata.normalize("NFKC", chr(0x2F00 + index)) for index in range(214))


def radical_number(character: str) -> int:
    """The character's radical, from 1 to 214."""
    starts, numbers = _runs()
    return numbers[bisect_right(starts, ord(character)) - 1]


def radical(character: str) -> str:
    """The character's radical, as a character."""
    return RADICALS[radical_number(character) - 1]


@lru_cache(maxsize=1 << 16)
def token_radical(token: str) -> str:
    """The radical of a token's first character."""
    return radical(unescape(token)[:1] or " ")


@cache
def _runs() -> tuple[list[int], list[int]]:
    table = files(__package__).joinpath("radicals.txt").read_text(encoding="utf-8")
    rows = [line.split() for line in table.splitlines() if not line.startswith("#")]
    return [int(start, 16) for start, _ in rows], [int(number) for _, number in rows]
