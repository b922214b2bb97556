"""The segmentations that the sentencepiece library cannot be asked for.

One is a sample by the caller's generator: the library's own is global, and differs from process to
process whatever its seed. The other is the best by the older release that pyonmttok has inside.
"""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby, repeat
from math import exp, inf
from random import Random

from sentencepiece import SentencePieceProcessor

from onmt_ext.text.tokenizer.merges import Merges
from onmt_ext.text.tokenizer.sp_file import ModelType, PieceType, model_type, piece_types
from onmt_ext.text.tokens import SPACE

Sampler = Callable[[str, Random], list[str]]
# For each position in a word: the pieces that begin there, with their cumulative probabilities.
Lattice = list[list[tuple[float, str]]]

_UNKNOWN_PENALTY = 10.0
_LONGEST_CACHED = 24  # characters; in unspaced text a longer word is a line, and comes once


def sampler(
    processor: SentencePieceProcessor, model: bytes, nbest: int, alpha: float
) -> Sampler | None:
    """None where there is nothing to choose between."""
    kind = model_type(model)
    if kind == ModelType.BPE and nbest and alpha > 0:
        return _Dropout(Pieces(processor, model), alpha)
    if kind == ModelType.UNIGRAM and nbest < 0:
        return _AmongAll(Pieces(processor, model), alpha)
    if kind == ModelType.UNIGRAM and nbest > 1:
        return _AmongBest(Pieces(processor, model), alpha, nbest)
    return None


class Pieces:
    """What the samplers need to know of a model."""

    def __init__(self, processor: SentencePieceProcessor, model: bytes) -> None:
        self.processor = processor
        self._by_type: dict[int, dict[str, float]] = {kind: {} for kind in PieceType}
        for index, kind in enumerate(piece_types(model)):
            self._by_type[kind][processor.id_to_piece(index)] = processor.get_score(index)
        self.normal = self._by_type[PieceType.NORMAL]
        self.unused = self._by_type[PieceType.UNUSED]
        self.user_defined = self._by_type[PieceType.USER_DEFINED]
        self._known = {*self.normal, *self.unused, *self.user_defined}
        lowest = min((self.normal | self.unused).values(), default=0.0)
        (self.unknown_score,) = array("f", [lowest - _UNKNOWN_PENALTY])
        spans_words = any(SPACE in piece[1:] for piece in self._known)
        self._words = re.compile(".+" if spans_words else f".[^{SPACE}]*", re.DOTALL)

    def words(self, text: str) -> list[str]:
        """The normalized text, in stretches that no piece reaches out of."""
        return self._words.findall(self.processor.normalize(text))

    def unigram_scores(self) -> dict[str, float]:
        """A user's own piece scores about as well as any could."""
        return self.normal | dict.fromkeys(self.user_defined, -0.1)

    def spelt(self, pieces: list[str]) -> list[str]:
        """Unknown characters become their bytes, if the model has those, or one piece a run."""
        if self._known.issuperset(pieces):
            return pieces
        result: list[str] = []
        for is_known, run in groupby(pieces, self._known.__contains__):
            if is_known:
                result += run
            elif self._by_type[PieceType.BYTE]:
                result += (f"<0x{byte:02X}>" for byte in "".join(run).encode())
            else:
                result.append("".join(run))
        return result


class OlderBest:
    """The best segmentation by a unigram model, with ties broken as SentencePiece 0.1 broke them.

    It added in double precision and stored in single, so rounding chose between 0 000 and 000 0.
    """

    def __init__(self, pieces: Pieces) -> None:
        self._pieces, self._scores = pieces, pieces.unigram_scores()
        self._longest = max(map(len, self._scores), default=1)

    def __call__(self, text: str) -> list[str]:
        text = self._pieces.processor.normalize(text)
        best, starts = array("f", [0.0] + [-inf] * len(text)), [0] * (len(text) + 1)
        for start in range(len(text)):
            for end in range(start + 1, min(start + self._longest, len(text)) + 1):
                missing = self._pieces.unknown_score if end == start + 1 else -inf
                if (score := best[start] + self._scores.get(text[start:end], missing)) > best[end]:
                    best[end], starts[end] = score, start
        pieces, end = [], len(text)
        while end:
            pieces.append(text[starts[end] : end])
            end = starts[end]
        return self._pieces.spelt(pieces[::-1])


