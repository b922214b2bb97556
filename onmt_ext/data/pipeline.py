"""Runs a corpus's transforms on lines, and undoes them on translations."""

from collections import Counter
from dataclasses import replace
from random import Random
from typing import Any

from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.transforms.base import Context, Example
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.text.tokens import EOS, escape, split_features

_LITERAL_EOS = escape(EOS)


class Pipeline:
    def __init__(
        self, config: Preprocessing, training: bool = False, vocabs: Vocabularies | None = None
    ) -> None:
        """`training` switches on sampling and noise, some of which draws tokens from `vocabs`."""
        self.config = config
        self._context = Context(config, config.has_subwords, training, vocabs)
        self._steps = [(name, config.step(name)) for name in _order(config)]
        for _, transform in self._steps:
            transform.load(self._context)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the transforms' models for itself."""
        return Pipeline, (self.config, self._context.training, self._context.vocabs)

    def __call__(self, source: str, target: str | None = None, is_prefix: bool = False) -> Example:
        """One line, or one pair, through transforms that drop none."""
        example = self.parse(source, target)
        example.tgt_is_prefix = is_prefix
        examples, dropped = self.apply([example])
        if dropped:
            raise UsageError(f"the line was dropped {min(dropped)}, which only training may do")
        return examples[0]

    def parse(self, source: str, target: str | None = None) -> Example:
        """An example as the first transform takes it."""
        example = Example(source.split(" "), None if target is None else target.split(" "))
        if count := self.config.n_src_feats:
            defaults = self.config.src_feats_defaults
            example.src, example.src_feats = split_features(source, count, defaults)
        return example

    def apply(
        self, examples: list[Example], random: Random | None = None
    ) -> tuple[list[Example], Counter[str]]:
        """The examples that are kept, and how many were dropped for each reason."""
        context = self._context if random is None else replace(self._context, random=random)
        dropped: Counter[str] = Counter()
        for name, transform in self._steps:
            kept = transform.apply_all(examples, context)
            if lost := len(examples) - len(kept):
                dropped["too long" if name == "filtertoolong" else f"by {name}"] += lost
            examples = kept
        for example in examples:
            if any(len(values) != len(example.src) for values in example.src_feats):
                raise UsageError(
                    "the transforms part the source's tokens from their inline features; put "
                    "inferfeats after a subword transform, and use none that adds or drops tokens"
                )
            if example.tgt and EOS in example.tgt:  # it would teach the model to stop there
                example.tgt = [_LITERAL_EOS if token == EOS else token for token in example.tgt]
        return examples, dropped

    def detokenise(self, tokens: list[str]) -> str:
        """The text of a translation."""
        text = " ".join(tokens)
        if self.config.tgt_segmenter == "space":
            text = text.replace(_LITERAL_EOS, EOS)
        for _, transform in reversed(self._steps):
            text = transform.reverse(text, self._context)
        return text


def _order(config: Preprocessing) -> list[str]:
    # Labels are of the final tokens, after any subwords, affixes and noise.
    labels = [*config.features, *["pinyin"] * ("pinyin" in config.transforms)]
    names = [name for name in config.transforms if name not in labels]
    if not config.has_subwords:  # `segment` carries features over to its pieces
        names = [name for name in names if name != "inferfeats"]
    if "segment" not in names:  # tokens are what lies between spaces, which is its default too
        leading = [name in ("nfkc", "normalize") for name in names]
        names.insert([*leading, False].index(False), "segment")
    return names + labels
