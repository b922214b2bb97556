"""The forms of Han characters that our dictionaries know. A text keeps its length."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

import regex
from opencc import OpenCC

from onmt_ext.text.pinyin.lexicon import frequency, part_of_speech

# The CJK Radicals Supplement, which text from a PDF often has and NFKC leaves alone.
_SUPPLEMENT = dict(
    re.findall(
        r"(\S)(\S)",
        "⺁厂 ⺂乛 ⺃乚 ⺄乙 ⺅亻 ⺆冂 ⺇几 ⺈刀 ⺉刂 ⺊卜 ⺋㔾 ⺌小 ⺍小 ⺎兀 ⺏尣 ⺐尢 ⺒巳 ⺓幺 "
        "⺔彑 ⺕彐 ⺖忄 ⺗心 ⺘扌 ⺙攵 ⺛旡 ⺜日 ⺝月 ⺞歺 ⺠民 ⺡氵 ⺢氺 ⺣灬 ⺤爫 ⺥爫 ⺦丬 ⺧牛 "
        "⺨犭 ⺩王 ⺪疋 ⺫目 ⺬示 ⺭礻 ⺮竹 ⺯糹 ⺰纟 ⺱罓 ⺲罒 ⺳网 ⺴网 ⺵网 ⺶羊 ⺷羊 ⺸羊 ⺹耂 "
        "⺺肀 ⺻聿 ⺼肉 ⺽臼 ⺾艹 ⺿艹 ⻀艹 ⻁虎 ⻂衤 ⻃覀 ⻄西 ⻅见 ⻆角 ⻇角 ⻈讠 ⻉贝 ⻊足 ⻋车 "
        "⻌辶 ⻍辶 ⻎辶 ⻏邑 ⻐钅 ⻑長 ⻒镸 ⻓长 ⻔门 ⻕阜 ⻖阝 ⻗雨 ⻘青 ⻙韦 ⻚页 ⻛风 ⻜飞 ⻝食 "
        "⻞食 ⻟飠 ⻠饣 ⻡首 ⻢马 ⻣骨 ⻤鬼 ⻥鱼 ⻦鸟 ⻧卤 ⻨麦 ⻩黄 ⻪黾 ⻫斉 ⻬齐 ⻭歯 ⻮齿 ⻯竜 "
        "⻰龙 ⻱龜 ⻲亀",
    )
)
_HAN = regex.compile(r"\p{Han}")
_REPEATED = regex.compile(r"(\p{Han})[々〻]")
# Traditional text writes these for 着 and 干 too, and both scripts have 著名 and 乾坤.
_TWOFOLD = {"著": "着", "乾": "干"}
_EITHER = re.compile("[著乾]")


class _Table(dict[int, str]):
    """For `str.translate`, filled as characters are met."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        form = self._convert(chr(code)) if _HAN.match(chr(code)) else ""
        return self.setdefault(code, form if len(form) == 1 else chr(code))


@cache
def _opencc() -> OpenCC:
    return OpenCC("t2s")


_ORDINARY = _Table(lambda c: _SUPPLEMENT.get(c) or unicodedata.normalize("NFKC", c))
_SIMPLIFIED = _Table(lambda c: c if c in _TWOFOLD else _opencc().convert(c))


def ordinary(text: str) -> str:
    """With radicals and compatibility ideographs as the usual characters, and 人々 as 人人."""
    text = text.translate(_ORDINARY)
    return _REPEATED.sub(r"\1\1", text) if "々" in text or "〻" in text else text


def simplified(text: str) -> str:
    simple = text.translate(_SIMPLIFIED)
    is_traditional = simple != text
    return _EITHER.sub(lambda match: _likelier(simple, match.start(), is_traditional), simple)


def _likelier(text: str, place: int, is_traditional: bool) -> str:
    """The form that makes the commoner word with a neighbour."""
    before, kept, after = text[max(place - 1, 0) : place], text[place], text[place + 1 : place + 2]

    def commonness(form: str) -> int:
        return max(frequency(pair) if pair != form else 0 for pair in (before + form, form + after))

    gain = commonness(_TWOFOLD[kept]) - commonness(kept)
    is_likely = is_traditional or (kept == "著" and part_of_speech(before) == "v")
    return _TWOFOLD[kept] if gain > 0 or (gain == 0 and is_likely) else kept
