"""Transforms that label the final tokens: radicals, pinyin, and a plug-in's feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from onmt_ext.config.option import option
from onmt_ext.config.pinyin import PinyinReadings
from onmt_ext.data.transforms.base import Context, Example, SourceFeature, Transform
from onmt_ext.text.memo import memoised
from onmt_ext.text.radicals import RADICALS, shuffled_radicals, token_radical
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import SPACE, escape, unescape

if TYPE_CHECKING:
    from onmt_ext.text.pinyin import Converter


@dataclass(frozen=True, kw_only=True)
class Radicals(SourceFeature):
    """Adds each source token's Kangxi radical as a source feature."""

    labels = tuple(RADICALS)  # so that no character's radical is ever unknown

    shuffle_radicals: int = option(
        0, "A control: the seed, above 0, of a shuffle of radicals among characters."
    )

    def labeller(self) -> Callable[[str], str]:
        return shuffled_radicals(self.shuffle_radicals) if self.shuffle_radicals else token_radical


@dataclass(frozen=True, kw_only=True)
class Pinyin(PinyinReadings, Transform):
    """Labels each target token with its pinyin. phonetic_decoder adds this transform for you."""

    in_translation = False

    shuffle_pinyin: int = option(
        0, "A control: the seed, above 0, of a shuffle of labels among the target's words."
    )

    def load(self, context: Context) -> None:
        _ = self.converter

    def apply(self, example: Example, context: Context) -> Example:
        return self.apply_all([example], context)[0]

    def apply_all(self, examples: list[Example], context: Context) -> list[Example]:
        segmenter = context.config.tgt_segmenter
        labels = self.converter.batch(
            [context.bare(example.tgt or []) for example in examples],
            characters=SEGMENTERS[segmenter].parts_chinese_words,
            cut_by=None if context.has_subwords else segmenter,
        )
        for example, pinyin in zip(examples, labels, strict=True):
            if example.tgt is not None:
                example.tgt_pinyin = pinyin
        return examples

    @cached_property
    def converter(self) -> "Converter":
        from onmt_ext.text.pinyin import Converter  # slow to load, and translation never needs it

        return Converter(self.pinyin_in_context, self.pinyin_readings, self.pinyin_conventions)


@cache
def feature_of(function: Callable[[str], object]) -> type[SourceFeature]:
    """The transform for a plug-in's function, which sees text and need not know our escapes."""

    class Feature(SourceFeature):
        __doc__ = function.__doc__

        def labeller(self) -> Callable[[str], str]:
            return memoised(lambda token: escape(str(function(unescape(token)))) or SPACE)

    return Feature
