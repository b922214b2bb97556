"""What a hypothesis may not say next, whatever the scorers think of it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_ext.config.translation import SearchConfig
from onmt_ext.search.scorer import Selection, SourceBatch


class SpecialIds(NamedTuple):
    start: int
    end: int
    unknown: int
    repeatable: Sequence[int] = ()  # those of `ignore_when_blocking`
    not_text: Sequence[int] = ()  # which label smoothing keeps likely enough to be sampled


class Constraints:
    """For one batch. A forced prefix overrules the rest."""

    def __init__(self, config: SearchConfig, specials: SpecialIds, source: SourceBatch) -> None:
        self.config = config
        self.specials = specials
        self.banned = [specials.unknown] * config.ban_unk_token
        if config.samples:
            self.banned += specials.not_text
        self.history = source.ids.new_zeros(len(source.ids), 1, 0)  # (batch, beam, steps)
        longest = max(map(len, source.prefixes), default=0)
        rows = [[*prefix, *[-1] * (longest - len(prefix))] for prefix in source.prefixes]
        self.prefixes = source.ids.new_tensor(rows).view(len(source.ids), longest)

    def apply(self, scores: Tensor, tokens: Tensor, length: int) -> None:
        """Change `scores` (batch, beam, vocab) for the token at `length`, from 1."""
        forcing = length <= self.prefixes.size(1)
        if forcing:
            rows = (self.prefixes[:, length - 1] >= 0).nonzero()[:, 0]
            forced = self.prefixes[rows, length - 1]
            forced_scores = scores[rows, :, forced]  # (rows, beam)
        if length <= self.config.min_length:
            scores[..., self.specials.end] = -torch.inf
        if self.config.end_penalty:
            scores[..., self.specials.end] -= self.config.end_penalty
        if self.banned:
            scores[..., self.banned] = -torch.inf
        if self.config.block_ngram_repeat > 0:
            self.history = torch.cat([self.history, tokens.unsqueeze(2)], 2)
            self._block_repeats(scores, self.config.block_ngram_repeat)
        if forcing:
            scores[rows] = -torch.inf
            scores[rows, :, forced] = forced_scores

    def reorder(self, selection: Selection) -> None:
        if self.prefixes.size(1):
            self.prefixes = selection.of_sentences(self.prefixes)
        if self.config.block_ngram_repeat > 0:
            self.history = selection.of_hypotheses(self.history)

    def _block_repeats(self, scores: Tensor, n: int) -> None:
        steps = self.history.size(2)
        if steps < n:
            return
        ngrams = self.history.unfold(2, n, 1)  # (batch, beam, ngrams, n)
        begun = (ngrams[..., :-1] == self.history[:, :, None, steps - n + 1 :]).all(-1)
        exempt = torch.isin(ngrams, ngrams.new_tensor(self.specials.repeatable)).any(-1)
        penalty = scores.new_zeros(begun.shape).masked_fill_(begun & ~exempt, -torch.inf)
        scores.scatter_add_(2, ngrams[..., -1], penalty)
