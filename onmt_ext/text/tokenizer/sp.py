"""A SentencePiece model."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from random import Random

from sentencepiece import SentencePieceProcessor

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer import sp_file
from onmt_ext.text.tokenizer.sp_search import OlderBest, Pieces, Sampler, sampler
from onmt_ext.text.tokenizer.token import Token
from onmt_ext.text.tokens import SPACE

_MOST_NBEST = 512


class SentencePiece:
    def __init__(
        self,
        model: bytes,
        vocabulary: Collection[str] | None = None,
        nbest: int = 0,
        alpha: float = 0.0,
    ) -> None:
        if nbest > _MOST_NBEST:
            raise UsageError(f"SentencePiece's nbest must be {_MOST_NBEST} at most, not {nbest}")
        self._processor = _loaded(model)
        if vocabulary is not None:
            if sp_file.model_type(model) not in (sp_file.ModelType.UNIGRAM, sp_file.ModelType.BPE):
                raise UsageError("a vocabulary can only restrict a model of type unigram or bpe")
            model = sp_file.restricted(model, vocabulary)
            self._processor = _loaded(model)
        self._model, self._nbest, self._alpha = model, nbest, alpha

    def tokenize(self, text: str, random: Random | None = None) -> list[str]:
        if random and self._sampler:
            return self._sampler(text, random)
        return self._processor.encode(text, out_type=str)

    def detokenize(self, tokens: list[str]) -> str:
        return self._processor.decode_pieces(tokens)

    def subwords(self, word: Token, random: Random | None) -> list[Token]:
        """The pieces as the Tokenizer has them, with their spacers as flags."""
        tokens: list[Token] = []
        follows_spacer = False
        for piece in self._as_in_pyonmttok(word.surface, random):
            if piece == SPACE:
                follows_spacer = True
            elif piece.startswith(SPACE):
                tokens.append(Token(piece[1:], spacer=True))
            elif follows_spacer:
                tokens.append(Token(piece, preserve=True, spacer=True))
                follows_spacer = False
            else:
                tokens.append(Token(piece, join_left=bool(tokens)))
        if not tokens:
            return [word]
        first, last = tokens[0], tokens[-1]
        first.join_left, last.join_right = word.join_left, word.join_right
        first.preserve |= word.preserve and word.join_left
        last.preserve |= word.preserve and word.join_right
        return tokens

    def _as_in_pyonmttok(self, text: str, random: Random | None) -> list[str]:
        if random and self._sampler:
            return self._sampler(text, random)
        pieces = self.tokenize(text)
        is_tie = any(a != b and a + b == b + a for a, b in pairwise(pieces))
        return self._older_best(text) if is_tie and self._older_best else pieces

    @cached_property
    def _older_best(self) -> OlderBest | None:
        is_unigram = sp_file.model_type(self._model) == sp_file.ModelType.UNIGRAM
        return OlderBest(Pieces(self._processor, self._model)) if is_unigram else None

    @cached_property
    def _sampler(self) -> Sampler | None:
        return sampler(self._processor, self._model, self._nbest, self._alpha)


def _loaded(model: bytes) -> SentencePieceProcessor:
    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except (OSError, RuntimeError, ValueError):
        raise UsageError("the subword model is not one of SentencePiece") from None
    return processor
