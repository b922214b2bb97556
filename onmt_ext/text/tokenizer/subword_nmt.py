"""BPE as subword-nmt applies it.

That library draws its dropout from the global generator, remembers every word, and takes
quadratic time on a word, which in unspaced text is a whole line.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from random import Random

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.files import lines_of
from onmt_ext.text.tokenizer.merges import Merges

MARK = "@@"  # on each piece but a word's last

_END = "</w>"
_MARKS = re.compile(f"{MARK}(?: |$)")


class SubwordNmt:
    def __init__(self, codes: bytes, vocabulary: Collection[str] = (), dropout: float = 0) -> None:
        self._vocabulary, self._dropout = vocabulary, dropout
        lines = lines_of(codes.rstrip(b"\r\n"), "BPE codes")
        has_header = bool(lines) and lines[0].startswith("#version:")
        version = lines[0].split()[-1] if has_header else "0.1"
        if not re.fullmatch(r"0\.[12](\.0+)*", version):
            raise UsageError(f"BPE codes must be of version 0.1 or 0.2, not {version}")
        self._end_is_attached = version.startswith("0.2")
        ranks: dict[str, int] = {}
        for number, line in enumerate(lines[has_header:] or [""], 1 + has_header):
            if (pair := line.strip(" ")).count(" ") != 1:
                raise UsageError(f"line {number} of the BPE codes is not two symbols and a space")
            ranks.setdefault(pair, number)
        self._merges = Merges(ranks, glue=" ", in_rounds=True)
        self._halves = {pair.replace(" ", ""): pair.split(" ") for pair in reversed(ranks)}
        self._usual_pieces = lru_cache(maxsize=1 << 16)(self._pieces)

    def tokenize(self, text: str, random: Random | None = None) -> list[str]:
        words: Iterable[str] = filter(None, text.split(" "))
        if random and self._dropout:
            return [piece for word in words for piece in self._pieces(word, random)]
        return [piece for word in words for piece in self._usual_pieces(word)]

    def detokenize(self, tokens: list[str]) -> str:
        return _MARKS.sub("", " ".join(tokens))

    def _pieces(self, word: str, random: Random | None = None) -> list[str]:
        if len(word) == 1:
            return [word]
        symbols = [*word[:-1], word[-1] + _END] if self._end_is_attached else [*word, _END]
        *pieces, last = self._merges.apply(symbols, self._dropout, random)
        last = last.removesuffix(_END) or pieces.pop()
        if self._vocabulary:
            pieces = [part for piece in pieces for part in self._unmerged(piece, False)]
            *more, last = self._unmerged(last, True)
            pieces += more
        return [*(piece + MARK for piece in pieces), last]

    def _unmerged(self, piece: str, is_last: bool) -> Iterator[str]:
        """Undo merges until each piece is in the vocabulary, or is no merge."""
        halves = self._halves.get(piece + _END * is_last)
        if not halves or (piece if is_last else piece + MARK) in self._vocabulary:
            yield piece
        else:
            yield from self._unmerged(halves[0], False)
            yield from self._unmerged(halves[1][: -len(_END)] if is_last else halves[1], is_last)
