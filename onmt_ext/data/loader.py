"""From a corpus's files to its usable examples. The others are counted and reported."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice
from random import Random

from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.transforms.base import Example
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.log import logger, progress
from onmt_ext.processes.pool import map_in_processes
from onmt_ext.text.tokens import MAX_TOKENS

type Digest[T] = Callable[[list[Example]], T]  # it may run in another process
_Chunk = Sequence[tuple[int, tuple[str, str]]]  # pairs, with their line numbers

_CHUNK = 1024  # pairs that go through the transforms together
_MANY = 0.1  # of a corpus's pairs, to be dropped for one reason
_EMPTY, _PAST_LIMIT = "with an empty side", f"of over {MAX_TOKENS:,} tokens"
_CAUSES = {
    "too long": "the limits src_seq_length and tgt_seq_length",
    _PAST_LIMIT: f"the limit of {MAX_TOKENS:,} tokens",
}


@dataclass(frozen=True)
class CorpusLoader:
    """One pass over some corpora."""

    training: bool = True
    seed: tuple[int, ...] = (0,)
    # An epoch's pass has vocabularies. It adds noise, and repeats no report.
    vocabs: Vocabularies | None = None
    max_pairs: int = 0  # of each corpus; 0 is all
    cores: int | None = None  # None is all

    def load[T](self, configs: Sequence[CorpusConfig], digest: Digest[T]) -> list[Iterator[T]]:
        """Each corpus's chunks of examples, digested. All is checked before any is read."""
        return [
            self._chunks(config, config.count_pairs(), self._pipeline(config), index, digest)
            for index, config in enumerate(configs)
        ]

    def _pipeline(self, config: CorpusConfig) -> Pipeline:
        preprocessing = config.preprocessing
        if self.vocabs is None:
            preprocessing = preprocessing.only(lambda transform: not transform.is_noise)
        return Pipeline(preprocessing, self.training, self.vocabs)

    def _chunks[T](
        self, config: CorpusConfig, total: int, pipeline: Pipeline, index: int, digest: Digest[T]
    ) -> Iterator[T]:
        total, kept, dropped = min(total, self.max_pairs or total), 0, Counter[str]()
        chunks = batched(enumerate(islice(config.pairs(), total), 1), _CHUNK)
        work = partial(_digested, config, pipeline, (*self.seed, index), digest)
        results = map_in_processes(work, chunks, total // _CHUNK, self.cores)
        with progress(f"Reading {config.name}", "pairs", total) as advance:
            for result, usable, drops in results:
                kept += usable
                dropped += drops
                advance(usable + drops.total())
                yield result
        reasons = "".join(f"; skipped {n} {reason}" for reason, n in sorted(dropped.items()))
        if not kept:
            raise UsageError(f"corpus {config.name} has no usable pairs{reasons}")
        if self.vocabs is None:
            logger.info(f"Corpus {config.name}: {kept} pairs{reasons}")
            for reason, count in dropped.items():
                if count > _MANY * total and reason != _EMPTY:
                    cause = _CAUSES.get(reason, reason.replace("by", "the transform", 1))
                    logger.warning(
                        f"Corpus {config.name} loses {count} of {total} pairs to {cause}"
                    )


def _digested[T](
    config: CorpusConfig,
    pipeline: Pipeline,
    seed: tuple[int, ...],
    digest: Digest[T],
    chunk: _Chunk,
) -> tuple[T, int, Counter[str]]:
    """With the number of usable pairs, and of the others by reason."""
    parsed = list(_parsed(config, pipeline, chunk))
    # Each chunk has its own seed, so that a run can be resumed, on any number of cores.
    transformed, dropped = pipeline.apply(parsed, Random(repr((*seed, chunk[0][0]))))
    dropped[_EMPTY] += len(chunk) - len(parsed)
    examples = []
    for example in transformed:
        if not (example.src and example.tgt):
            dropped[_EMPTY] += 1
        elif len(example.src) > MAX_TOKENS or len(example.tgt) > MAX_TOKENS:
            dropped[_PAST_LIMIT] += 1
        else:
            examples.append(example)
    return digest(examples), len(examples), dropped


def _parsed(config: CorpusConfig, pipeline: Pipeline, chunk: _Chunk) -> Iterator[Example]:
    for number, (source, target) in chunk:
        if source.strip() and target.strip():
            try:
                yield pipeline.parse(source, target)
            except UsageError:  # entering `naming_line` takes longer than parsing
                with naming_line(number, config.path_src):
                    raise
        elif config.skip_empty_level == "error":
            raise UsageError(f"corpus {config.name}, line {number}: one side is empty")
