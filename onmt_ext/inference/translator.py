"""The translator: raw text in, raw translations out, one for one. See docs/translate.md."""

import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, islice, repeat
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, Self

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.transforms.base import Example
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.inference.batches import Sentence
from onmt_ext.inference.decoding import Decoding
from onmt_ext.inference.ensemble import Ensemble
from onmt_ext.inference.input_checks import InputChecks
from onmt_ext.inference.loading import checkpoint_for, named_scorers
from onmt_ext.inference.options import accepted
from onmt_ext.inference.paragraphs import Splitter
from onmt_ext.inference.translation import Translation, combined
from onmt_ext.log import Advance, logger, unheard
from onmt_ext.search.beam import WeightedScorers
from onmt_ext.text.lines import split_lines
from onmt_ext.text.sentences import join_sentences
from onmt_ext.text.tokens import EOS, UNK

_WINDOW = 4096  # lines that are sorted by length together; it bounds memory
_FORCED = SearchConfig(beam_size=1, length_penalty="none")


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
        if not members:
            raise UsageError("a translator needs a model")
        self.config, self.search = config, search
        self.vocabs, self.preprocessing = members[0].vocabs, members[0].preprocessing
        self._scorers = [*named_scorers(config.scorers, self.vocabs), *extra_scorers]
        self._model = model = Ensemble(members, config)
        self.phonetic_alpha = model.alpha(config.phonetic_alpha)
        length = members[0].sentence_length if config.split_length is None else config.split_length
        self._splitter = Splitter(model.pipeline, length)
        self._checks = InputChecks(self.vocabs) if warn else None
        has_prefix = self.preprocessing.settings.get("tgt_prefix")
        self._usual_prefix = has_prefix and model.pipeline("", "", is_prefix=True).tgt
        self._decoding = Decoding(model, _seeded(config), search, self._scorers)
        self._lock = RLock()  # a call uses every core, so calls gain nothing by overlapping
        # A first step packs the weights, which each thread would otherwise race to do.
        word = Example([UNK], src_feats=[[UNK]] * len(self.vocabs.features))
        Decoding(model, config, _FORCED)([Sentence(word, [EOS])])

    @classmethod
    def load(cls, path: str | Path | Sequence[str | Path], **options: Any) -> Self:
        """Several paths make an ensemble. The options are the flags of `onmt_translate`."""
        options = accepted(options)
        config, search = TranslatorConfig.from_options(options), SearchConfig.from_options(options)
        paths = [path] if isinstance(path, str | PathLike) else path
        return cls([checkpoint_for(path, options) for path in paths], config, search)

    def translate(
        self,
        texts: Iterable[str],
        *,
        phonetic_alpha: float | None = None,
        n_best: int | None = None,
        beam_size: int | None = None,
        attention: bool = False,
        scorers: WeightedScorers = (),
        prefixes: Iterable[str] = (),
    ) -> list[Translation]:
        """The best translation of each text. What is left at None is as it was in `load`."""
        lines, line_prefixes = [], []
        for number, (text, prefix) in enumerate(_with_prefixes(texts, prefixes), 1):
            with naming_line(number):
                lines.append(split_lines(text))
                line_prefixes += ["".join(split_lines(prefix)), *[""] * (len(lines[-1]) - 1)]

        config = self.config.but(phonetic_alpha=phonetic_alpha, attn_debug=attention or None)
        search = self.search.but(n_best=n_best, beam_size=beam_size)
        scorers = [*self._scorers, *scorers]
        decoding = Decoding(self._model, _seeded(config), search, scorers, keeps_scores_apart=True)
        with self._lock:
            found = self._stream(decoding, chain.from_iterable(lines), line_prefixes)
            return [_of_text(list(islice(found, len(group))), search) for group in lines]

    def stream(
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
        return self._stream(self._decoding, lines, prefixes, first_line, advance)

    def score(self, pairs: Iterable[tuple[str, str]], first_line: int = 1) -> list[Translation]:
        """Each target with the weighted sum of log-probabilities that search would give it."""
        sentences, pairs = {}, list(pairs)
        for number, (source, target) in enumerate(pairs, first_line):
            with naming_line(number):
                if source.strip() and (example := self._splitter.whole(source, target)).src:
                    sentences[number] = Sentence(example, [*(example.tgt or ()), EOS])
        decoding = Decoding(self._model, self.config, _FORCED, self._scorers)
        found = dict(zip(sentences, decoding(list(sentences.values())), strict=True))
        return [
            (found.get(n) or [Translation("", 0.0)])[0] for n, _ in enumerate(pairs, first_line)
        ]

    def _stream(
        self,
        decoding: Decoding,
        lines: Iterable[str],
        prefixes: Iterable[str],
        first_line: int = 1,
        advance: Advance = unheard,
    ) -> Iterator[list[Translation]]:
        seed = decoding.config.seed
        for window in batched(enumerate(_with_prefixes(lines, prefixes), first_line), _WINDOW):
            by_line = [self._sentences(seed, number, *texts) for number, texts in window]
            sentences = list(chain.from_iterable(by_line))
            if self._checks:
                where = f"Lines {window[0][0]} to {window[-1][0]}"
                self._checks.check([sentence.example.src for sentence in sentences], where)
            advance(by_line.count([]))
            found = iter(decoding(sentences, advance))
            for (number, _), pieces in zip(window, by_line, strict=True):
                n_best = self._of_line(list(islice(found, len(pieces))), decoding.search)
                if self._checks and n_best[0].cut_short:
                    length = len(n_best[0].tokens)
                    logger.warning(f"Line {number}: the translation was cut off at {length} tokens")
                yield n_best

    def _sentences(self, seed: int, number: int, line: str, prefix: str) -> list[Sentence]:
        with naming_line(number):
            if prefix.strip() and line.strip():  # it may run past the first sentence
                example = self._splitter.whole(line, prefix, is_prefix=True)
                examples, forced = [example] * bool(example.src), example.tgt
            else:
                examples, forced = self._splitter.pieces(line), self._usual_prefix
        return [
            Sentence(example, forced or (), (seed, number, index), opens_line=index == 0)
            for index, example in enumerate(examples)
        ]

    def _of_line(self, pieces: list[list[Translation]], search: SearchConfig) -> list[Translation]:
        """A line's n-best list. Its k-th entry joins the k-th of each piece."""
        failed = Translation("", -math.inf)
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


class StreamingTranslator(Translator):
    """`onmt_ext.search.Translator`: the same translator, whose `translate` is `stream`."""

    translate = Translator.stream  # type: ignore[assignment]


def _seeded(config: TranslatorConfig) -> TranslatorConfig:
    return config if config.seed >= 0 else config.but(seed=secrets.randbits(32))


def _with_prefixes(texts: Iterable[str], prefixes: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Texts past the last prefix have none."""
    for name, given in (("texts", texts), ("prefixes", prefixes)):
        if isinstance(given, str):
            raise UsageError(f"a translator takes a list of {name}; for one, pass [text]")
    remaining = iter(prefixes)
    yield from zip(texts, chain(remaining, repeat("")), strict=False)
    if any(remaining):
        raise UsageError("there are more prefixes than texts")


def _of_text(by_line: list[list[Translation]], search: SearchConfig) -> Translation:
    """From the n-best list of each of a text's lines."""
    best, *others = (
        combined(parts, "\n".join(part.text for part in parts), search.length_penalty != "none")
        if len(parts) > 1
        else parts[0]
        for parts in zip(*by_line, strict=True)
    )
    return replace(best, alternatives=tuple(others))
