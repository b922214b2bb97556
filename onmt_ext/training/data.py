"""A run's text: its vocabularies, its validation corpus, and each epoch's training corpus."""

import time
from dataclasses import replace
from functools import partial

import torch

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.training import TrainConfig
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.corpus import Corpus, TokenisedCorpus, read_epoch
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.data.vocabularies import build_vocabularies, write_missing
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.processes.background import Background
from onmt_ext.text.scripts import count_scripts
from onmt_ext.training.process_group import ProcessGroup

_POOR_COVERAGE = 0.8
_SLOW_READING = 5  # seconds; past this, another process reads the next epoch during this one


class TrainingData:
    def __init__(
        self,
        corpora: Corpora,
        start: Checkpoint | None,
        config: TrainConfig,
        seed: int,
        group: ProcessGroup,
    ) -> None:
        """The vocabularies are those of `start`, or grow from them, or are new."""
        (training, valid), cores = corpora, torch.get_num_threads()
        self._corpora, self._seed = training, seed
        loader = CorpusLoader(training=False, cores=cores)
        valid_text = TokenisedCorpus([valid], loader) if valid else None  # the quick one to fail
        began = time.monotonic()
        text = TokenisedCorpus(training, CorpusLoader(cores=cores))
        self._reads_ahead = time.monotonic() - began > _SLOW_READING
        self._ahead: tuple[int, Background[Corpus]] | None = None
        steps = [corpus.preprocessing for corpus in training]
        old = start.vocabs if start else None
        build = partial(build_vocabularies, text, training, config.vocab, config.model.pointer, old)
        vocabs = old if old and not config.run.update_vocab else group.from_leader(build)
        self.vocabs, self._single_pass = vocabs, config.loop.single_pass
        self._unwritten = (
            None if vocabs is old else partial(write_missing, text, training, config.vocab)
        )
        self.preprocessing = (valid or training[0]).preprocessing.for_translation()
        self.pairs, self.longest = text.size, text.longest()
        self.sentence_length = text.sentence_length()
        self.valid = None if valid_text is None else valid_text.numbered(vocabs)
        is_random = any(preprocessing.is_random for preprocessing in steps)
        self._unchanging = None if is_random else text.numbered(vocabs)

        kept = start.preprocessing if start and vocabs is old else self.preprocessing
        is_cut_otherwise = kept.transforms and kept != self.preprocessing
        if _coverage("training", text, vocabs) < _POOR_COVERAGE and is_cut_otherwise:
            raise UsageError(
                f"the text is not cut as it was for {config.run.train_from}, whose vocabulary "
                "lacks much of it; keep that model's transforms, or set update_vocab"
            )
        if valid_text is not None:
            _coverage("validation", valid_text, vocabs)
        if vocabs.pinyin is not None:
            logger.info(f"Pinyin vocabulary: {len(vocabs.pinyin)} labels")
            common = "".join(token for token, _ in text.target.counts().most_common(1000))
            if not count_scripts(common)["Han"]:
                raise UsageError("phonetic_decoder needs a Chinese target, and this has no Han")

    def write_vocabularies(self) -> None:
        """Once nothing more can refuse the run."""
        if self._unwritten:
            self._unwritten()
        self._unwritten = None

    def epoch(self, number: int) -> Corpus:
        corpus = self._transformed(number)
        return replace(corpus, weights=corpus.sizes) if self._single_pass else corpus

    def _transformed(self, number: int) -> Corpus:
        """With sampled subwords or noise, the text is transformed afresh for each epoch."""
        if self._unchanging is not None:
            return self._unchanging
        read = partial(read_epoch, self._corpora, self.vocabs, self._seed)
        if self._ahead and self._ahead[0] == number:
            corpus = self._ahead[1].result()
        else:
            corpus = read(number, cores=torch.get_num_threads())
        self.close()
        if self._reads_ahead:
            self._ahead = number + 1, Background(partial(read, number + 1, cores=1))
        return corpus

    def close(self) -> None:
        if self._ahead:
            self._ahead[1].cancel()
            self._ahead = None


def _coverage(name: str, text: TokenisedCorpus, vocabs: Vocabularies) -> float:
    """Logs each side's, and returns the lesser."""
    least = 1.0
    sides = (("Source", text.source, vocabs.source), ("Target", text.target, vocabs.target))
    for side, column, vocab in sides:
        counts = column.counts()
        known = sum(times for token, times in counts.items() if token in vocab) / counts.total()
        message = f"{side} vocabulary: {len(vocab)} tokens, covering {known:.1%} of the {name} text"
        if known < _POOR_COVERAGE:
            logger.warning(f"{message}. Check its language, its transforms and the vocabulary")
        else:
            logger.info(message)
        least = min(least, known)
    return least
