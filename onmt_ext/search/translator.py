"""Raw lines in, raw translations out, one for one."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import select_device, select_dtype
from onmt_ext.log import logger
from onmt_ext.models.model import Model
from onmt_ext.preprocessing import Pipeline
from onmt_ext.search.beam import BeamSearch, Hypothesis, SearchConfig, SpecialIds, WeightedScorers
from onmt_ext.search.decoders import DecoderScorer, PhoneticScorer
from onmt_ext.search.scorer import SourceBatch
from onmt_ext.search.unknown import UnknownWords
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.transforms import Example
from onmt_ext.vocab import EOS, PAD, UNK

DEFAULT_PHONETIC_ALPHA = 0.5
MAX_LINE_CHARACTERS = 10_000

_WINDOW = 4096  # lines that are sorted by length together; it bounds memory
_MAX_BATCH_TOKENS = 16384  # so that one long line does not pad a whole batch to its length
_MAX_LENGTH = 2048  # far past anything that a model has learnt to write
_STOCK_MAX_LENGTH = 250


@dataclass(frozen=True)
class TranslatorConfig(Config):
    phonetic_alpha: float | None = None
    replace_unk: bool = False
    phrase_table: str = ""
    max_length: int | None = None
    max_length_ratio: float | None = None
    batch_size: int = 128
    batch_type: str = "sents"
    precision: str = "fp32"
    gpu: int = -1

    def __post_init__(self) -> None:
        if self.phrase_table and not self.replace_unk:
            raise UsageError("-phrase_table needs -replace_unk")
        if not 0 <= (self.phonetic_alpha or 0) < math.inf:
            raise UsageError(f"phonetic_alpha must be 0 or more, not {self.phonetic_alpha}")

    def length_cap(self, source: list[str]) -> int:
        """The most tokens that a translation of these source tokens may have."""
        if self.max_length_ratio is None:  # by characters: a word can take many Chinese tokens
            return min(2 * sum(map(len, source)) + 20, self.max_length or _MAX_LENGTH)
        cap = self.max_length or _STOCK_MAX_LENGTH
        if self.max_length_ratio > 0:
            return min(cap, int(len(source) * self.max_length_ratio + 5))
        return cap


@dataclass(frozen=True)
class Translation:
    text: str
    score: float
    tokens: tuple[str, ...] = ()


class Translator:
    def __init__(
        self,
        checkpoint: Checkpoint,
        config: TranslatorConfig = TranslatorConfig(),
        search: SearchConfig = SearchConfig(),
        extra_scorers: WeightedScorers = (),
    ) -> None:
        self.config = config
        self.vocabs = checkpoint.vocabs
        self._device = select_device(config.gpu if config.gpu >= 0 else None)
        self._plan = kernels.Plan(select_dtype(config.precision, self._device))
        self._pipeline = Pipeline(checkpoint.preprocessing)
        self._segmenter = SEGMENTERS[checkpoint.preprocessing.tgt_segmenter]
        self._target_tokens = self.vocabs.target.ids_to_tokens
        self._unknown_words = UnknownWords(checkpoint.preprocessing, config.phrase_table)

        model = checkpoint.build_model().to(self._device).eval()
        scorers = [*self._model_scorers(model), *extra_scorers]
        specials = SpecialIds(*self.vocabs.target([self.vocabs.start_token, EOS, UNK]))
        weighted = [(weight, scorer) for weight, scorer in scorers if weight]
        self._search = BeamSearch(weighted, search, specials, keep_attention=config.replace_unk)

    def translate(self, lines: Iterable[str]) -> Iterator[list[Translation]]:
        """For each line, in order, exactly `n_best` translations. A blank line's are empty."""
        numbered = enumerate(lines, 1)
        while window := dict(islice(numbered, _WINDOW)):
            examples = {number: self._example(number, line) for number, line in window.items()}
            results: dict[int, list[Translation]] = {}
            for numbers in self._batches({n: e for n, e in examples.items() if e["src"]}):
                found = self._translate_batch([examples[number] for number in numbers], numbers)
                results.update(zip(numbers, found, strict=True))
            for number in window:
                best = results.get(number, [])
                filler = Translation("", -math.inf if number in results else 0.0)
                yield best + [filler] * (self._search.config.n_best - len(best))

    def _model_scorers(self, model: Model) -> WeightedScorers:
        words, alpha = DecoderScorer(model.encoder, model), self.config.phonetic_alpha
        if model.phonetic is None:
            if alpha is not None:
                raise UsageError("phonetic_alpha needs a model trained with phonetic_decoder: true")
            return [(1.0, words)]
        sigma = torch.tensor(self.vocabs.sigma, device=self._device)
        pinyin = PhoneticScorer(model.encoder, model.phonetic, sigma)
        return [(1.0, words), (DEFAULT_PHONETIC_ALPHA if alpha is None else alpha, pinyin)]

    def _example(self, number: int, line: str) -> Example:
        if len(line) > MAX_LINE_CHARACTERS:
            raise UsageError(
                f"line {number} has {len(line):,} characters, and the limit is "
                f"{MAX_LINE_CHARACTERS:,}; give one sentence a line"
            )
        try:
            example = self._pipeline(line if line.strip() else "")
        except UsageError as error:
            raise UsageError(f"line {number}: {error}") from None
        assert example is not None  # only training filters
        return example

    def _batches(self, examples: dict[int, Example]) -> Iterator[list[int]]:
        """Line numbers, grouped by length."""
        numbers = sorted(examples, key=lambda number: -len(examples[number]["src"]))
        while numbers:
            longest = len(examples[numbers[0]]["src"])
            if self.config.batch_type == "tokens":
                size = max(1, self.config.batch_size // longest)
            else:
                size = max(1, min(self.config.batch_size, _MAX_BATCH_TOKENS // longest))
            yield numbers[:size]
            del numbers[:size]

    def _translate_batch(
        self, examples: list[Example], numbers: list[int]
    ) -> list[list[Translation]]:
        source = self._source_batch(examples)
        caps = [self.config.length_cap(tokens) for tokens in source.tokens]
        with torch.inference_mode(), self._plan.active():
            found = self._search(source, caps)
        for number, cap, hypotheses in zip(numbers, caps, found, strict=True):
            if hypotheses and hypotheses[0].cut_short:
                logger.warning(f"Line {number}: the translation was cut off at {cap} tokens")
        return [
            [self._translation(hypothesis, tokens) for hypothesis in hypotheses]
            for hypotheses, tokens in zip(found, source.tokens, strict=True)
        ]

    def _source_batch(self, examples: list[Example]) -> SourceBatch:
        vocabs = (self.vocabs.source, *self.vocabs.features)
        tokens = [example["src"] for example in examples]
        lengths = list(map(len, tokens))
        ids = np.full((len(tokens), max(lengths), len(vocabs)), [vocab[PAD] for vocab in vocabs])
        for row, example in enumerate(examples):
            streams = (example["src"], *example.get("src_feats", ()))
            for column, (vocab, stream) in enumerate(zip(vocabs, streams, strict=True)):
                ids[row, : len(stream), column] = vocab(stream)
        return SourceBatch(tokens, torch.from_numpy(ids).to(self._device), torch.tensor(lengths))

    def _translation(self, hypothesis: Hypothesis, source: list[str]) -> Translation:
        tokens = [self._target_tokens[index] for index in hypothesis.ids]
        if self.config.replace_unk and UNK in tokens:
            assert hypothesis.attention is not None
            tokens = self._unknown_words.replace(tokens, source, hypothesis.attention)
        text = self._segmenter.join(tokens)
        return Translation(text, hypothesis.score, tuple(tokens))
