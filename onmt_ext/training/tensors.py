"""A batch of pairs as the tensors that a model trains on."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from onmt_ext.data.batches import Rows
from onmt_ext.data.corpus import Corpus, Sentences
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.kernels import IGNORED
from onmt_ext.kernels.runtime import round_up, to_device
from onmt_ext.text.tokens import EOS, PAD


class Batch(NamedTuple):
    source: Tensor  # (batch, source, 1 + features)
    source_lengths: Tensor  # (batch,), on the CPU
    history: Tensor  # (streams, batch, target): <s>, then the words or their pinyin
    scored: Tensor  # (tokens,): the positions in batch * target that are not padding
    gold: Tensor  # (streams, tokens): the label to predict at each of those


def make_batch(
    corpus: Corpus,
    rows: Rows,
    vocabs: Vocabularies,
    device: torch.device,
    round_shapes: bool = False,
    copies: int = 1,
) -> Batch:
    """The batch holds `copies` of the rows, one whole copy after the other.

    With `round_shapes`, few shapes occur. Padding, which then includes whole rows, is scored too,
    against `IGNORED`.
    """
    count = len(rows)
    if round_shapes:  # to 8, 10, 12, 14, 16, 24, 32, 48, ...
        count = round_up(count, 3 if count < 16 else 2)
    is_real = np.tile(np.arange(count) < len(rows), copies)  # (batch,)
    rows = np.tile(np.resize(rows, count), copies)
    start, end, pad = (
        [v[token] for v in vocabs.outputs] for token in (vocabs.start_token, EOS, PAD)
    )
    source_lengths, lengths = corpus.source.lengths[rows], corpus.target.lengths[rows]
    source_width, width = int(source_lengths.max()), int(lengths.max()) + 1
    if round_shapes:  # padding the source costs a GPU next to nothing, but the target costs steps
        source_width, width = round_up(max(source_width, 16), 2), round_up(max(width, 8), 3)
    source_pad = [vocab[PAD] for vocab in (vocabs.source, *vocabs.features)]
    source = _padded(corpus.source, rows, source_pad, source_width)

    gold = _padded(corpus.target, rows, pad, width)  # (batch, target, streams)
    history = np.roll(gold, 1, axis=1)
    history[:, 0] = start
    gold[np.arange(len(rows)), lengths] = end
    scored = (np.arange(width) <= lengths[:, None]) & is_real[:, None]  # (batch, target)
    if round_shapes:
        gold[~scored], scored = IGNORED, np.ones_like(scored)

    def tensor(array: NDArray[np.int64]) -> Tensor:
        return to_device(torch.from_numpy(np.ascontiguousarray(array)), device)

    return Batch(
        source=tensor(source),
        source_lengths=torch.from_numpy(source_lengths),
        history=tensor(history.transpose(2, 0, 1)),
        scored=tensor(np.flatnonzero(scored)),
        gold=tensor(gold[scored].T),
    )


def mask_tokens(batch: Batch, vocabs: Vocabularies, rate: float) -> None:
    """Hide some of the tokens that the model reads behind </s>, since <unk> can be copied."""
    streams = (batch.source[..., 0], *batch.history[..., 1:])
    for ids, vocab in zip(streams, (vocabs.source, *vocabs.outputs), strict=True):
        ids.masked_fill_(torch.rand(ids.shape, device=ids.device) < rate, vocab[EOS])


def _padded(sentences: Sentences, rows: Rows, pad: list[int], width: int) -> NDArray[np.int64]:
    lengths = sentences.lengths[rows, None]
    positions = np.arange(width)
    present = positions < lengths  # (batch, length)
    padded = np.full((*present.shape, len(pad)), pad, dtype=np.int64)
    places = (sentences.starts[rows, None] + positions)[present]
    padded[present] = np.stack([ids[numbers[places]] for numbers, ids in sentences.streams], 1)
    return padded
