"""Parallel text, read and transformed once, and held as arrays of small numbers."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.transforms.base import Example
from onmt_ext.data.vocab import Vocab, Vocabularies

_STRETCH = 1 << 22  # tokens counted at once, since NumPy widens each to 8 bytes to do it


class Stream(NamedTuple):
    """Words, features or pinyin. Ids are looked up batch by batch, so the text is held once."""

    numbers: NDArray[Any]  # (tokens,)
    ids: NDArray[np.int64]  # (distinct tokens,): each number's id in the vocabulary


class _Tokens(NamedTuple):
    """Some tokens, compact enough to pass between processes."""

    distinct: list[str]
    numbers: NDArray[np.uint32]  # (tokens,), in `distinct`

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> Self:
        numbering: dict[str, int] = defaultdict(count().__next__)
        numbers = np.fromiter(map(numbering.__getitem__, chain.from_iterable(sentences)), np.uint32)
        return cls(list(numbering), numbers)


_Digest = tuple[list[_Tokens], list[int], list[int]]  # each column, and the lengths of each side


class Column:
    """A stream of tokens, numbered in order of appearance."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._stream = array("H")

    def extend(self, tokens: _Tokens) -> None:
        renumbering = list(map(self._numbers.__getitem__, tokens.distinct))
        if len(self._numbers) > 1 << 16 and self._stream.typecode == "H":
            self._stream = array("I", self._stream)
        numbers = np.array(renumbering, self._stream.typecode)[tokens.numbers]
        self._stream.frombytes(numbers.tobytes())

    def counts(self) -> Counter[str]:
        totals = np.zeros(len(self._numbers), np.int64)
        for stretch in self._stretches():
            totals += np.bincount(stretch, minlength=len(totals))
        return Counter(dict(zip(self._numbers, totals.tolist(), strict=True)))

    def counts_beside(self, other: "Column") -> Counter[tuple[str, str]]:
        """How often each of our tokens stands at the same position as each of the other's."""
        ours, theirs = list(self._numbers), list(other._numbers)
        pairs: Counter[int] = Counter()
        for a, b in zip(self._stretches(), other._stretches(), strict=True):
            keys, times = np.unique(a * len(theirs) + b, return_counts=True)
            pairs.update(dict(zip(keys.tolist(), times.tolist(), strict=True)))
        return Counter(
            {(ours[key // len(theirs)], theirs[key % len(theirs)]): n for key, n in pairs.items()}
        )

    def numbered(self, vocab: Vocab) -> Stream:
        return Stream(np.asarray(self._stream), np.array(vocab(list(self._numbers))))

    def _stretches(self) -> Iterator[NDArray[np.int64]]:
        for start in range(0, len(self._stream), _STRETCH):
            yield np.array(self._stream[start : start + _STRETCH], np.int64)


@dataclass(frozen=True)
class Sentences:
    """Sentences laid end to end."""

    streams: Sequence[Stream]  # words, then features or pinyin
    starts: NDArray[np.int64]  # (sentences,)
    lengths: NDArray[np.int64]  # (sentences,)


@dataclass(frozen=True)
class Corpus:
    source: Sentences
    target: Sentences
    sizes: Sequence[int]  # of the named corpora, which follow one another
    weights: Sequence[float]


class TokenisedCorpus:
    """Corpora after their transforms and before any vocabulary."""

    def __init__(self, configs: Sequence[CorpusConfig], loader: CorpusLoader) -> None:
        preprocessing = configs[0].preprocessing
        self.source, self.target = Column(), Column()
        self.features = [Column() for _ in range(preprocessing.feature_count)]
        self.pinyin = Column() if "pinyin" in preprocessing.transforms else None
        self._is_shuffled = bool(preprocessing.pinyin_shuffle)
        self._source_lengths, self._target_lengths = array("q"), array("q")
        self._weights = [config.weight for config in configs]
        corpora = loader.load(
            configs, partial(_digest, len(self.features), self.pinyin is not None)
        )
        self._sizes = [sum(map(self._add, digests)) for digests in corpora]

    def _add(self, digest: _Digest) -> int:
        streams, source_lengths, target_lengths = digest
        columns = filter(None, (self.source, self.target, *self.features, self.pinyin))
        for column, tokens in zip(columns, streams, strict=True):
            column.extend(tokens)
        self._source_lengths.extend(source_lengths)
        self._target_lengths.extend(target_lengths)
        return len(source_lengths)

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def longest(self) -> tuple[int, int]:
        """The source's length and the target's."""
        return int(np.max(self._source_lengths)), int(np.max(self._target_lengths))

    def sentence_length(self) -> int:
        """The source length that one pair in a hundred exceeds. So few teach a model little."""
        return int(np.quantile(self._source_lengths, 0.99, method="higher"))

    def numbered(self, vocabs: Vocabularies) -> Corpus:
        columns = zip((self.source, *self.features), (vocabs.source, *vocabs.features), strict=True)
        source = [column.numbered(vocab) for column, vocab in columns]
        target = [words := self.target.numbered(vocabs.target)]
        if self._is_shuffled:  # a word has the label that it was dealt, in any context
            target.append(words._replace(ids=np.array(vocabs.sigma)[words.ids]))
        elif self.pinyin is not None and vocabs.pinyin is not None:
            target.append(self.pinyin.numbered(vocabs.pinyin))
        return Corpus(
            _sentences(source, self._source_lengths),
            _sentences(target, self._target_lengths),
            self._sizes,
            self._weights,
        )


def read_epoch(
    corpora: Sequence[CorpusConfig], vocabs: Vocabularies, seed: int, number: int, cores: int
) -> Corpus:
    """The text as one epoch sees it, with its own sampled subwords and noise."""
    loader = CorpusLoader(seed=(seed, number), vocabs=vocabs, cores=cores)
    return TokenisedCorpus(corpora, loader).numbered(vocabs)


def _digest(feature_count: int, has_pinyin: bool, examples: list[Example]) -> _Digest:
    sources, targets = [e.src for e in examples], [e.tgt or [] for e in examples]
    streams: list[Sequence[Sequence[str]]] = [sources, targets]
    streams += [[e.src_feats[index] for e in examples] for index in range(feature_count)]
    if has_pinyin:
        streams.append([example.tgt_pinyin for example in examples])
    return list(map(_Tokens.of, streams)), list(map(len, sources)), list(map(len, targets))


def _sentences(streams: Sequence[Stream], lengths: Sequence[int]) -> Sentences:
    return Sentences(streams, np.cumsum(lengths) - lengths, np.asarray(lengths))
