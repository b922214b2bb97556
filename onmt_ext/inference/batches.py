"""Sentences of like length, as the batches that search takes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from onmt_ext.config.translation import TranslatorConfig
from onmt_ext.data.transforms.base import Example
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.search.scorer import SourceBatch
from onmt_ext.text.tokens import PAD

_MAX_BATCH_TOKENS = 16384  # so that one long line does not pad a whole batch to its length
_WIDE_BEAM, _MAX_WIDE_BEAMS = 16, 128  # with wider beams a batch has fewer, so memory stays level


class Sentence(NamedTuple):
    example: Example
    prefix: Sequence[str]  # target tokens that its translation must begin with
    seed: tuple[int, ...] = ()
    opens_line: bool = True  # and is not a later piece of one


def source_batches(
    sentences: Sequence[Sentence],
    vocabs: Vocabularies,
    config: TranslatorConfig,
    beam_size: int,
) -> Iterator[tuple[list[int], SourceBatch]]:
    """Each batch, with the indices of its sentences."""
    lengths = [len(sentence.example.src) for sentence in sentences]
    order, start = sorted(range(len(sentences)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        longest = lengths[order[start]]
        if config.batch_type == "tokens":
            size = config.batch_size // longest
        else:
            size = min(config.batch_size, _MAX_BATCH_TOKENS // longest)
        size = (
            min(size, _MAX_WIDE_BEAMS * _WIDE_BEAM // beam_size) if beam_size > _WIDE_BEAM else size
        )
        indices = order[start : start + max(1, size)]
        start += len(indices)
        yield indices, _batch([sentences[index] for index in indices], vocabs)


def _batch(sentences: list[Sentence], vocabs: Vocabularies) -> SourceBatch:
    tables = (vocabs.source, *vocabs.features)
    tokens = [sentence.example.src for sentence in sentences]
    lengths = list(map(len, tokens))
    ids = np.full((len(tokens), max(lengths), len(tables)), [vocab[PAD] for vocab in tables])
    for row, (example, *_) in enumerate(sentences):
        streams = (example.src, *example.src_feats)
        for column, (vocab, stream) in enumerate(zip(tables, streams, strict=True)):
            ids[row, : len(stream), column] = vocab(stream)
    return SourceBatch(
        tokens,
        torch.from_numpy(ids),
        torch.tensor(lengths),
        prefixes=[vocabs.target(sentence.prefix) for sentence in sentences],
        seeds=[sentence.seed for sentence in sentences],
    )
