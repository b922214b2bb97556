"""Parallel text, read and transformed once, and held as arrays of ids."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from onmt_ext.errors import UsageError
from onmt_ext.log import logger, progress_bar
from onmt_ext.preprocessing import Pipeline, Preprocessing
from onmt_ext.text.lines import read_lines, require_equal_lengths
from onmt_ext.transforms import Example
from onmt_ext.vocab import Vocab, Vocabularies

Ids = NDArray[np.int32]


@dataclass(frozen=True)
class CorpusConfig:
    """One entry under `data:`."""

    name: str
    path_src: str
    path_tgt: str
    preprocessing: Preprocessing
    weight: float = 1
    skip_empty_level: str = "warning"

    def count_pairs(self) -> int:
        """Also checks that the files are readable, parallel and not empty."""
        paths = (self.path_src, self.path_tgt)
        counts = {path: sum(1 for _ in read_lines(path)) for path in paths}
        require_equal_lengths(counts)
        if not counts[self.path_src]:
            raise UsageError(f"{self.path_src} is empty")
        return counts[self.path_src]


class Column:
    """A stream of tokens, numbered in order of appearance until there is a vocabulary."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._stream = array("i")

    def extend(self, tokens: list[str]) -> None:
        self._stream.extend(map(self._numbers.__getitem__, tokens))

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self._numbers, np.bincount(self._stream).tolist(), strict=True)))

    def counts_beside(self, other: "Column") -> Counter[tuple[str, str]]:
        """How often each of our tokens stands at the same position as each of the other's."""
        ours, theirs = list(self._numbers), list(other._numbers)
        pairs = Counter(zip(self._stream, other._stream, strict=True))
        return Counter({(ours[a], theirs[b]): times for (a, b), times in pairs.items()})

    def ids(self, vocab: Vocab) -> Ids:
        return np.array(vocab(list(self._numbers)), dtype=np.int32)[self._stream]


@dataclass(frozen=True)
class Sentences:
    """Sentences laid end to end."""

    ids: Ids  # (tokens, streams): words, then features or pinyin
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

    def __init__(self, configs: Sequence[CorpusConfig], max_pairs: int | None = None) -> None:
        preprocessing = configs[0].preprocessing
        self.source, self.target = Column(), Column()
        self.features = [Column() for _ in range(preprocessing.feature_count)]
        self.pinyin = Column() if "pinyin" in preprocessing.transforms else None
        self._source_lengths, self._target_lengths = array("q"), array("q")
        self._weights = [config.weight for config in configs]
        self._sizes = [sum(map(self._add, _examples(config, max_pairs))) for config in configs]

    def _add(self, example: Example) -> int:
        self.source.extend(example["src"])
        self.target.extend(example["tgt"])
        for column, feature in zip(self.features, example.get("src_feats", ()), strict=True):
            column.extend(feature)
        if self.pinyin is not None:
            self.pinyin.extend(example["tgt_pinyin"])
        self._source_lengths.append(len(example["src"]))
        self._target_lengths.append(len(example["tgt"]))
        return 1

    def numbered(self, vocabs: Vocabularies) -> Corpus:
        source = [(self.source, vocabs.source), *zip(self.features, vocabs.features, strict=True)]
        target = [(self.target, vocabs.target)]
        if self.pinyin is not None:
            target.append((self.pinyin, vocabs.pinyin))
        return Corpus(
            _sentences(source, self._source_lengths),
            _sentences(target, self._target_lengths),
            self._sizes,
            self._weights,
        )


def _sentences(streams: Sequence[tuple[Column, Vocab]], lengths: Sequence[int]) -> Sentences:
    ids = np.stack([column.ids(vocab) for column, vocab in streams], axis=1)
    return Sentences(ids, np.cumsum(lengths) - lengths, np.array(lengths))


def _examples(config: CorpusConfig, max_pairs: int | None) -> Iterator[Example]:
    """The usable pairs of one corpus. The others are counted and reported."""
    pipeline = Pipeline(config.preprocessing)
    total = config.count_pairs()
    total = min(total, max_pairs or total)
    pairs = zip(read_lines(config.path_src), read_lines(config.path_tgt), strict=True)
    skipped: Counter[str] = Counter()
    with progress_bar(f"Reading {config.name}", "pairs", total=total) as bar:
        for number, (source, target) in enumerate(islice(pairs, total), 1):
            bar.update()
            try:
                example = pipeline(source, target)
            except UsageError as error:
                raise UsageError(f"{config.path_src}, line {number}: {error}") from None
            if example is None:
                skipped["too long"] += 1
            elif example["src"] and source.strip() and target.strip():
                yield example
            elif config.skip_empty_level == "error":
                raise UsageError(f"corpus {config.name}, line {number}: one side is empty")
            else:
                skipped["with an empty side"] += 1
    kept = total - skipped.total()
    reasons = "".join(f"; skipped {times} {reason}" for reason, times in skipped.items())
    if not kept:
        raise UsageError(f"corpus {config.name} has no usable pairs{reasons}")
    logger.info(f"Corpus {config.name}: {kept} pairs{reasons}")
