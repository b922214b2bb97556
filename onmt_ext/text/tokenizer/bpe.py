"""BPE as OpenNMT's Tokenizer applies it."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from random import Random

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.casing import lowercased
from onmt_ext.text.tokenizer.characters import Kinds, with_marks
from onmt_ext.text.tokenizer.files import lines_of
from onmt_ext.text.tokenizer.merges import Merges
from onmt_ext.text.tokenizer.options import Options
from onmt_ext.text.tokenizer.token import Token
from onmt_ext.text.tokens import SPACE

_KINDS = Kinds({"％": "%"})
_SYMBOL = re.compile("(?:%.{0,4}|.)M*")


class BPE:
    """It reads the codes of subword-nmt, versions 0.1 and 0.2, and those of OpenNMT's Lua tools."""

    def __init__(self, codes: bytes, options: Options, vocabulary: Collection[str]) -> None:
        if not 0 <= options.bpe_dropout <= 1:
            raise UsageError(f"bpe_dropout must be from 0 to 1, not {options.bpe_dropout}")
        self._options, self._vocabulary = options, vocabulary
        self._begin, self._end = "", "</w>"  # the marks of a word's edges
        self._end_is_attached = self._ignores_case = False
        lines = lines_of(codes, "BPE codes")
        if lines and self._read_header(lines[0]):
            del lines[0]
        ranks: dict[str, int] = {}
        self._halves: dict[str, tuple[str, str]] = {}
        for line in lines:
            if line.startswith("#") and not ranks:
                continue
            left, space, right = line.partition(" ")
            if space:
                ranks.setdefault(left + right, len(ranks))
            if left and right:
                self._halves.setdefault(left + right, (left, right))
        self._merges = Merges(ranks)
        self._usual_pieces = lru_cache(maxsize=1 << 16)(self._pieces)

    def _read_header(self, line: str) -> bool:
        if line.startswith("#version:"):
            if (version := line.split()[-1]) not in ("0.1", "0.2"):
                raise UsageError(f"BPE codes must be of version 0.1 or 0.2, not {version}")
            self._end_is_attached = version == "0.2"
            return True
        match line.split(";"):
            case ["v3", has_begin, has_end, ignores_case, begin, end]:
                self._begin = begin if has_begin == "true" else ""
                self._end = end if has_end == "true" else ""
                self._ignores_case = ignores_case == "true"
                return True
        return False

    def subwords(self, word: Token, random: Random | None) -> list[Token]:
        if random and self._options.bpe_dropout:
            pieces = self._pieces(word.surface, random)
        else:
            pieces = self._usual_pieces(word.surface)
        tokens = [Token(piece, join_right=True) for piece in pieces]
        first, last = tokens[0], tokens[-1]
        first.join_left, last.join_right = word.join_left, word.join_right
        if word.preserve:
            first.preserve = word.join_left
            last.preserve |= word.join_right
        return list(self._restricted(tokens)) if self._vocabulary else tokens

    def _pieces(self, word: str, random: Random | None = None) -> list[str]:
        symbols = _symbols(lowercased(word) if self._ignores_case else word)
        if len(symbols) == 1:
            return [word]
        if self._end_is_attached:
            symbols[-1] += self._end
        else:
            symbols = list(filter(None, (self._begin, *symbols, self._end)))
        pieces = self._merges.apply(symbols, self._options.bpe_dropout, random)
        pieces[0] = pieces[0].removeprefix(self._begin)
        pieces[-1] = pieces[-1].removesuffix(self._end)
        pieces = list(filter(None, pieces))
        if self._ignores_case:
            return [word[a:b] for a, b in pairwise(accumulate(map(len, pieces), initial=0))]
        return pieces

    def _restricted(self, tokens: list[Token]) -> Iterator[Token]:
        for index, token in enumerate(tokens):
            yield from self._unmerged(token, index == 0, index == len(tokens) - 1)

    def _unmerged(self, token: Token, is_first: bool, is_last: bool) -> Iterator[Token]:
        """Undo merges until each piece is in the vocabulary, or is no merge."""
        begin, end = self._begin * is_first, self._end * is_last
        halves = self._halves.get(begin + token.surface + end)
        if not halves or self._spelling(token, is_first, is_last) in self._vocabulary:
            yield token
            return
        left = Token(halves[0].removeprefix(begin), token.join_left, join_right=True)
        right = Token(halves[1].removesuffix(end), join_right=token.join_right)
        left.preserve = token.preserve and is_first and token.join_left
        right.preserve = token.preserve and is_last and token.join_right
        yield from self._unmerged(left, is_first, False)
        yield from self._unmerged(right, False, is_last)

    def _spelling(self, token: Token, is_first: bool, is_last: bool) -> str:
        """How the vocabulary would list it."""
        options, before, after = self._options, "", ""
        if options.joiner_annotate and not options.joiner_new:
            before = options.joiner * token.join_left
            after = options.joiner * token.join_right
        elif options.spacer_annotate and not options.spacer_new:
            before = SPACE * (not token.join_left)
        if token.preserve:
            before, after = "" if is_first else before, "" if is_last else after
        return before + token.surface + after


def _symbols(word: str) -> list[str]:
    """Its characters, each with its marks. An escape such as ％0020 is one."""
    if "％" not in word:
        return with_marks(word)
    return [word[slice(*match.span())] for match in _SYMBOL.finditer(word.translate(_KINDS))]
