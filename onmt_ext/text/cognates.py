"""How source text is written when Chinese borrows it: 議 as 议, and Latin text as it is."""

from functools import cache

from opencc import OpenCC

from onmt_ext.text.scripts import count_scripts

_PUNCTUATION = str.maketrans(",?!:;()「」『』・、", "，？！：；（）“”《》·，")
_MISSED_BY_OPENCC = str.maketrans("値鉱", "值矿")


def chinese_form(text: str) -> str | None:
    """None for kana, which Chinese does not borrow."""
    if count_scripts(text)["kana"]:
        return None
    if len(text) == 1:  # within a word, as in 1,000, punctuation stays
        text = text.translate(_PUNCTUATION)
    return "".join(map(_simplified, text.translate(_MISSED_BY_OPENCC)))


@cache
def _simplified(character: str) -> str:
    """A character that Simplified Chinese has stays, since OpenCC would turn 研 into 硏."""
    if character.encode("gb2312", "ignore"):
        return character
    return _converter("t2s").convert(_converter("jp2t").convert(character))


@cache
def _converter(name: str) -> OpenCC:
    return OpenCC(name)
