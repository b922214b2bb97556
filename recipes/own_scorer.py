"""A scorer of your own: python recipes/own_scorer.py MODEL.pt TEXT"""

import sys

import torch
from torch import Tensor

from onmt_ext import Translator
from onmt_ext.search import Prediction, Selection, SourceBatch

translator = Translator.load(sys.argv[1])


class AvoidRepeats:
    """Takes a point off a token for each time that the hypothesis has already used it."""

    def start(self, source: SourceBatch) -> Tensor:
        shape = len(source.ids), 1, len(translator.vocabs.target)  # (batch, beam, vocabulary)
        return torch.zeros(shape, device=source.ids.device)

    def step(self, tokens: Tensor, counts: Tensor) -> tuple[Prediction, Tensor]:
        counts = counts + torch.nn.functional.one_hot(tokens, counts.size(2))
        return Prediction(-counts), counts

    def reorder(self, counts: Tensor, selection: Selection) -> Tensor:
        return selection.of_hypotheses(counts)


print(translator.translate(sys.argv[2:], scorers=[(100.0, AvoidRepeats())])[0].text)
