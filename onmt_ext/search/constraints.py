"""What a hypothesis may not say next, whatever the scorers think of it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from onmt_ext.config.translation import SearchConfig
from onmt_ext.kernels.runtime import to_device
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

        def ids(values: Sequence[object]) -> Tensor:
            return to_device(torch.tensor(values, dtype=torch.int64), source.ids.device)

        banned = [specials.unknown] * config.ban_unk_token
        self.banned = ids([*banned, *specials.not_text] if config.samples else banned)
        self.repeatable = ids(specials.repeatable)
        self.history = source.ids.new_zeros(len(source.ids), 1, 0)  # (batch, beam, steps)
        longest = max(map(len, source.prefixes), default=0)
        rows = [[*prefix, *[-1] * (longest - len(prefix))] for prefix in source.prefixes]
        self.prefixes = ids(rows).view(len(source.ids), longest)

    def apply(self, scores: Tensor, tokens: Tensor, length: int) -> None:
        """Change `scores` (batch, beam, vocab) for the token at `length`, from 1."""
        forcing = length <= self.prefixes.size(1)
        if forcing:
            forced = self.prefixes[:, length - 1, None, None].expand(*tokens.shape, 1)
            is_free, forced = forced < 0, forced.clamp(min=0)  # (batch, beam, 1)
            forced_scores = scores.gather(2, forced)
        if length <= self.config.min_length:
            scores[..., self.specials.end] = -torch.inf
        if self.config.end_penalty:
            scores[..., self.specials.end] -= self.config.end_penalty
        if self.banned.numel():
            scores.index_fill_(2, self.banned, -torch.inf)
        if self.config.block_ngram_repeat > 0:
            self.history = torch.cat([self.history, tokens.unsqueeze(2)], 2)
            self._block_repeats(scores, self.config.block_ngram_repeat)
        if forcing:
            forced_scores = torch.where(is_free, scores.gather(2, forced), forced_scores)
            scores.masked_fill_(~is_free, -torch.inf).scatter_(2, forced, forced_scores)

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
        exempt = torch.isin(ngrams, self.repeatable).any(-1)
        penalty = scores.new_zeros(begun.shape).masked_fill_(begun & ~exempt, -torch.inf)
        scores.scatter_add_(2, ngrams[..., -1], penalty)
