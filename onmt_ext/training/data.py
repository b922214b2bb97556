"""A run's text: its vocabularies, its validation corpus, and each epoch's training corpus."""

import time
from functools import partial

import torch

from onmt_ext.config.training import TrainConfig
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.corpus import Corpus, TokenisedCorpus, read_epoch
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.data.vocabularies import build_vocabularies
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
        vocabs: Vocabularies | None,
        config: TrainConfig,
        seed: int,
        group: ProcessGroup,
    ) -> None:
        """Without `vocabs`, it builds them."""
        (training, valid), cores = corpora, torch.get_num_threads()
        self._corpora, self._seed = training, seed
        loader = CorpusLoader(training=False, cores=cores)
        valid_text = TokenisedCorpus([valid], loader) if valid else None  # the quick one to fail
        began = time.monotonic()
        text = TokenisedCorpus(training, CorpusLoader(cores=cores))
        self._reads_ahead = time.monotonic() - began > _SLOW_READING
        self._ahead: tuple[int, Background[Corpus]] | None = None
        group.require_same(text.fingerprint(), "corpora")
        steps = [corpus.preprocessing for corpus in training]
        build = partial(build_vocabularies, text, config.vocab, steps, config.model.pointer)
        self.vocabs = vocabs = vocabs or group.from_leader(build)
        self.preprocessing = (valid or training[0]).preprocessing.for_translation()
        self.sentence_length = text.sentence_length()
        self.valid = None if valid_text is None else valid_text.numbered(vocabs)
        is_random = any(preprocessing.is_random for preprocessing in steps)
        self._unchanging = None if is_random else text.numbered(vocabs)

        _report_coverage("training", text, vocabs)
        if valid_text is not None:
            _report_coverage("validation", valid_text, vocabs)
        if vocabs.pinyin is not None:
            logger.info(f"Pinyin vocabulary: {len(vocabs.pinyin)} labels")
            common = "".join(token for token, _ in text.target.counts().most_common(1000))
            if not count_scripts(common)["Han"]:
                logger.warning("phonetic_decoder is on, but the target is not Chinese")

    def epoch(self, number: int) -> Corpus:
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


def _report_coverage(name: str, text: TokenisedCorpus, vocabs: Vocabularies) -> None:
    sides = (("Source", text.source, vocabs.source), ("Target", text.target, vocabs.target))
    for side, column, vocab in sides:
        counts = column.counts()
        known = sum(times for token, times in counts.items() if token in vocab) / counts.total()
        message = f"{side} vocabulary: {len(vocab)} tokens, covering {known:.1%} of the {name} text"
        if known < _POOR_COVERAGE:
            logger.warning(f"{message}. Check its language, its transforms and the vocabulary")
        else:
            logger.info(message)
