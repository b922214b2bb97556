"""Our text processing, as OpenNMT transforms. Importing this module registers them."""

import unicodedata
from argparse import ArgumentParser
from typing import Any

from onmt.transforms import Transform, register_transform

from onmt_ext.config import add_option, add_pinyin_options
from onmt_ext.text.radicals import shuffled_radicals, token_radical
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import strip_subword_marks

# As in stock: `src` and `tgt` are lists of tokens, and `src_feats` has one list per feature.
Example = dict[str, Any]

ANNOTATORS = ("radicals", "pinyin")


@register_transform(name="nfkc")
class NormaliseSource(Transform):
    """NFKC on the source, whose ends it strips.

    The target is left alone, because NFKC would turn Chinese punctuation into ASCII.
    """

    def apply(self, example: Example, *_: Any, **__: Any) -> Example:
        if "src_feats" in example:  # token by token, to keep each beside its features
            example["src"] = [unicodedata.normalize("NFKC", token) for token in example["src"]]
        else:
            text = unicodedata.normalize("NFKC", " ".join(example["src"]))
            example["src"] = text.strip().split(" ")
        return example


@register_transform(name="segment")
class Segment(Transform):
    """Cuts raw text into characters or words. A word's inline features go to each of its pieces."""

    @classmethod
    def add_options(cls, parser: ArgumentParser) -> None:
        group = parser.add_argument_group("Transform/Segment")
        for side, name in (("src", "source"), ("tgt", "target")):
            add_option(
                group,
                f"{side}_segmenter",
                choices=list(SEGMENTERS),
                default="space",
                help=f"Cut the {name} at spaces, into characters, or into words of a language.",
            )

    def _parse_opts(self) -> None:
        self.source = SEGMENTERS[self.opts.src_segmenter]
        self.target = SEGMENTERS[self.opts.tgt_segmenter]

    def apply(self, example: Example, *_: Any, **__: Any) -> Example:
        if "src_feats" in example:
            words = [self.source.split(word) for word in example["src"]]
            example["src"] = [piece for word in words for piece in word]
            example["src_feats"] = [
                [value for value, word in zip(feature, words, strict=True) for _ in word]
                for feature in example["src_feats"]
            ]
        else:
            example["src"] = self.source.split(" ".join(example["src"]))
        if example["tgt"] is not None:
            example["tgt"] = self.target.split(" ".join(example["tgt"]))
        return example

    def apply_reverse(self, translated: str) -> str:
        return self.target.join(translated.split(" "))


class _Annotator(Transform):
    def bare(self, tokens: list[str]) -> list[str]:
        """A subword is labelled by its text: 海 of `▁海`, and 银行 of `银行@@`."""
        return list(map(strip_subword_marks, tokens)) if self.opts.has_subwords else tokens


@register_transform(name="radicals")
class AddRadicals(_Annotator):
    """Adds each source token's Kangxi radical as the last source feature."""

    @classmethod
    def add_options(cls, parser: ArgumentParser) -> None:
        add_option(
            parser.add_argument_group("Transform/Radicals"),
            "shuffle_radicals",
            type=int,
            default=0,
            help="A control: the seed, above 0, of a shuffle of radicals among characters.",
        )

    def _parse_opts(self) -> None:
        seed = self.opts.shuffle_radicals
        self.label = shuffled_radicals(seed) if seed else token_radical

    def apply(self, example: Example, *_: Any, **__: Any) -> Example:
        radicals = list(map(self.label, self.bare(example["src"])))
        example["src_feats"] = [*example.get("src_feats", ()), radicals]
        return example


@register_transform(name="pinyin")
class AddPinyin(_Annotator):
    """Adds `tgt_pinyin`, one label for each target token. `phonetic_decoder` switches it on."""

    @classmethod
    def add_options(cls, parser: ArgumentParser) -> None:
        group = parser.add_argument_group("Transform/Pinyin")
        add_pinyin_options(group)
        add_option(
            group,
            "shuffle_pinyin",
            type=int,
            default=0,
            help="A control: the seed, above 0, of a shuffle of labels among the target's words.",
        )

    def warm_up(self, vocabs: Any = None) -> None:
        # Its dictionaries are slow to load, and translation never needs them.
        from onmt_ext.text.pinyin import Converter

        self.label = Converter(self.opts.pinyin_in_context, self.opts.pinyin_readings)

    def apply(self, example: Example, *_: Any, **__: Any) -> Example:
        if example["tgt"] is not None:
            characters = SEGMENTERS[self.opts.tgt_segmenter].parts_chinese_words
            example["tgt_pinyin"] = self.label(self.bare(example["tgt"]), characters=characters)
        return example
