"""Writes tokens out with their joiners, spacers and case markup, and reads them back into text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.casing import restored
from onmt_ext.text.tokenizer.characters import is_number
from onmt_ext.text.tokenizer.options import Options
from onmt_ext.text.tokenizer.token import Casing, Token, is_placeholder
from onmt_ext.text.tokens import SPACE

CAPITALIZED, BEGIN_UPPER, END_UPPER = CASE_MARKUP = (
    "｟mrk_case_modifier_C｠",
    "｟mrk_begin_case_region_U｠",
    "｟mrk_end_case_region_U｠",
)
_CASE_MARKUP = re.compile("｟mrk_(case_modifier|begin_case_region|end_case_region)_(.)｠")
# These read a letter for each token: its casing, or u for a later subword in capitals, A for one
# capital, 1 for a number and P for a placeholder.
_REGION = re.compile("[Uu]u*")
_SOFT_REGION = re.compile("(?:[Uu]|A(?=[N1P]*[UuA]))(?:[UuA1]|[N1]++(?=[N1P]*[UuA]))*")
_ESCAPE = re.compile("％([0-9a-f]{4})")


def written(tokens: Sequence[Token], options: Options) -> list[str]:
    words: list[str] = []
    joiner, last = options.joiner, len(tokens) - 1
    regions = _upper_regions(tokens, options.soft_case_regions) if options.case_markup else {}
    marks_stand_alone = options.joiner_new or options.spacer_new
    region_end = -1
    for index, token in enumerate(tokens):
        if index in regions:
            words.append(BEGIN_UPPER)
            region_end = regions[index]
        elif options.case_markup and token.casing is Casing.CAPITALIZED and index > region_end:
            words.append(CAPITALIZED)
        before = after = ""
        if options.joiner_annotate:
            before = joiner if token.join_left and index > 0 else ""
            after = joiner if token.join_right and index < last else ""
        elif options.spacer_annotate:
            is_joined = token.join_left or tokens[index - 1].join_right
            before = SPACE if (not is_joined if index else token.spacer) else ""
        is_preserved = token.preserve and not (token.spacer and options.joiner_annotate)
        if is_preserved or marks_stand_alone:
            words += filter(None, (before, token.surface, after))
        elif word := before + token.surface + after:
            words.append(word)
        if index == region_end:
            words.append(END_UPPER)
    return words


def _upper_regions(tokens: Sequence[Token], is_soft: bool) -> dict[int, int]:
    """The last token of each, by its first. A soft region goes on over tokens without case."""
    matches = (_SOFT_REGION if is_soft else _REGION).finditer("".join(map(_case_kind, tokens)))
    return {match.start(): match.end() - 1 for match in matches}


def _case_kind(token: Token) -> str:
    if token.casing is Casing.NONE:
        return "P" if is_placeholder(token.surface) else "1" if is_number(token.surface) else "N"
    if token.casing is Casing.UPPER and token.continues_word:
        return "u"
    is_one_capital = token.casing is Casing.CAPITALIZED and len(token.surface) == 1
    return "A" if is_one_capital else token.casing


def text_of(words: Iterable[str], options: Options) -> str:
    parts: list[str] = []
    is_joined = True
    for token in _read(words, options):
        if not (is_joined or token.join_left or options.with_separators):
            parts.append(" ")
        surface = token.surface
        if surface and not is_placeholder(surface):
            surface = _ESCAPE.sub(_unescaped, restored(surface, token.casing, options.language))
        parts.append(surface)
        is_joined = token.join_right
    return "".join(parts)


def _read(words: Iterable[str], options: Options) -> Iterator[Token]:
    joiner = options.joiner
    region = casing = Casing.NONE
    for word in filter(None, words):
        if options.case_feature:
            raise UsageError("tokens have no case_feature to restore their case; use case_markup")
        if markup := _CASE_MARKUP.fullmatch(word):
            casing = Casing(markup[2]) if markup[2] in "LCUM" else Casing.NONE
            if markup[1] != "case_modifier":
                region = casing if markup[1] == "begin_case_region" else Casing.NONE
                casing = Casing.NONE
            continue
        token = Token(word, casing=region if casing is Casing.NONE else casing)
        if options.spacer_annotate:
            token.surface, token.join_left = word.removeprefix(SPACE), not word.startswith(SPACE)
        else:
            token.surface = word.removeprefix(joiner).removesuffix(joiner)
            token.join_left, token.join_right = word.startswith(joiner), word.endswith(joiner)
        if token.surface:
            casing = Casing.NONE
        yield token


def _unescaped(match: re.Match[str]) -> str:
    code = int(match[1], 16)
    return match[0] if code == 0 or 0xD800 <= code < 0xE000 else chr(code)
