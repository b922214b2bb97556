"""Which pairs go together, and their tensors.

An epoch's batches depend only on the seed and the epoch's number, so two integers resume them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from onmt_ext.kernels import IGNORED
from onmt_ext.kernels.runtime import round_up, to_device
from onmt_ext.training.corpus import Corpus, Sentences
from onmt_ext.vocab import EOS, PAD, Vocabularies

Rows = NDArray[np.int64]  # indices of sentence pairs


class Batch(NamedTuple):
    source: Tensor  # (batch, source, 1 + features)
    source_lengths: Tensor  # (batch,), on the CPU
    history: Tensor  # (streams, batch, target): <s>, then the words or their pinyin
    scored: Tensor  # (tokens,): the positions in batch * target that are not padding
    gold: Tensor  # (streams, tokens): the label to predict at each of those


@dataclass(frozen=True)
class BatchSize:
    limit: int
    unit: str = "sents"  # or "tokens": sentences times the longest side, as in stock
    multiple: int = 1  # of the sentences in a batch of tokens


def epoch_batches(
    corpus: Corpus, size: BatchSize, pool_size: int, seed: int, epoch: int
) -> list[Rows]:
    """Shuffle, group pairs of like length within each pool, and shuffle the groups."""
    rng = np.random.default_rng([seed, epoch])
    rows = rng.permutation(_epoch_rows(corpus, seed, epoch))
    pools = np.split(rows, range(pool_size, len(rows), pool_size))
    batches = [batch for pool in pools for batch in group_by_length(corpus, pool, size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def group_by_length(corpus: Corpus, rows: Rows, size: BatchSize) -> list[Rows]:
    # Target length comes first: the encoder skips its padding, but a decoder does not.
    rows = rows[np.lexsort((corpus.source.lengths[rows], corpus.target.lengths[rows]))]
    if size.unit == "sents":
        return np.split(rows, range(size.limit, len(rows), size.limit))
    cuts, start, longest = [], 0, 0
    lengths = np.maximum(corpus.source.lengths[rows], corpus.target.lengths[rows] + 2)
    for index, length in enumerate(lengths.tolist()):
        longest = max(longest, length)
        if index > start and (index - start + 1) * longest > size.limit:
            start = index - (index - start) % size.multiple * (index - start > size.multiple)
            cuts.append(start)
            longest = int(lengths[start : index + 1].max())
    return np.split(rows, cuts)


def _epoch_rows(corpus: Corpus, seed: int, epoch: int) -> Rows:
    """As many pairs as all corpora hold, drawn from each in proportion to its weight."""
    drawn, first_row = [], 0
    for index, (size, weight) in enumerate(zip(corpus.sizes, corpus.weights, strict=True)):
        share = max(1, round(sum(corpus.sizes) * weight / sum(corpus.weights)))
        # Each corpus is an endless run of shuffled passes, and an epoch takes its next stretch.
        first_pass, offset = divmod(epoch * share, size)
        passes = range(first_pass, first_pass + (offset + share - 1) // size + 1)
        orders = [np.random.default_rng([seed, n, index + 1]).permutation(size) for n in passes]
        drawn.append(first_row + np.concatenate(orders)[offset : offset + share])
        first_row += size
    return np.concatenate(drawn)


def split_to_fit(corpus: Corpus, rows: Rows, most_tokens: int) -> list[Rows]:
    """A batch in equal parts of about so many tokens a side, so that memory has a bound."""
    source, target = corpus.source.lengths[rows], corpus.target.lengths[rows] + 1
    tokens = max(source.sum(), len(rows) * target.max())  # only a decoder computes on padding
    parts = min(math.ceil(tokens / most_tokens), len(rows))
    return np.array_split(rows, parts)


def make_batch(
    corpus: Corpus,
    rows: Rows,
    vocabs: Vocabularies,
    device: torch.device,
    round_shapes: bool = False,
) -> Batch:
    """With `round_shapes`, few shapes occur, and padding is scored too, against `IGNORED`."""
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
    scored = np.arange(width) <= lengths[:, None]  # (batch, target)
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
