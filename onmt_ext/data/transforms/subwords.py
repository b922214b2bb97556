"""Transforms that cut text into subwords."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, Literal, NamedTuple, Protocol

from onmt_ext.config.data import SharedVocab
from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer import Tokenizer
from onmt_ext.text.tokenizer.files import frequent_tokens
from onmt_ext.text.tokenizer.markup import CASE_MARKUP
from onmt_ext.text.tokenizer.options import Options
from onmt_ext.text.tokenizer.subword_nmt import SubwordNmt

_NEWLINE = "｟newline｠"  # how a line of a corpus spells a line break

# GPT-2 spells a byte as its character in Latin-1 if that is visible, and the rest from U+0100 on.
_INVISIBLE_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_TO_GPT2 = {byte: 0x100 + index for index, byte in enumerate(_INVISIBLE_BYTES)}
_FROM_GPT2 = {code: byte for byte, code in _TO_GPT2.items()}


class _Cutter(Protocol):
    def tokenize(self, text: str, random: Random | None = None) -> list[str]: ...
    def detokenize(self, tokens: list[str]) -> str: ...


class _Side(NamedTuple):
    """The options of the source or of the target."""

    name: str
    model: bytes | None
    vocab: bytes | None  # None unless it restricts the subwords
    threshold: int
    nbest: int
    alpha: float

    def needed_model(self, kind: str) -> bytes:
        if self.model is None:
            raise UsageError(f"{kind} needs {self.name}_subword_model")
        return self.model

    def vocabulary(self) -> set[str] | None:
        return None if self.vocab is None else frequent_tokens(self.vocab, self.threshold)


@dataclass(frozen=True, kw_only=True)
class Subwords(SharedVocab, Transform):
    """Subwords"""

    src_subword_model: bytes | None = option(
        None, "The source's SentencePiece model or BPE codes. The checkpoint keeps a copy."
    )
    tgt_subword_model: bytes | None = option(
        None, "The target's, likewise. With share_vocab the source's serves both."
    )
    src_subword_nbest: int = option(
        1,
        "In training, SentencePiece draws the source's subwords from this many of the best "
        "segmentations: -1 is all, and 1 is no sampling.",
    )
    tgt_subword_nbest: int = option(1, "The same for the target.")
    src_subword_alpha: float = option(
        0.0,
        "In training, the source's BPE dropout, or the power to which a unigram model raises the "
        "probabilities that it samples by.",
        at_least=0,
        at_most=1,
    )
    tgt_subword_alpha: float = option(0.0, "The same for the target.", at_least=0, at_most=1)
    src_subword_vocab: bytes | None = option(
        None,
        "A file with a source subword and its count on each line. With src_vocab_threshold, rarer "
        "subwords are cut further.",
    )
    tgt_subword_vocab: bytes | None = option(None, "The same for the target.")
    src_vocab_threshold: int = option(
        0, "The count that a subword needs in src_subword_vocab. With 0 that file is not used."
    )
    tgt_vocab_threshold: int = option(0, "The same for the target.")

    @property
    def is_random(self) -> bool:
        return any(s.alpha > 0 or s.nbest not in (0, 1) for s in map(self._side, ("src", "tgt")))

    def load(self, context: Context) -> None:
        _ = self._cutters

    def apply(self, example: Example, context: Context) -> Example:
        source, target = self._cutters
        random = context.random if context.training else None
        example.src_words = example.src
        example.src = self._cut(source, " ".join(example.src), random)
        if example.tgt is not None:
            example.tgt = self._cut(target, " ".join(example.tgt), random)
        return example

    def reverse(self, text: str, context: Context) -> str:
        return self._cutters[1].detokenize(text.split(" "))

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the models anew, since their caches cannot be pickled."""
        return self.values()

    def _cutter(self, side: _Side) -> _Cutter:
        raise NotImplementedError

    def _cut(self, cutter: _Cutter, text: str, random: Random | None) -> list[str]:
        return cutter.tokenize(text, random)

    @cached_property
    def _cutters(self) -> tuple[_Cutter, _Cutter]:
        source, target = self._sides()
        cutter = self._cutter(source)
        return cutter, cutter if target is source else self._cutter(target)

    def _sides(self) -> tuple[_Side, _Side]:
        source, target = self._side("src"), self._side("tgt")
        if self._is_shared or (self.share_vocab and target.model is None):
            return source, target._replace(model=source.model)
        return source, target

    @property
    def _is_shared(self) -> bool:
        """As in OpenNMT-py, sides that are restricted differently share nothing."""
        source, target = self._side("src"), self._side("tgt")
        is_alike = (source.vocab, source.threshold) == (target.vocab, target.threshold)
        return self.share_vocab and is_alike

    def _side(self, name: str) -> _Side:
        model, vocab, nbest, alpha = (
            getattr(self, f"{name}_subword_{what}") for what in ("model", "vocab", "nbest", "alpha")
        )
        threshold = getattr(self, f"{name}_vocab_threshold")
        if vocab is None or threshold <= 0:
            vocab, threshold = None, 0
        return _Side(name, model, vocab, threshold, nbest, alpha)


