"""One checkpoint or several, loaded on a device as scorers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import DEFAULT_PHONETIC_ALPHA, TranslatorConfig
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.vocab import is_filler
from onmt_ext.errors import OutOfMemoryError, UsageError
from onmt_ext.inference.unknown import UnknownWords
from onmt_ext.kernels.memory import out_of_memory_as
from onmt_ext.kernels.runtime import select_device, select_dtype
from onmt_ext.search.beam import WeightedScorers
from onmt_ext.search.decoders import DecoderScorer, EnsembleScorer, PhoneticScorer, PointingScorer
from onmt_ext.search.scorer import Scorer
from onmt_ext.text.tokens import BOS, PAD


class Ensemble:
    """All that is slow to load, and that every search shares. A single model is one too."""

    def __init__(self, checkpoints: Sequence[Checkpoint], config: TranslatorConfig) -> None:
        _require_same_text(checkpoints)
        self.vocabs = vocabs = checkpoints[0].vocabs
        self.device = select_device(config.gpu if config.gpu >= 0 else None)
        self.packed = kernels.PackedWeights(select_dtype(config.precision, self.device))
        self.pipeline = Pipeline(checkpoints[0].preprocessing)
        self.unknown_words = UnknownWords(self.pipeline.config, config.phrase_table, vocabs)
        # Label smoothing keeps these likely enough to be sampled.
        self.not_text = vocabs.target([PAD, BOS, *filter(is_filler, vocabs.target.ids_to_tokens)])

        words: list[Scorer[Any]] = []
        self._pinyin = []
        for checkpoint in checkpoints:
            with out_of_memory_as(OutOfMemoryError, f"the model does not fit on {self.device}"):
                model = checkpoint.build_model().to(self.device).eval()
            decoder = DecoderScorer(model.encoder, model)
            words.append(PointingScorer(decoder, model.pointer) if model.pointer else decoder)
            if model.phonetic is not None:
                sigma = torch.tensor(checkpoint.vocabs.sigma, device=self.device)
                self._pinyin.append(PhoneticScorer(model.encoder, model.phonetic, sigma))
        self._words = words[0] if len(words) == 1 else EnsembleScorer(words, config.avg_raw_probs)

    def alpha(self, given: float | None) -> float | None:
        """None if there is no pinyin decoder."""
        if given is not None and not self._pinyin:
            raise UsageError("phonetic_alpha needs a model trained with phonetic_decoder: true")
        return DEFAULT_PHONETIC_ALPHA if given is None and self._pinyin else given

    def scorers(self, alpha: float | None) -> WeightedScorers:
        """The words, then each pinyin decoder with its share of α, unless that is 0."""
        shares = [(alpha / len(self._pinyin), scorer) for scorer in self._pinyin] if alpha else []
        return [(1.0, self._words), *shares]


def _require_same_text(checkpoints: Sequence[Checkpoint]) -> None:
    first, *others = [replace(c.vocabs, pinyin=None, sigma=(), copies=()) for c in checkpoints]
    if any(other != first for other in others):
        raise UsageError("the models of an ensemble need the same vocabularies and features")
    if any(other.preprocessing != checkpoints[0].preprocessing for other in checkpoints):
        raise UsageError("the models of an ensemble need the same transforms")
