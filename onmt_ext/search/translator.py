"""Raw lines in, raw translations out, one for one."""

import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, islice, repeat
from statistics import fmean
from typing import Self

import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import naming_line
from onmt_ext.kernels.cores import gains_by_threads, map_on_cores
from onmt_ext.kernels.runtime import select_device, select_dtype
from onmt_ext.log import Advance, logger, unheard
from onmt_ext.preprocessing.pipeline import MAX_TOKENS, Pipeline
from onmt_ext.search.batches import Sentence, source_batches
from onmt_ext.search.beam import BeamSearch, WeightedScorers
from onmt_ext.search.config import SearchConfig, TranslatorConfig
from onmt_ext.search.constraints import SpecialIds
from onmt_ext.search.decoders import Decoders
from onmt_ext.search.endings import Hypothesis
from onmt_ext.search.paragraphs import Splitter
from onmt_ext.search.sampling import Sampling
from onmt_ext.search.scorer import SourceBatch
from onmt_ext.search.screening import Screen
from onmt_ext.search.translation import Translation, combined
from onmt_ext.search.unknown import UnknownWords
from onmt_ext.text.sentences import join_sentences
from onmt_ext.vocab import EOS, UNK

_WINDOW = 4096  # lines that are sorted by length together; it bounds memory
_PARALLEL_BATCH = 16  # sentences; threads with smaller batches only queue for the interpreter


