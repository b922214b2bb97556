"""Scoring a model on the validation corpus, and judging whether it has gained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.batches import BatchSize, Rows, group_by_length
from onmt_ext.data.corpus import Corpus
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import OutOfMemoryError
from onmt_ext.inference.translator import Translator
from onmt_ext.kernels.memory import if_it_fits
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
                sums = self._sums(model, template.vocabs, group)
                statistics.add([Counts.of(self.corpus, group)], sums)
        if not self.metrics:
            return statistics, {}
        checkpoint = replace(template, weights=model.weights())
        try:
            return statistics, self._score_translations(checkpoint, model.device)
        except OutOfMemoryError:  # whose advice is for a translator's options
            raise OutOfMemoryError(
                f"out of memory on {model.device} in translating the validation corpus; lower "
                f"the length of its lines, or validate without {' and '.join(self.metrics)}"
            ) from None

    def _sums(self, model: Model, vocabs: Vocabularies, rows: Rows) -> Tensor:
        """Each branch's `reported_sums`, (branches, 2), in halves if need be."""

        def whole() -> Tensor:
            batch = make_batch(self.corpus, rows, vocabs, model.device)
            return torch.stack(list(map(reported_sums, branch_losses(model, batch))))

        if (sums := if_it_fits(whole, model.device)) is not None:
            return sums
        if len(rows) == 1:
            raise OutOfMemoryError(
                f"out of memory on {model.device} with one pair of the validation corpus, of "
                f"{self.corpus.source.lengths[rows[0]]} and {self.corpus.target.lengths[rows[0]]} "
                "tokens; lower the length of its lines"
            )
        first, second = (self._sums(model, vocabs, half) for half in np.array_split(rows, 2))
        return first + second

    def _score_translations(self, checkpoint: Checkpoint, device: torch.device) -> Scores:
        """Greedy search, as in OpenNMT-py, and with the pinyin decoder if there is one."""
        from onmt_ext.evaluation.metrics import evaluate  # slow to load

        config = TranslatorConfig(gpu=-1 if device.index is None else device.index)
        translator = Translator(checkpoint, config, SearchConfig(beam_size=1), warn=False)
        sources, references = zip(*self.pairs, strict=True)
        translations = [best.text for (best,) in translator.stream(sources)]
        results = evaluate(translations, [references], self.metrics)
        return {name: result.score for name, result in results.items()}
