"""Scoring a model on the validation corpus, and judging whether it has gained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.evaluation.metrics import METRICS, evaluate
from onmt_ext.log import logger
from onmt_ext.models.model import Model
from onmt_ext.search import SearchConfig, Translator, TranslatorConfig
from onmt_ext.training.batches import BatchSize, group_by_length, make_batch
from onmt_ext.training.corpus import Corpus
from onmt_ext.training.loss import Counts, JointStatistics, branch_losses, reported_sums

CRITERIA = ("ppl", "accuracy", *METRICS)

Scores = dict[str, float]


def is_better(criterion: str, score: float, than: Scores) -> bool:
    """Any score but NaN is better than none."""
    sign = -1 if criterion in ("ppl", "ter") else 1
    return sign * score > (sign * than[criterion] if criterion in than else -np.inf)


@dataclass(frozen=True)
class Validation:
    corpus: Corpus
    pairs: Sequence[tuple[str, str]]  # as raw text
    metrics: Sequence[str]  # those that need translations
    batch_size: BatchSize
    dtype: torch.dtype

    @torch.no_grad()
    def __call__(self, model: Model, checkpoint: Checkpoint) -> tuple[JointStatistics, Scores]:
        """`checkpoint` has the model's weights."""
        model.eval()
        statistics = JointStatistics()
        rows = np.arange(sum(self.corpus.sizes))
        with kernels.Plan(self.dtype).active():
            for group in group_by_length(self.corpus, rows, self.batch_size):
                batch = make_batch(self.corpus, group, checkpoint.vocabs, model.device)
                sums = torch.stack(list(map(reported_sums, branch_losses(model, batch))))
                statistics.add([Counts.of(self.corpus, group)], sums)
        if perplexity := statistics.computed_metrics.get(statistics.PINYIN_PPL):
            logger.info(f"Validation pinyin perplexity: {perplexity:g}")
        scores = self._score_translations(checkpoint, model.device) if self.metrics else {}
        statistics.computed_metrics |= scores
        return statistics, {"ppl": statistics.ppl(), "accuracy": statistics.accuracy()} | scores

    def _score_translations(self, checkpoint: Checkpoint, device: torch.device) -> Scores:
        """Greedy search, as in stock, and with the pinyin decoder if there is one."""
        config = TranslatorConfig(gpu=-1 if device.index is None else device.index)
        translator = Translator(checkpoint, config, SearchConfig(beam_size=1), warn=False)
        sources, references = zip(*self.pairs, strict=True)
        translations = [best.text for (best,) in translator.translate(sources)]
        results = evaluate(translations, [references], self.metrics)
        for name, result in results.items():
            logger.info(f"Validation {name}: {result.score:.2f}")
        return {name: result.score for name, result in results.items()}