class Translator:
    def __init__(
        self,
        checkpoint: Checkpoint | Sequence[Checkpoint],
        config: TranslatorConfig = TranslatorConfig(),
        search: SearchConfig = SearchConfig(),
        extra_scorers: WeightedScorers = (),
        warn: bool = True,
    ) -> None:
        """Several checkpoints make an ensemble."""
        members = [checkpoint] if isinstance(checkpoint, Checkpoint) else checkpoint
        first = members[0]
        self.vocabs = first.vocabs
        self.preprocessing = first.preprocessing
        self._device = select_device(config.gpu if config.gpu >= 0 else None)
        self._plan = kernels.Plan(select_dtype(config.precision, self._device))
        self._seed = secrets.randbits(32)
        self._pipeline = Pipeline(first.preprocessing)
        length = first.sentence_length if config.split_length is None else config.split_length
        self._splitter = Splitter(self._pipeline, length)
        self._screen = Screen(self.vocabs) if warn else None
        self._target_tokens = self.vocabs.target.ids_to_tokens
        self._unknown_words = UnknownWords(first.preprocessing, config.phrase_table, self.vocabs)
        # A pointer's <unk> is a copy of a word that the vocabulary lacks.
        self._replaces_unknown = config.replace_unk or bool(self.vocabs.copies)
        has_prefix = first.preprocessing.settings.get("tgt_prefix")
        self._usual_prefix = (
            self._splitter.whole("", "", is_prefix=True)["tgt"] if has_prefix else []
        )

        self._sigma_labels: list[str] = []
        if self.vocabs.pinyin is not None:
            labels = self.vocabs.pinyin.ids_to_tokens
            self._sigma_labels = [labels[index] for index in self.vocabs.sigma]
        self._decoders = Decoders.of(members, self._device, config.avg_raw_probs)
        self._specials = SpecialIds.of(self.vocabs, search)
        self._configure(config, search, extra_scorers, explain=False)
        # A first step packs the weights, which each thread would otherwise race to do.
        word = {"src": [UNK], "src_feats": [[UNK]] * len(self.vocabs.features)}
        own = self._decoders.weighted(self.phonetic_alpha)
        self._run(BeamSearch(own, SearchConfig(1), self._specials), [Sentence(word, [EOS])])

    def explaining(
        self, config: TranslatorConfig, search: SearchConfig, extra_scorers: WeightedScorers = ()
    ) -> Self:
        """The same loaded model under another α and search, which keeps its scores apart."""
        other = copy(self)
        other._configure(config, search, extra_scorers, explain=True)
        return other

    def _configure(
        self, config: TranslatorConfig, search: SearchConfig, extra: WeightedScorers, explain: bool
    ) -> None:
        self.config, self.search = config, search
        self.phonetic_alpha = self._decoders.alpha(config.phonetic_alpha)
        if config.seed >= 0:
            self._seed = config.seed
        # A user's scorer need not be safe to call from several threads.
        self._may_use_threads = gains_by_threads(self._device) and not extra
        own = self._decoders.weighted(self.phonetic_alpha)
        weighted = [*own, *(pair for pair in extra if pair[0])]
        self._search = (Sampling if search.samples else BeamSearch)(
            weighted,
            search,
            self._specials,
            keep_attention=len(own) if config.attn_debug else self._replaces_unknown,
            keep_parts=len(own) if explain else 0,
        )
        self._forced = BeamSearch(weighted, SearchConfig(1, length_penalty="none"), self._specials)

    def translate(
        self,
        lines: Iterable[str],
        prefixes: Iterable[str] = (),
        first_line: int = 1,
        advance: Advance = unheard,
    ) -> Iterator[list[Translation]]:
        """For each line, in order, exactly `n_best` translations. A blank line's are empty.

        A line's translation begins with its prefix, if it has one. Line numbers, which count from
        `first_line`, appear in messages and seed sampling. `advance` hears of each batch of lines.
        """
        numbered = enumerate(zip(lines, chain(prefixes, repeat("")), strict=False), first_line)
        while window := list(islice(numbered, _WINDOW)):
            by_line = [self._sentences(number, *texts) for number, texts in window]
            sentences = list(chain.from_iterable(by_line))
            if self._screen:
                where = f"Lines {window[0][0]} to {window[-1][0]}"
                self._screen.check([sentence.example["src"] for sentence in sentences], where)
            advance(by_line.count([]))
            found = iter(self._run(self._search, sentences, advance))
            for (number, _), pieces in zip(window, by_line, strict=True):
                n_best = self._join(list(islice(found, len(pieces))))
                if self._screen and n_best[0].cut_short:
                    length = len(n_best[0].tokens)
                    logger.warning(f"Line {number}: the translation was cut off at {length} tokens")
                yield n_best

    def score(self, pairs: Iterable[tuple[str, str]], first_line: int = 1) -> list[Translation]:
        """Each target with the weighted sum of log-probabilities that search would give it."""
        sentences = {}
        pairs = list(pairs)
        for number, (source, target) in enumerate(pairs, first_line):
            with naming_line(number):
                if source.strip() and (example := self._splitter.whole(source, target))["src"]:
                    sentences[number] = Sentence(example, [*example["tgt"], EOS])
        found = dict(zip(sentences, self._run(self._forced, [*sentences.values()]), strict=True))
        return [
            (found.get(n) or [Translation("", 0.0)])[0] for n, _ in enumerate(pairs, first_line)
        ]

    def _sentences(self, number: int, line: str, prefix: str) -> list[Sentence]:
        with naming_line(number):
            if prefix.strip() and line.strip():  # it may run past the first sentence
                example = self._splitter.whole(line, prefix, is_prefix=True)
                pieces = [(example, example["tgt"])] if example["src"] else []
            else:
                pieces = [(example, self._usual_prefix) for example in self._splitter.pieces(line)]
        return [Sentence(*p, (self._seed, number, n), n == 0) for n, p in enumerate(pieces)]

    def _run(
        self, search: BeamSearch, sentences: Sequence[Sentence], advance: Advance = unheard
    ) -> list[list[Translation]]:
        def decode(source: SourceBatch) -> list[list[Hypothesis]]:
            caps = [
                min(self.config.length_cap(tokens) + len(prefix), MAX_TOKENS + 1)
                for tokens, prefix in zip(source.tokens, source.prefixes, strict=True)
            ]
            with torch.inference_mode(), self._plan.active():
                # On a copy, so that the encoder's output goes when its search ends.
                return search(replace(source), caps)

        batches = list(source_batches(sentences, self.vocabs, self.config, self._device))
        in_parallel = self._may_use_threads and len(sentences) >= _PARALLEL_BATCH * len(batches)
        decoded = (map_on_cores if in_parallel else map)(decode, [batch for _, batch in batches])
        results: list[list[Translation]] = [[] for _ in sentences]
        for (indices, _), found in zip(batches, decoded, strict=True):
            for index, hypotheses in zip(indices, found, strict=True):
                results[index] = [self._translation(h, sentences[index]) for h in hypotheses]
            advance(sum(sentences[index].opens_line for index in indices))
        return results

    def _translation(self, hypothesis: Hypothesis, sentence: Sentence) -> Translation:
        tokens, source = [self._target_tokens[i] for i in hypothesis.ids], sentence.example["src"]
        tokens[: len(sentence.prefix)] = sentence.prefix[: len(tokens)]  # it may be unknown
        if self._replaces_unknown and UNK in tokens and hypothesis.attention is not None:
            tokens = self._unknown_words.replace(tokens, source, hypothesis.attention)
        maps = hypothesis.attentions if self.config.attn_debug else None
        parts, labels = hypothesis.parts, self._sigma_labels
        return Translation(
            self._pipeline.detokenise(tokens),
            hypothesis.score,
            tuple(tokens),
            hypothesis.cut_short,
            tuple(source),
            None if maps is None else maps[0],
            word_score=parts[0] if parts else None,
            phonetic_score=fmean(parts[1:]) if parts[1:] else None,
            phonetic_attention=maps[1:].mean(0) if maps is not None and len(maps) > 1 else None,
            sigma_labels=tuple(labels[index] for index in hypothesis.ids) if labels else (),
        )

    def _join(self, pieces: list[list[Translation]]) -> list[Translation]:
        """A line's n-best list. Its k-th entry joins the k-th of each piece."""
        search, failed = self.search, Translation("", -math.inf)
        if not pieces:
            return [Translation("", 0.0)] * search.n_best
        if len(pieces) == 1:
            return pieces[0] + [failed] * (search.n_best - len(pieces[0]))
        spaced = self.preprocessing.target_is_segmented
        n_best = []
        for rank in range(search.n_best):
            parts = [piece[min(rank, len(piece) - 1)] if piece else failed for piece in pieces]
            text = join_sentences([part.text for part in parts], spaced)
            n_best.append(combined(parts, text, search.length_penalty != "none"))
        return n_best
