"""Scoring a model on the validation corpus, and judging whether it has gained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.batches import BatchSize, group_by_length
from onmt_ext.data.corpus import Corpus
from onmt_ext.inference.translator import Translator
from onmt_ext.models.model import Model
from onmt_ext.training.loss import branch_losses, reported_sums
from onmt_ext.training.progress import Scores
from onmt_ext.training.statistics import Counts, Statistics
from onmt_ext.training.tensors import make_batch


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
    def __call__(self, model: Model, template: Checkpoint) -> tuple[Statistics, Scores]:
        """The totals of the loss, and the metrics. `template` lacks only the model's weights."""
        model.eval()
        statistics = Statistics()
        rows = np.arange(sum(self.corpus.sizes))
        with kernels.PackedWeights(self.dtype).active():
            for group in group_by_length(self.corpus, rows, self.batch_size):
                batch = make_batch(self.corpus, group, template.vocabs, model.device)
                sums = torch.stack(list(map(reported_sums, branch_losses(model, batch))))
                statistics.add([Counts.of(self.corpus, group)], sums)
        if not self.metrics:
            return statistics, {}
        checkpoint = replace(template, weights=model.weights())
        return statistics, self._score_translations(checkpoint, model.device)

    def _score_translations(self, checkpoint: Checkpoint, device: torch.device) -> Scores:
        """Greedy search, as in OpenNMT-py, and with the pinyin decoder if there is one."""
        from onmt_ext.evaluation.metrics import evaluate  # slow to load

        config = TranslatorConfig(gpu=-1 if device.index is None else device.index)
        translator = Translator(checkpoint, config, SearchConfig(beam_size=1), warn=False)
        sources, references = zip(*self.pairs, strict=True)
        translations = [best.text for (best,) in translator.stream(sources)]
        results = evaluate(translations, [references], self.metrics)
        return {name: result.score for name, result in results.items()}
