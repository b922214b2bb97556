"""What kind of character each is, by Unicode 15.0.

That is pyonmttok's version. Holding to it also keeps a model's tokens the same in every Python.
"""

import re
import unicodedata
from collections.abc import Mapping

from onmt_ext.text.memo import memoised
from onmt_ext.text.tokenizer.token import PLACEHOLDER_CLOSE, PLACEHOLDER_OPEN

# The letters, marks and numbers that Unicode 15.1 to 18.0 added.
_NEWER = re.compile(
    "[\u0558\u058b\u058c\u05c8\u05c9\u088f\u0897\u0b53\u0b54\u0c5c\u0cdc\u1acf-\u1af0\u1c89\u1c8a"
    "\u208f\u209d-\u209f\ua7cb-\ua7cf\ua7d2\ua7d4\ua7da-\ua7f1\uab6c\uab6d\U000105c0-\U000105f3"
    "\U000107bb-\U000107bf\U00010940-\U00010959\U00010d40-\U00010d85\U00010ec2-\U00010efc"
    "\U00011380-\U000113e2\U000116d0-\U000116e3\U00011b0a-\U00011bf9\U00011db0-\U00011df1"
    "\U00011f5a\U0001246f\U00012475-\U0001247f\U00012550-\U00012686\U00013460-\U000143fa"
    "\U00016100-\U00016139\U00016d40-\U00016d79\U00016ea0-\U00016ed3\U00016ff2-\U00016ff6"
    "\U000187f8-\U000187ff\U00018cd6-\U00018cff\U00018d09-\U000191d2\U0001b123-\U0001b128"
    "\U0001b168\U0001ccf0-\U0001ccf9\U0001d127\U0001d128\U0001d250-\U0001d281\U0001d6a6"
    "\U0001df1f-\U0001df24\U0001df2b-\U0001dfff\U0001e5d0-\U0001e6ff\U0002b73a-\U0002b73f"
    "\U0002b81e\U0002cea2-\U0002cead\U0002ebf0-\U0002ee5d\U000323b0-\U0003fc3f]"
)
_MOST_ENTRIES = 1 << 16


@memoised
def category(character: str) -> str:
    """Its general category, such as Lu."""
    if character == "ʕ":  # Lo since Unicode 17.0
        return "Ll"
    return "Cn" if _NEWER.match(character) else unicodedata.category(character)


class Kinds(dict[int, str]):
    """A table for `str.translate`, which spells a text as the kinds of its characters.

    They are L for a letter, N a number, M a combining mark, Z a separator and O any other, so
    that a small regular expression can say what a token is. `special` names further kinds.
    """

    def __init__(self, special: Mapping[str, str]) -> None:
        self._special = {PLACEHOLDER_OPEN: "(", PLACEHOLDER_CLOSE: ")", **special}

    def __missing__(self, code: int) -> str:
        if len(self) >= _MOST_ENTRIES:
            self.clear()
        major = category(character := chr(code))[0]
        self[code] = kind = self._special.get(character, major if major in "LNMZ" else "O")
        return kind


_KINDS = Kinds({})
_WITH_MARKS = re.compile(".M*")


def with_marks(text: str) -> list[str]:
    """Its characters, each with the combining marks that follow it."""
    if text.isascii() or "M" not in (kinds := text.translate(_KINDS)):
        return list(text)
    return [text[match.start() : match.end()] for match in _WITH_MARKS.finditer(kinds)]


def is_number(text: str) -> bool:
    return not text.translate(_KINDS).strip("N")
