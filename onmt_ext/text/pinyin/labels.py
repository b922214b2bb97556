"""A token's one label, from the syllables of its Han characters and from whatever else it holds."""

import unicodedata
from functools import lru_cache

import regex

UNREADABLE = "<han>"

RUNS = regex.compile(
    r"(?P<han>\p{Han}+)"
    r"|(?P<number>[0-9０-９]+(?:[.．][0-9０-９]+)?)"
    r"|(?P<latin>\p{Latin}[\p{Latin}\p{M}]*)"
    r"|(?P<punctuation>\p{P}+)"
    r"|(?P<space>\s+)"
    r"|(?P<other>[^\p{Han}\p{Latin}\p{P}\s0-9０-９]+)"
)

_LONGEST_NUMBER = 16  # digits; Chinese has no everyday unit past 万亿
_SPOKEN = "ling2 yi1 er4 san1 si4 wu3 liu4 qi1 ba1 jiu3 shi2 bai3 qian1 wan4 yi4 dian3"
_NUMERALS = dict(zip("零一二三四五六七八九十百千万亿点", _SPOKEN.split(), strict=True))


@lru_cache(maxsize=1 << 18)
def label(word: str, syllables: tuple[str, ...]) -> str:
    """`syllables` has an item for each character. Only those of Han characters are used."""
    return "".join(_read_run(run, syllables) for run in RUNS.finditer(word)) or "<other>"


def _read_run(run: regex.Match[str], syllables: tuple[str, ...]) -> str:
    match run.lastgroup:
        case "han":
            return "".join(syllables[run.start() : run.end()])
        case "number":
            return _read_number(unicodedata.normalize("NFKC", run[0]))
        case "punctuation":
            return run[0]
        case kind:
            return f"<{kind}>"


def _read_number(number: str) -> str:
    from cn2an import an2cn  # slow to load, and many texts have no digit

    whole, point, fraction = number.partition(".")
    if len(whole + fraction) > _LONGEST_NUMBER:
        return "<number>"
    # A leading zero marks a code, such as 007, which is read digit by digit.
    numerals = an2cn(whole, "direct" if whole.startswith("0") else "low")
    if point:
        numerals += "点" + an2cn(fraction, "direct")
    return "".join(_NUMERALS[numeral] for numeral in numerals)
