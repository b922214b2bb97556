"""Random changes to training pairs, so that a model leans less on any one token."""

import math
import unicodedata
from dataclasses import dataclass
from random import Random

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.data.vocab import Vocab

MASK = "<mask>"


@dataclass(frozen=True, kw_only=True)
class SwitchOut(Transform):
    """Replaces a few tokens of each side with others from its vocabulary (Wang et al., 2018)."""

    in_translation = False
    is_noise = True

    switchout_temperature: float = option(
        1.0, "With t, k tokens are replaced with odds of exp(-kt): lower is noisier.", at_least=0
    )

    def apply(self, example: Example, context: Context) -> Example:
        if context.training and context.vocabs is not None:
            example.src = self._switched(example.src, context.vocabs.source, context.random)
            if example.tgt is not None:
                example.tgt = self._switched(example.tgt, context.vocabs.target, context.random)
        return example

    def _switched(self, tokens: list[str], vocab: Vocab, random: Random) -> list[str]:
        switched = tokens.copy()
        for position in _positions(len(tokens), self.switchout_temperature, random):
            while switched[position] == tokens[position]:
                switched[position] = random.choice(vocab.ids_to_tokens)
        return switched


@dataclass(frozen=True, kw_only=True)
class TokenDrop(Transform):
    """Deletes a few tokens of each side."""

    in_translation = False
    is_noise = True

    tokendrop_temperature: float = option(
        1.0, "With t, k tokens are deleted with odds of exp(-kt): lower is noisier.", at_least=0
    )

    def apply(self, example: Example, context: Context) -> Example:
        if context.training:
            example.src = self._thinned(example.src, context.random)
            if example.tgt is not None:
                example.tgt = self._thinned(example.tgt, context.random)
        return example

    def _thinned(self, tokens: list[str], random: Random) -> list[str]:
        if dropped := set(_positions(len(tokens), self.tokendrop_temperature, random)):
            return [token for position, token in enumerate(tokens) if position not in dropped]
        return tokens


@dataclass(frozen=True, kw_only=True)
class TokenMask(Transform):
    """Hides a few tokens of the source behind a mask token."""

    in_translation = False
    is_noise = True

    tokenmask_temperature: float = option(
        1.0, "With t, k tokens are masked with odds of exp(-kt): lower is noisier.", at_least=0
    )

    def specials(self) -> tuple[list[str], list[str]]:
        return [MASK], []

    def apply(self, example: Example, context: Context) -> Example:
        if context.training:
            example.src = tokens = example.src.copy()
            for position in _positions(len(tokens), self.tokenmask_temperature, context.random):
                tokens[position] = MASK
        return example


@dataclass(frozen=True, kw_only=True)
class Uppercase(Transform):
    """Writes some pairs in capitals, without their diacritics."""

    in_translation = False

    upper_corpus_ratio: float = option(
        0.01, "The share of pairs to write in capitals.", at_least=0, at_most=1
    )

    @property
    def is_random(self) -> bool:
        return True

    def apply(self, example: Example, context: Context) -> Example:
        if context.training and context.random.random() < self.upper_corpus_ratio:
            example.src = list(map(_in_capitals, example.src))
            if example.tgt is not None:
                example.tgt = list(map(_in_capitals, example.tgt))
        return example


def _positions(length: int, temperature: float, random: Random) -> list[int]:
    """k distinct positions, where k is below `length` and has odds of exp(-k × temperature)."""
    share = random.random()
    if temperature:  # the inverse of a truncated geometric distribution's CDF
        count = int(-math.log1p(share * math.expm1(-temperature * length)) / temperature)
    else:
        count = int(share * length)
    return random.sample(range(length), min(count, length - 1)) if count else []


def _in_capitals(token: str) -> str:
    """Greek, for one, writes no accents on capitals."""
    decomposed = unicodedata.normalize("NFD", token.upper())
    return "".join(char for char in decomposed if unicodedata.category(char) != "Mn")
