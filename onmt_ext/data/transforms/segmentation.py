"""Transforms that turn raw text into characters or words."""

import unicodedata
from dataclasses import dataclass

from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.text.segment import SEGMENTERS


@dataclass(frozen=True, kw_only=True)
class NFKC(Transform):
    """Normalises the source by Unicode's NFKC, and strips its ends.

    The target is left alone, because NFKC would turn Chinese punctuation into ASCII.
    """

    def apply(self, example: Example, context: Context) -> Example:
        if example.src_feats:  # token by token, to keep each beside its features
            example.src = [unicodedata.normalize("NFKC", token) for token in example.src]
        else:
            example.src = unicodedata.normalize("NFKC", " ".join(example.src)).strip().split(" ")
        return example


@dataclass(frozen=True, kw_only=True)
class Segment(Transform):
    """Cuts each side with src_segmenter and tgt_segmenter."""

    def apply(self, example: Example, context: Context) -> Example:
        source = SEGMENTERS[context.config.src_segmenter]
        if example.src_feats:  # a word's features go to each of its pieces
            words = list(map(source.split, example.src))
            example.src = [piece for word in words for piece in word]
            example.src_feats = [
                [value for value, word in zip(feature, words, strict=True) for _ in word]
                for feature in example.src_feats
            ]
        else:
            example.src = source.split(" ".join(example.src))
        if example.tgt is not None:
            example.tgt = SEGMENTERS[context.config.tgt_segmenter].split(" ".join(example.tgt))
        return example

    def reverse(self, text: str, context: Context) -> str:
        return SEGMENTERS[context.config.tgt_segmenter].join(text.split(" "))
