"""What a transform is: one step from a line towards tokens, with its options as its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import ClassVar

from onmt_ext.config.data import PreprocessingConfig
from onmt_ext.config.option import Config
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.text.tokens import strip_subword_marks


@dataclass(slots=True)
class Example:
    """A line or a pair. Until a transform cuts it, its tokens are what lies between spaces."""

    src: list[str]
    tgt: list[str] | None = None  # None for a line that is to be translated
    src_feats: list[list[str]] = field(default_factory=list)  # each has a label a source token
    tgt_pinyin: Sequence[str] = ()
    src_words: Sequence[str] = ()  # the source before it was cut into subwords
    tgt_is_prefix: bool = False  # only the beginning of a translation


@dataclass(frozen=True)
class Context:
    """What a transform may know beyond its own options."""

    config: PreprocessingConfig = field(default_factory=PreprocessingConfig)
    has_subwords: bool = False
    training: bool = False  # which switches on sampling and noise
    vocabs: Vocabularies | None = None  # in training, once they have been counted
    random: Random = field(default_factory=Random)  # the only source of chance, so that runs resume

    def bare(self, tokens: list[str]) -> list[str]:
        """Without the marks of subwords: 海 of `▁海`, and 银行 of `银行@@`."""
        return list(map(strip_subword_marks, tokens)) if self.has_subwords else tokens


@dataclass(frozen=True, kw_only=True)
class Transform(Config):
    """A subclass is a frozen dataclass of options. A `cached_property` can hold a model."""

    # Whether a model needs it to read its input, so that the checkpoint keeps it.
    in_translation: ClassVar[bool] = True
    # Whether it is left out while the vocabularies are counted.
    is_noise: ClassVar[bool] = False
    # Whether an entry under `data:` can set its options for that corpus alone.
    per_corpus: ClassVar[bool] = False

    @property
    def is_random(self) -> bool:
        """Whether training sees other tokens in each epoch."""
        return self.is_noise

    def specials(self) -> tuple[Sequence[str], Sequence[str]]:
        """Tokens that the source's vocabulary must have, and the target's."""
        return (), ()

    def load(self, context: Context) -> None:
        """Called once before any example, so that a bad file or option is reported early."""

    def apply(self, example: Example, context: Context) -> Example | None:
        """It may change the example in place. None drops a pair from training."""
        raise NotImplementedError

    def apply_all(self, examples: list[Example], context: Context) -> list[Example]:
        """The examples that `apply` keeps. Override it if a batch can be done faster."""
        return [new for example in examples if (new := self.apply(example, context))]

    def reverse(self, text: str, context: Context) -> str:
        """Undo it on a translation, whose tokens come joined by spaces."""
        return text


@dataclass(frozen=True, kw_only=True)
class SourceFeature(Transform):
    """Adds a label to each source token. It runs after every transform that changes tokens."""

    labels: ClassVar[Sequence[str]] = ()  # any that the vocabulary must have, even if unseen

    def labeller(self) -> Callable[[str], str]:
        """A function from a token to its label."""
        raise NotImplementedError

    def apply(self, example: Example, context: Context) -> Example:
        example.src_feats.append(list(map(self._label, context.bare(example.src))))
        return example

    @cached_property
    def _label(self) -> Callable[[str], str]:
        return self.labeller()