@dataclass(frozen=True, kw_only=True)
class SentencePiece(Subwords):
    """Cuts raw text with a SentencePiece model."""

    def reverse(self, text: str, context: Context) -> str:
        return super().reverse(text, context).replace("\n", _NEWLINE)

    @property
    def _is_shared(self) -> bool:
        """Models of 0.4.0 expect any model of the target's own once a restriction is named."""
        is_named = self.src_subword_vocab is not None or self.tgt_subword_vocab is not None
        is_alike = self.src_vocab_threshold == self.tgt_vocab_threshold
        return self.share_vocab and is_alike and not is_named

    def _cutter(self, side: _Side) -> _Cutter:
        from onmt_ext.text.tokenizer import sp  # loads the library

        nbest = 0 if side.nbest == 1 else side.nbest
        model = side.needed_model("sentencepiece")
        return sp.SentencePiece(model, side.vocabulary(), nbest, side.alpha)

    def _cut(self, cutter: _Cutter, text: str, random: Random | None) -> list[str]:
        return cutter.tokenize(text.replace(_NEWLINE, "\n"), random)


@dataclass(frozen=True, kw_only=True)
class BPE(Subwords):
    """Cuts tokens with the BPE codes of subword-nmt, and marks the cuts with @@."""

    def _cutter(self, side: _Side) -> _Cutter:
        return SubwordNmt(side.needed_model("bpe"), side.vocabulary() or (), side.alpha)


@dataclass(frozen=True, kw_only=True)
class OnmtTokenize(Subwords):
    """Cuts raw text as OpenNMT's Tokenizer does, and then into subwords if it has a model."""

    src_subword_type: Literal["none", "sentencepiece", "bpe"] = option(
        "none", "What kind of model src_subword_model is."
    )
    tgt_subword_type: Literal["none", "sentencepiece", "bpe"] = option(
        "none", "What kind of model tgt_subword_model is."
    )
    src_onmttok_kwargs: Mapping[str, Any] = option(
        {"mode": "none"},
        "The options of OpenNMT's Tokenizer for the source, such as {'mode': 'aggressive', "
        "'joiner_annotate': True}.",
    )
    tgt_onmttok_kwargs: Mapping[str, Any] = option(
        {"mode": "none"}, "The same for the target. With share_vocab the source's serve both."
    )
    gpt2_pretok: bool = option(False, "First spell the text as its bytes, as GPT-2 does.")

    def check(self) -> None:
        for side in ("src", "tgt"):
            name = f"{side}_onmttok_kwargs"
            if any(key.endswith("_path") for key in getattr(self, name)):
                raise UsageError(f"name files with {side}_subword_model, not in {name}")
            try:
                if side == "src" or not self._is_shared:
                    Options.checked(getattr(self, name))
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None

    def specials(self) -> tuple[Sequence[str], Sequence[str]]:
        source, target = (
            CASE_MARKUP if arguments.get("case_markup") else ()
            for arguments in (self.src_onmttok_kwargs, self.tgt_onmttok_kwargs)
        )
        return source, target

    def reverse(self, text: str, context: Context) -> str:
        if self.gpt2_pretok:
            spelt = text.replace(" ", "").translate(_FROM_GPT2)
            text = spelt.encode("latin-1", "replace").decode(errors="replace")
        else:
            text = super().reverse(text, context)
        return text.replace("\n", _NEWLINE)

    @property
    def _is_shared(self) -> bool:
        """Under a restriction, a target keeps any options of its own, as models of 0.4.0 expect."""
        has_own = (self.tgt_subword_type, self.tgt_onmttok_kwargs) != ("none", {"mode": "none"})
        return super()._is_shared and not (has_own and self._side("tgt").vocab is not None)

    def _sides(self) -> tuple[_Side, _Side]:
        source, target = super()._sides()
        return source, source if self._is_shared else target

    def _cutter(self, side: _Side) -> _Cutter:
        kind = getattr(self, f"{side.name}_subword_type")
        subwords: dict[str, Any] = {}
        if kind == "bpe":
            subwords = {"bpe_model": side.needed_model(kind), "bpe_dropout": side.alpha}
        elif kind == "sentencepiece":
            subwords = {"sp_model": side.needed_model(kind)}
            subwords |= {"sp_nbest_size": side.nbest, "sp_alpha": side.alpha}
        if subwords and side.vocab is not None:
            subwords |= {"vocabulary_file": side.vocab, "vocabulary_threshold": side.threshold}
        name = f"{side.name}_onmttok_kwargs"
        if twice := subwords.keys() & getattr(self, name).keys():
            raise UsageError(f"{name} cannot have {min(twice)}, which the subword options set")
        return Tokenizer(**getattr(self, name), **subwords)

    def _cut(self, cutter: _Cutter, text: str, random: Random | None) -> list[str]:
        if self.gpt2_pretok:
            spelt = text.replace(_NEWLINE, "\n").encode().decode("latin-1").translate(_TO_GPT2)
            tokens = cutter.tokenize(spelt, random)
            # OpenNMT-py keeps two line breaks apart.
            return [part for token in tokens for part in (token if token == "ĊĊ" else [token])]
        # OpenNMT-py asks the source's type and the target's options, whichever side it cuts.
        keeps_placeholders = self.tgt_onmttok_kwargs.get("preserve_placeholders")
        if self.src_subword_type == "sentencepiece" and not keeps_placeholders:
            text = text.replace(_NEWLINE, "\n")
        return cutter.tokenize(text, random)
