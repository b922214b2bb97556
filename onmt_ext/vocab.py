"""A model's vocabularies, in OpenNMT-py's own type and checkpoint layout."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import pyonmttok
from onmt.constants import DefaultTokens, ModelTask

Vocab: TypeAlias = pyonmttok.Vocab

UNK, PAD, BOS, EOS = DefaultTokens.UNK, DefaultTokens.PAD, DefaultTokens.BOS, DefaultTokens.EOS
SPECIALS = (UNK, PAD, BOS, EOS)


def make_vocab(tokens: Iterable[str], size_multiple: int = 1) -> Vocab:
    """A vocabulary of the tokens in this order, without repeats, filled out as stock does."""
    vocab = pyonmttok.Vocab()
    for token in tokens:
        vocab.add_token(token)
    for index in range(-len(vocab) % size_multiple):
        vocab.add_token(f"{DefaultTokens.VOCAB_PAD}{index}")
    vocab.default_id = vocab[UNK]
    return vocab


def is_filler(token: str) -> bool:
    return token.startswith(DefaultTokens.VOCAB_PAD)


@dataclass(frozen=True)
class Vocabularies:
    source: Vocab
    target: Vocab
    features: tuple[Vocab, ...] = ()
    pinyin: Vocab | None = None
    sigma: tuple[int, ...] = ()  # σ: the pinyin id of each target id
    start_token: str = BOS
    copies: tuple[int, ...] = ()  # for the pointer: the target id of each source id

    @property
    def outputs(self) -> list[Vocab]:
        """One for each decoder."""
        return [self.target] if self.pinyin is None else [self.target, self.pinyin]

    def to_dict(self) -> dict[str, Any]:
        """A checkpoint's `vocab` entry: stock's keys, and more for PA-NMT and the pointer."""
        entry = {
            "src": self.source.ids_to_tokens,
            "tgt": self.target.ids_to_tokens,
            "data_task": ModelTask.SEQ2SEQ,
            "decoder_start_token": self.start_token,
        }
        if self.features:
            entry["src_feats"] = [feature.ids_to_tokens for feature in self.features]
        if self.pinyin is not None:
            entry |= {"pinyin": self.pinyin.ids_to_tokens, "sigma": list(self.sigma)}
        if self.copies:
            entry["copies"] = list(self.copies)
        return entry

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Self:
        return cls(
            source=make_vocab(entry["src"]),
            target=make_vocab(entry["tgt"]),
            features=tuple(map(make_vocab, entry.get("src_feats", ()))),
            pinyin=make_vocab(entry["pinyin"]) if "pinyin" in entry else None,
            sigma=tuple(entry.get("sigma", ())),
            start_token=entry.get("decoder_start_token", BOS),
            copies=tuple(entry.get("copies", ())),
        )
