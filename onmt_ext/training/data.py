"""A run's text: its vocabularies, its validation corpus, and each epoch's training corpus."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from onmt_ext.log import logger
from onmt_ext.text.scripts import count_scripts
from onmt_ext.training.background import Background
from onmt_ext.training.corpus import Corpus, TokenisedCorpus
from onmt_ext.training.reading import CorpusConfig, Reading
from onmt_ext.training.team import Team
from onmt_ext.training.vocabularies import VocabConfig, build_vocabularies
from onmt_ext.vocab import Vocabularies

_POOR_COVERAGE = 0.8
_SLOW_READING = 5  # seconds; past this, another process reads the next epoch during this one


class TrainingData:
    def __init__(
        self,
        corpora: Sequence[CorpusConfig],
        valid: CorpusConfig | None,
        vocabs: Vocabularies | VocabConfig,
        seed: int,
        team: Team,
    ) -> None:
        """`vocabs` is the vocabularies, or how to build them."""
        self._corpora, self._seed = corpora, seed
        # The quick one to fail.
        valid_text = None if valid is None else TokenisedCorpus([valid], Reading(training=False))
        began = time.monotonic()
        text = TokenisedCorpus(corpora)
        self._reads_ahead = time.monotonic() - began > _SLOW_READING
        self._ahead: tuple[int, Background[Corpus]] | None = None
        team.require_same(text.fingerprint(), "corpora")
        if isinstance(vocabs, VocabConfig):
            build = partial(build_vocabularies, text, vocabs, [c.preprocessing for c in corpora])
            vocabs = Vocabularies.from_dict(team.from_leader(lambda: build().to_dict()))
        self.vocabs = vocabs
        self.preprocessing = (valid or corpora[0]).preprocessing.for_translation()
        self.sentence_length = text.sentence_length()
        self.valid = None if valid_text is None else valid_text.numbered(vocabs)
        is_random = any(corpus.preprocessing.is_random for corpus in corpora)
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
        read = partial(_read_epoch, self._corpora, self.vocabs.to_dict(), self._seed)
        corpus = (
            self._ahead[1].result() if self._ahead and self._ahead[0] == number else read(number)
        )
        self.close()
        if self._reads_ahead:
            self._ahead = number + 1, Background(partial(read, number + 1))
        return corpus

    def close(self) -> None:
        if self._ahead:
            self._ahead[1].cancel()
            self._ahead = None


def _read_epoch(
    corpora: Sequence[CorpusConfig], vocab_entry: dict[str, Any], seed: int, number: int
) -> Corpus:
    vocabs = Vocabularies.from_dict(vocab_entry)
    return TokenisedCorpus(corpora, Reading(seed=(seed, number), vocabs=vocabs)).numbered(vocabs)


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
