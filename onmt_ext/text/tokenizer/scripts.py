"""The script of a letter, which the tokenizer's options call its alphabet."""

from collections.abc import Iterable
from functools import cache

import regex

from onmt_ext.errors import UsageError
from onmt_ext.text.memo import memoised

# The ISO 15924 codes of the scripts that have letters in Unicode 15.0.
_CODES = """
    Latn Hani Hira Kana Hang Cyrl Grek Arab Zyyy Adlm Aghb Ahom Armi Armn Avst Bali Bamu Bass Batk
    Beng Bhks Bopo Brah Bugi Buhd Cakm Cans Cari Cham Cher Chrs Copt Cpmn Cprt Deva Diak Dogr Dsrt
    Dupl Egyp Elba Elym Ethi Geor Glag Gong Gonm Goth Gran Gujr Guru Hano Hatr Hebr Hluw Hmng Hmnp
    Hung Ital Java Kali Kawi Khar Khmr Khoj Kits Knda Kthi Lana Laoo Lepc Limb Lina Linb Lisu Lyci
    Lydi Mahj Maka Mand Mani Marc Medf Mend Merc Mero Mlym Modi Mong Mroo Mtei Mult Mymr Nagm Nand
    Narb Nbat Newa Nkoo Nshu Ogam Olck Orkh Orya Osge Osma Ougr Palm Pauc Perm Phag Phli Phlp Phnx
    Plrd Prti Rjng Rohg Runr Samr Sarb Saur Shaw Shrd Sidd Sind Sinh Sogd Sogo Sora Soyo Sund Sylo
    Syrc Tagb Takr Tale Talu Taml Tang Tavt Telu Tfng Tglg Thaa Thai Tibt Tirh Tnsa Toto Ugar Vaii
    Vith Wara Wcho Xpeo Xsux Yezi Yiii Zanb
"""
# What several scripts use, such as ー, is in that of the character before, or else in the first.
_SHARED = {
    letter: scripts.split()
    for letters, scripts in {
        "\u0640": "Arab Syrc Mand Mani Phlp Rohg Sogd Ougr Adlm",
        "\u1ce9": "Deva Nand",
        "\u1cea\u1cf5\u1cf6": "Beng Deva",
        "\u1ceb\u1cec\u1cee\u1cef\u1cf0\u1cf1": "Deva",
        "\u1cf2": "Beng Deva Orya Telu Knda Gran Tirh Nand",
        "\u1cf3": "Deva Gran",
        "\u1cf7": "Beng",
        "\u1cfa": "Nand",
        "\ua9cf": "Bugi Java",
        "〆": "Hani",
        "〱〲〳〴〵ーｰﾞﾟ゛゜゠": "Hira Kana",
        "、。〃〈〉《》「」『』【】〓〔〕〖〗〘〙〚〛": "Bopo Hang Hani Hira Kana",
        "〜〝〞〟〰〷﹅﹆・｡｢｣､･": "Bopo Hang Hani Hira Kana",
        "〼〽": "Hani Hira Kana",
    }.items()
    for letter in letters
}
_DEPENDENT = regex.compile(rf"[{''.join(_SHARED)}\p{{Script=Inherited}}]")
# pyonmttok takes these names too, but no letter is in them.
_WITHOUT_LETTERS = ("Kanbun", "Kangxi", "Hans", "Hant", "Hanb", "Jpan", "Kore", "Jamo")


class Scripts:
    """`names` are those that the user gave, as Han or as Hani."""

    def __init__(self, names: Iterable[str]) -> None:
        self._patterns = [_pattern(name) for name in names if name not in _WITHOUT_LETTERS]
        self.is_named = cache(self._is_named)

    def of(self, text: str) -> list[str]:
        """The script of each character."""
        scripts = list(map(_own_script, text))
        for match in _DEPENDENT.finditer(text):
            index = match.start()
            previous = scripts[index - 1] if index else ""
            choices = _SHARED.get(match[0], [previous])
            scripts[index] = previous if previous in choices else choices[0]
        return scripts

    def _is_named(self, script: str) -> bool:
        example = next(filter(_pattern(script).match, map(chr, range(0x20000))), "")
        return any(pattern.match(example) for pattern in self._patterns)


@memoised
def _own_script(character: str) -> str:
    return next((code for code in _CODES.split() if _pattern(code).match(character)), "Zzzz")


@cache
def _pattern(name: str) -> regex.Pattern[str]:
    try:
        if regex.fullmatch(r"[\w -]+", name):
            return regex.compile(rf"\p{{Script={name}}}")
    except regex.error:
        pass
    raise UsageError(f"segment_alphabet takes Unicode's scripts, such as Han, not {name}")
