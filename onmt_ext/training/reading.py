"""From a corpus's files to its usable examples. The others are counted and reported."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyonmttok
import torch

from onmt_ext.errors import UsageError, naming_line
from onmt_ext.log import logger, progress
from onmt_ext.preprocessing.config import NOISE, Preprocessing
from onmt_ext.preprocessing.pipeline import MAX_TOKENS, Pipeline
from onmt_ext.processes import map_in_processes
from onmt_ext.text.lines import File, can_reread, count_parallel, read_lines
from onmt_ext.transforms import Example
from onmt_ext.vocab import Vocabularies

T = TypeVar("T")
_Chunk = list[tuple[int, tuple[str, str]]]  # pairs, with their line numbers

_CHUNK = 1024  # pairs that go through the transforms together
_EMPTY = "with an empty side"


@dataclass(frozen=True)
class CorpusConfig:
    """One entry under `data:`."""

    name: str
    path_src: str
    path_tgt: str
    preprocessing: Preprocessing
    weight: float = 1
    skip_empty_level: str = "warning"
    encoding: Sequence[str] = ("utf-8",)  # of both sides, or of each

    @property
    def files(self) -> tuple[File, File]:
        return (self.path_src, self.encoding[0]), (self.path_tgt, self.encoding[-1])

    def count_pairs(self) -> int:
        """Also checks that the files are readable, parallel and not empty."""
        for path, _ in self.files:
            if not can_reread(path):
                raise UsageError(f"{path} is a pipe, but training reads its files more than once")
        return count_parallel(self.files)

    def pairs(self) -> Iterator[tuple[str, str]]:
        source, target = self.files
        return zip(read_lines(*source), read_lines(*target), strict=True)


@dataclass(frozen=True)
class Reading:
    """One pass over the corpora."""

    training: bool = True
    seed: tuple[int, ...] = (0,)
    # An epoch's pass has vocabularies. It adds noise, and repeats no report.
    vocabs: Vocabularies | None = None
    max_pairs: int = 0  # of each corpus; 0 is all


def read_examples(
    configs: Sequence[CorpusConfig], reading: Reading, digest: Callable[[list[Example]], T]
) -> list[Iterator[T]]:
    """Each corpus's chunks of examples, through `digest`, which may run in another process.

    All files and transforms are checked before any is run.
    """
    readers = [_Reader(config, reading, index) for index, config in enumerate(configs)]
    return [reader.chunks(digest) for reader in readers]


class _Reader:
    def __init__(self, config: CorpusConfig, reading: Reading, index: int) -> None:
        self.config, self.reading, self.index = config, reading, index
        total = config.count_pairs()
        self.total = min(total, reading.max_pairs or total)
        preprocessing = config.preprocessing
        if reading.vocabs is None:
            preprocessing = preprocessing.only({*preprocessing.transforms} - {*NOISE})
        self.pipeline = Pipeline(preprocessing, reading.training, reading.vocabs)

    def chunks(self, digest: Callable[[list[Example]], T]) -> Iterator[T]:
        config, kept, dropped = self.config, 0, Counter[str]()

        def work(chunk: _Chunk) -> tuple[T, int, int, Counter[str]]:
            self.pipeline.dropped = Counter()
            examples = self._seeded(chunk) if config.preprocessing.is_random else self._run(chunk)
            return digest(examples), len(chunk), len(examples), self.pipeline.dropped

        numbered = enumerate(islice(config.pairs(), self.total), 1)
        chunks = iter(lambda: list(islice(numbered, _CHUNK)), [])
        # torch's threads do not survive a fork.
        cores, one_thread = torch.get_num_threads(), partial(torch.set_num_threads, 1)
        results = map_in_processes(work, chunks, self.total // _CHUNK, cores, one_thread)
        with progress(f"Reading {config.name}", "pairs", self.total) as advance:
            for result, read, usable, drops in results:
                kept += usable
                dropped += drops
                advance(read)
                yield result
        skipped = sorted(dropped.items())
        reasons = "".join(f"; skipped {times} {reason}" for reason, times in skipped if times)
        if not kept:
            raise UsageError(f"corpus {config.name} has no usable pairs{reasons}")
        if self.reading.vocabs is None:
            logger.info(f"Corpus {config.name}: {kept} pairs{reasons}")

    def _seeded(self, chunk: _Chunk) -> list[Example]:
        """Random transforms give the same for the same seed, so that a run can be resumed."""
        entropy = [*self.reading.seed, self.index, chunk[0][0]]
        seed = int(np.random.default_rng(entropy).integers(1 << 31))
        for set_seed in (random.seed, np.random.seed, pyonmttok.set_random_seed):
            set_seed(seed)
        # The tokenizer reads its seed once in each thread. BART draws from torch, as dropout does.
        with ThreadPoolExecutor(1) as thread, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return thread.submit(self._run, chunk).result()

    def _run(self, chunk: _Chunk) -> list[Example]:
        config, dropped, parsed = self.config, self.pipeline.dropped, []
        for number, (source, target) in chunk:
            blank_sides = (not source.strip()) + (not target.strip())
            if blank_sides == 2 and "docify" in config.preprocessing.transforms:  # a document ends
                parsed.append(self.pipeline.parse("", ""))
            elif not blank_sides:
                try:
                    parsed.append(self.pipeline.parse(source, target))
                except UsageError:  # entering `naming_line` takes longer than parsing
                    with naming_line(number, config.path_src):
                        raise
            elif config.skip_empty_level == "error":
                raise UsageError(f"corpus {config.name}, line {number}: one side is empty")
            else:
                dropped[_EMPTY] += 1
        examples = []
        for example in self.pipeline.apply(parsed):
            lengths = len(example["src"]), len(example["tgt"])
            if not min(lengths):
                dropped[_EMPTY] += 1
            elif max(lengths) > MAX_TOKENS:
                dropped[f"of over {MAX_TOKENS:,} tokens"] += 1
            else:
                examples.append(example)
        return examples
