"""Cuts text into tokens, as each mode does before any subwords."""

import re
from collections.abc import Iterator, Sequence

from onmt_ext.text.tokenizer.casing import extended
from onmt_ext.text.tokenizer.characters import Kinds, category, with_marks
from onmt_ext.text.tokenizer.options import Options
from onmt_ext.text.tokenizer.token import PLACEHOLDER_CLOSE, Casing, Token
from onmt_ext.text.tokens import FEATURE_SEPARATOR, JOINER, SPACE

# Look-alikes for the characters that have a meaning among tokens.
_SUBSTITUTES = str.maketrans(f"{SPACE}{JOINER}{FEATURE_SEPARATOR}％＃：", "_■│%#:")
_SEPARATOR = re.compile("[ \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
_CONTROLS = [*map(chr, range(32)), "\ufeff"]
_WITHOUT_CONTROLS = dict.fromkeys(map(ord, _CONTROLS))

# The patterns below read the kinds of characters: see `Kinds`. Further kinds are C for a control,
# which is dropped, J for a prior joiner, m for a mark on its own, and pppP for a placeholder.
_PLACEHOLDER = re.compile(r"\([^)]*(?:\)C*)?")
_CHARACTER = re.compile("[^C]M*")
_MARKED = re.compile("(.)M+")
_GOES_ON = r"(?:[LN_-]M*|\.M*(?=[LN]))"
_WORDS = {
    "conservative": rf"(?P<word>(?:[LN_]M*|(?<=P){_GOES_ON})(?:C*{_GOES_ON})*)|",
    "aggressive": r"(?P<word>LM*(?:C*LM*)*)|(?P<number>NM*(?:C*NM*)*)|",
    "char": "",
}


class Scanner:
    """For the modes conservative, aggressive and char."""

    def __init__(self, options: Options) -> None:
        self._options = options
        special = dict.fromkeys(_CONTROLS, "C") | {"_": "_", "-": "-", ".": ".", ",": "."}
        if options.support_prior_joiners:
            special[options.joiner] = "J"
        self._kinds = Kinds(special)
        # Unless marks may stand alone, a space is the base of those that follow it.
        space = "Z+" if options.with_separators else "Z"
        marks = "" if options.allow_isolated_marks else f"(?P<marks>{space}M+)|"
        self._pattern = re.compile(
            f"{_WORDS[options.mode]}(?P<placeholder>p*P)|{marks}(?P<space>{space})"
            "|(?P<joiner>J)|(?P<other>[^C]M*)"
        )
        self._cuts_case = options.segment_case or options.case_markup
        self._scripts = None
        if options.segment_alphabet or options.segment_alphabet_change:
            from onmt_ext.text.tokenizer.scripts import Scripts  # slow to load

            self._scripts = Scripts(options.segment_alphabet)

    def tokens(self, text: str) -> list[Token]:
        options = self._options
        scripts = self._scripts.of(text) if self._scripts else ()
        kinds = self._kinds_of(text, scripts)
        has_controls = not text.isprintable()
        tokens: list[Token] = []
        previous, follows_joiner = "space", False
        for match in self._pattern.finditer(kinds):
            kind, (start, end) = match.lastgroup or "", match.span()
            if kind == "joiner":
                if previous == "space":
                    follows_joiner = True
                else:
                    tokens[-1].join_right = True
                    previous = "other" if previous == "other" else "space"
                continue
            surface = text[start:end]
            if kind == "space":
                if options.with_separators:
                    tokens.append(Token(surface))
                previous = kind
                continue
            token = Token(surface.translate(_WITHOUT_CONTROLS) if has_controls else surface)
            token.join_left = follows_joiner
            if kind == "marks":
                base = kinds.index("M", start) - 1
                kind, previous = "other", previous if base == start else "space"
                if not options.no_substitution:
                    token.surface = text[start:base] + _escaped(text[base:end])
            elif kind == "placeholder":
                token.preserve = options.preserve_placeholders and PLACEHOLDER_CLOSE in surface
                if not options.no_substitution:
                    token.surface = _escaped(token.surface)
            elif kind == "other":
                if kinds[start] in "Mm" and previous != "space":
                    token.preserve = options.preserve_segmented_tokens
                if not options.no_substitution:
                    token.surface = surface.translate(_SUBSTITUTES)
            # The joiner goes on the token that matters less, so that a word has one spelling.
            if previous == "space":
                pass
            elif kind == "other" or (kind != "word" and previous in ("word", "number")):
                token.join_left = True
            else:
                tokens[-1].join_right = True
                if kind == "word" and previous == "placeholder" and options.segment_alphabet_change:
                    tokens[-1].preserve |= options.preserve_segmented_tokens
            tokens.append(token)
            if kind == "word" and (self._cuts_case or scripts):
                self._segment(tokens, self._parts_of_word(text, match, scripts))
            elif kind == "number" and options.segment_numbers:
                self._segment(tokens, iter(with_marks(token.surface)))
            previous, follows_joiner = kind, False
        return tokens

    def _kinds_of(self, text: str, scripts: Sequence[str]) -> str:
        def with_foreign_marks_alone(match: re.Match[str]) -> str:
            marks = range(match.start() + 1, match.end())
            return match[1] + "".join("M" if scripts[i] == scripts[i - 1] else "m" for i in marks)

        kinds = text.translate(self._kinds)
        if "(" in kinds:
            kinds = _PLACEHOLDER.sub(lambda match: "P".rjust(len(match[0]), "p"), kinds)
        if self._options.allow_isolated_marks and self._options.segment_alphabet_change:
            kinds = _MARKED.sub(with_foreign_marks_alone, kinds)
        return kinds

    def _segment(self, tokens: list[Token], parts: Iterator[str]) -> None:
        """Put its parts in place of the last token."""
        tokens[-1].surface = next(parts)
        for part in parts:
            tokens[-1].join_right = True
            tokens[-1].preserve = self._options.preserve_segmented_tokens
            tokens.append(Token(part))

    def _parts_of_word(
        self, text: str, word: re.Match[str], scripts: Sequence[str]
    ) -> Iterator[str]:
        """Cut where the options named segment_* say so."""
        part: list[str] = []
        length, script, casing = 0, "", Casing.NONE
        for match in _CHARACTER.finditer(word.string, *word.span()):
            start, end = match.span()
            general, is_cut = category(text[start]), False
            if self._scripts:
                previous, script = script, scripts[start] if general[0] == "L" else ""
                if script != previous:
                    is_cut = self._options.segment_alphabet_change
                elif script:
                    is_cut = self._scripts.is_named(script)
            casing = extended(casing, general, length)
            if part and (is_cut or (self._cuts_case and casing is Casing.MIXED)):
                yield "".join(part)
                part, length, casing = [], 0, extended(Casing.NONE, general, 0)
            part.append(text[start:end])
            length += end - start
        yield "".join(part)


class PlaceholderScanner:
    """For the modes space and none, which cut nothing else out of a word, or out of a line."""

    def __init__(self, options: Options) -> None:
        self._options = options
        special = {options.joiner: "J"} if options.support_prior_joiners else {}
        if options.mode == "space":
            special[FEATURE_SEPARATOR] = "F"
        self._kinds = Kinds(special)
        space = "Z" if options.mode == "space" else ""
        self._pattern = re.compile(
            rf"(?P<placeholder>\([^)]*\)?)|(?P<joiner>J)|(?P<features>F[^Z(J]*)"
            rf"|(?P<word>[^(JF{space}]+)|(?P<space>Z)"
        )

    def tokens(self, text: str) -> list[Token]:
        options = self._options
        kinds = text.translate(self._kinds)
        tokens: list[Token] = []
        follows_joiner = False
        for match in self._pattern.finditer(kinds):
            kind, (start, end) = match.lastgroup, match.span()
            if kind == "joiner":
                if options.mode == "space" and kinds[start - 1 : start] == "Z":
                    follows_joiner = True
                elif tokens:
                    tokens[-1].join_right = True
            elif kind in ("word", "placeholder"):
                token, following = Token(text[start:end], follows_joiner), kinds[end : end + 1]
                if kind == "placeholder":
                    token.join_right = following not in ("", "Z")
                    token.preserve = kinds[end - 1] == ")" and (
                        options.preserve_placeholders or options.preserve_segmented_tokens
                    )
                elif following == "(":
                    token.join_right = kinds[end - 1] != "Z"
                    token.preserve = options.preserve_segmented_tokens
                if not options.no_substitution:
                    surface = token.surface
                    token.surface = (
                        surface.translate(_SUBSTITUTES) if kind == "word" else _escaped(surface)
                    )
                tokens.append(token)
                follows_joiner = False
        return tokens


def _escaped(text: str) -> str:
    return _SEPARATOR.sub(lambda match: f"％{ord(match[0]):04x}", text)