class _AmongBest:
    """Draws one of the n best segmentations, by its probability to the power of alpha."""

    def __init__(self, pieces: Pieces, alpha: float, nbest: int) -> None:
        self._encode, self._alpha, self._nbest = pieces.processor.nbest_encode, alpha, nbest
        self._scores = pieces.unigram_scores()

    def __call__(self, text: str, random: Random) -> list[str]:
        candidates = self._encode(text, nbest_size=self._nbest, out_type=str)
        # Unknown characters are the same in each, so any score will do for them.
        scores = [sum(map(self._scores.get, pieces, repeat(0.0))) for pieces in candidates]
        best = max(scores)
        return random.choices(candidates, [exp(self._alpha * (s - best)) for s in scores])[0]


class _AmongAll:
    """Draws from all segmentations: sums over the lattice from its end, then walks forward."""

    def __init__(self, pieces: Pieces, alpha: float) -> None:
        self._pieces = pieces
        scores = pieces.unigram_scores()
        # A trie as a flat table: a prefix that is no piece weighs nothing.
        self._weights = {piece[:end]: 0.0 for piece in scores for end in range(1, len(piece))}
        self._weights |= {piece: exp(alpha * score) for piece, score in scores.items()}
        self._unknown_weight = exp(alpha * pieces.unknown_score)
        self._cached_lattice = lru_cache(maxsize=1 << 15)(self._lattice)

    def __call__(self, text: str, random: Random) -> list[str]:
        pieces, draw = [], random.random
        for word in self._pieces.words(text):
            lattice = (self._lattice if len(word) > _LONGEST_CACHED else self._cached_lattice)(word)
            position, size = 0, len(word)
            while position < size:
                choices = lattice[position]
                total, piece = choices[-1]
                if len(choices) > 1:
                    drawn = draw() * total
                    for bound, piece in choices:  # noqa: B007
                        if drawn < bound:
                            break
                pieces.append(piece)
                position += len(piece)
        return self._pieces.spelt(pieces)

    def _lattice(self, word: str) -> Lattice:
        weight_of, size = self._weights.get, len(word)
        lattice: Lattice = []
        # The weight of all ways from a position to the end, over that from the next position.
        # Unlike the weights themselves, these ratios cannot underflow in a long line.
        ratios = [1.0] * size
        for start in range(size - 1, -1, -1):
            total = weight_of(word[start]) or self._unknown_weight
            choices, scale = [(total, word[start])], 1.0
            for last in range(start + 1, size):
                if (weight := weight_of(piece := word[start : last + 1])) is None:
                    break
                scale /= ratios[last]
                if weight:
                    total += weight * scale
                    choices.append((total, piece))
            ratios[start] = total
            lattice.append(choices)
        return lattice[::-1]


class _Dropout:
    """BPE-dropout, for a model of type bpe."""

    def __init__(self, pieces: Pieces, alpha: float) -> None:
        self._pieces, self._alpha = pieces, alpha
        ranks = {piece: -score for piece, score in (pieces.normal | pieces.unused).items()}
        self._merges = Merges(ranks, drops_for_good=True)
        longest_first = sorted(pieces.user_defined, key=len, reverse=True)
        self._user_defined = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def __call__(self, text: str, random: Random) -> list[str]:
        pieces: list[str] = []
        halves: dict[str, tuple[str, str]] = {}
        for word in self._pieces.words(text):
            for index, part in enumerate(self._user_defined.split(word)):
                symbols = [part] if index % 2 else list(part)
                pieces += self._merges.apply(symbols, self._alpha, random, halves)
        if self._pieces.unused:
            pieces = [part for piece in pieces for part in self._unmerged(piece, halves)]
        return self._pieces.spelt(pieces)

    def _unmerged(self, piece: str, halves: dict[str, tuple[str, str]]) -> Iterator[str]:
        """A piece that the vocabulary rules out is only a step towards longer ones."""
        if piece in self._pieces.unused and piece in halves:
            for half in halves[piece]:
                yield from self._unmerged(half, halves)
        else:
            yield piece
