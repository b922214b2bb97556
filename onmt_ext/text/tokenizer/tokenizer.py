"""From text to tokens, by way of a scanner, casing, subwords and markup."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from random import Random
from typing import Any, Protocol

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.casing import casing_of, lowercased
from onmt_ext.text.tokenizer.files import frequent_tokens
from onmt_ext.text.tokenizer.markup import text_of, written
from onmt_ext.text.tokenizer.options import Options
from onmt_ext.text.tokenizer.scanner import PlaceholderScanner, Scanner
from onmt_ext.text.tokenizer.token import Casing, Token, is_placeholder

# What the mode conservative comes to on printable ASCII, when no option adds anything.
_PLAIN_TOKENS = re.compile(r"\w[\w-]*(?:[.,][^\W_][\w-]*)*|\S", re.ASCII).findall


class _SubwordModel(Protocol):
    def subwords(self, word: Token, random: Random | None) -> list[Token]: ...


class Tokenizer:
    """`options` are those of `pyonmttok.Tokenizer`. In place of its paths, it takes contents."""

    def __init__(
        self,
        mode: str,
        *,
        bpe_model: bytes | None = None,
        sp_model: bytes | None = None,
        vocabulary_file: bytes | None = None,
        **options: Any,
    ) -> None:
        checked = Options.checked({"mode": mode, **options})
        is_annotated = checked.joiner_annotate or checked.spacer_annotate
        if sp_model is not None and mode == "none" and not is_annotated:
            # So that the tokens are SentencePiece's own.
            checked = replace(checked, spacer_annotate=True, no_substitution=True)
        self._options = checked
        self._scanner = (PlaceholderScanner if mode in ("space", "none") else Scanner)(checked)
        self._model = _subword_model(checked, bpe_model, sp_model, vocabulary_file)
        self._is_plain = not self._model and (
            replace(checked, no_substitution=False) == Options("conservative")
        )
        self._words_stand_alone = not (
            mode == "none" or checked.with_separators or checked.support_prior_joiners
        )
        self._tokens_of_word = lru_cache(maxsize=1 << 16)(self._tokens)
        self._written_word = lru_cache(maxsize=1 << 16)(lambda w: written(self._tokens(w), checked))

    def tokenize(self, text: str, random: Random | None = None) -> list[str]:
        """With `random`, subwords are sampled as the options say."""
        options = self._options
        # In ASCII no placeholder or combining mark reaches over a space.
        if text.isascii() and text.isprintable():
            if self._is_plain:
                return _PLAIN_TOKENS(text)
            if self._words_stand_alone and not (random and options.samples):
                words = text.split()
                if options.spacer_annotate or options.soft_case_regions:  # which look at neighbours
                    tokens = chain.from_iterable(map(self._tokens_of_word, words))
                    return written(list(tokens), options)
                return list(chain.from_iterable(map(self._written_word, words)))
        text = text.partition("\0")[0]  # pyonmttok reads no further
        return written(self._tokens(text, random), options)

    def detokenize(self, tokens: Iterable[str]) -> str:
        return text_of(tokens, self._options)

    def _tokens(self, text: str, random: Random | None = None) -> list[Token]:
        options = self._options
        tokens = self._scanner.tokens(text)
        if options.case_markup or options.case_feature:
            for token in tokens:
                if not is_placeholder(token.surface):
                    token.casing = casing_of(token.surface)
                    token.surface = lowercased(token.surface, options.language)
        return list(_subwords(tokens, self._model, random)) if self._model else tokens


def _subword_model(
    options: Options, bpe_model: bytes | None, sp_model: bytes | None, vocabulary_file: bytes | None
) -> _SubwordModel | None:
    if bpe_model is not None and sp_model is not None:
        raise UsageError("the tokenizer takes bpe_model or sp_model, not both")
    vocabulary = set(options.vocabulary) or None
    if vocabulary_file is not None and not vocabulary:
        vocabulary = frequent_tokens(vocabulary_file, options.vocabulary_threshold)
    if bpe_model is not None:
        from onmt_ext.text.tokenizer.bpe import BPE

        return BPE(bpe_model, options, vocabulary or ())
    if sp_model is not None:
        from onmt_ext.text.tokenizer.sp import SentencePiece

        if vocabulary is not None and (options.joiner_annotate or options.spacer_new):
            raise UsageError("SentencePiece's vocabulary rules out joiner_annotate and spacer_new")
        return SentencePiece(sp_model, vocabulary, options.sp_nbest_size, options.sp_alpha)
    return None


def _subwords(words: list[Token], model: _SubwordModel, random: Random | None) -> Iterator[Token]:
    for word in words:
        if is_placeholder(word.surface):
            yield word
            continue
        pieces = model.subwords(word, random)
        if word.casing is not Casing.NONE:
            for index, piece in enumerate(pieces):
                piece.casing, piece.continues_word = word.casing, index > 0
                if word.casing is Casing.MIXED:
                    piece.casing = casing_of(piece.surface)
                elif word.casing is Casing.CAPITALIZED and index:
                    piece.casing = Casing.LOWER
        yield from pieces
