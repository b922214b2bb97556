"""Which pairs go together in a batch.

An epoch's batches depend only on the seed and the epoch's number, so two integers resume them.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from onmt_ext.data.corpus import Corpus

Rows = NDArray[np.int64]  # indices of sentence pairs


@dataclass(frozen=True)
class BatchSize:
    limit: int
    unit: str = "sents"  # or "tokens": sentences times the longest side, as in OpenNMT-py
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
