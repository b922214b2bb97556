"""Batched beam search over weighted scorers, with OpenNMT-py's rules.

Each step keeps the `beam_size` best continuations. Those that end are set aside, and a sentence is
done when its best one has ended and, for an n-best list, `beam_size` have.
"""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.config.translation import SearchConfig
from onmt_ext.kernels.runtime import to_device, to_host
from onmt_ext.search.constraints import Constraints, SpecialIds
from onmt_ext.search.hypotheses import BackPointers, Ending, FinishedHypotheses, Hypothesis
from onmt_ext.search.penalties import coverage_penalty, length_divisor
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch

WeightedScorers = Sequence[tuple[float, Scorer[Any]]]


class BeamSearch:
    def __init__(
        self,
        scorers: WeightedScorers,
        config: SearchConfig,
        specials: SpecialIds,
        keep_attention: int = 0,
        keep_parts: int = 0,
    ) -> None:
        """It keeps the attention, and the unweighted scores, of so many of the first scorers."""
        self.scorers = scorers
        self.config = config
        self.specials = specials
        self.keep_attention = keep_attention or int(config.coverage_penalty != "none")
        self.keep_parts = keep_parts

    def __call__(self, source: SourceBatch, max_lengths: Sequence[int]) -> list[list[Hypothesis]]:
        """The best hypotheses of each sentence, best first."""
        device = source.ids.device
        live = list(range(len(source.ids)))  # the sentence in each row
        finished = list(map(FinishedHypotheses, source.lengths.tolist(), max_lengths))
        pointers, constraints = BackPointers(), Constraints(self.config, self.specials, source)
        states = [scorer.start(source) for _, scorer in self.scorers]
        tokens = torch.full((len(live), 1), self.specials.start, device=device)  # (batch, beam)
        totals = torch.zeros(len(live), 1, device=device)  # (batch, beam)
        # Each hypothesis's place in the back-pointers: (batch, beam).
        slots = torch.arange(len(live), device=device)[:, None]

        for length in count(1):
            scores, predictions, states = self._score(tokens, states)
            constraints.apply(scores, tokens, length)
            totals, parents, tokens = self._continue(totals, scores, source, live, length)
            kept = self._kept(predictions, parents, tokens)
            on_host = to_host(totals, tokens, slots.flatten()[parents], *kept)  # a GPU's one wait
            pointers.add(*on_host[1:], has_attention=bool(self.keep_attention))

            rows = self._set_aside([finished[sentence] for sentence in live], on_host[0], pointers)
            if not rows:
                break
            totals = totals.masked_fill(tokens == self.specials.end, -torch.inf)
            slots = torch.arange(tokens.numel(), device=device).view_as(tokens)
            remaining = None
            if len(rows) < len(live):
                live, remaining = [live[row] for row in rows], to_device(torch.tensor(rows), device)
                tokens, totals, parents, slots = (
                    tensor[remaining] for tensor in (tokens, totals, parents, slots)
                )
            selection = Selection(parents, remaining)
            constraints.reorder(selection)
            states = [
                scorer.reorder(state, selection)
                for (_, scorer), state in zip(self.scorers, states, strict=True)
            ]

        return [
            [
                pointers.read(ending, ended.source_length, self.specials.end)
                for ending in ended.ranked()[: self.config.n_best]
            ]
            for ended in finished
        ]

    def _score(
        self, tokens: Tensor, states: list[Any]
    ) -> tuple[Tensor, list[Prediction], list[Any]]:
        """The weighted sum of the scorers, then each one's prediction and state."""
        steps = [s.step(tokens, state) for (_, s), state in zip(self.scorers, states, strict=True)]
        predictions = [prediction for prediction, _ in steps]
        scores, weight = predictions[0].scores, self.scorers[0][0]
        if weight != 1 or self.keep_parts:  # which need the first scorer's own
            scores = scores * weight
        for (weight, _), prediction in zip(self.scorers[1:], predictions[1:], strict=True):
            scores.add_(prediction.scores, alpha=weight)
        return scores, predictions, [state for _, state in steps]

    def _kept(self, predictions: list[Prediction], parents: Tensor, tokens: Tensor) -> list[Tensor]:
        """What `BackPointers.add` takes after the tokens and parents."""
        kept = []
        if self.keep_attention:
            given = [p.attention for p in predictions[: self.keep_attention]]
            attentions = [attention for attention in given if attention is not None]
            assert len(attentions) == len(given), "the first scorer must give attention"
            kept.append(torch.stack(attentions, 2).flatten(0, 1)[parents.flatten()])
        for prediction in predictions[: self.keep_parts]:
            kept.append(prediction.scores.flatten(0, 1)[parents.flatten(), tokens.flatten()])
        return kept

    def _continue(
        self, totals: Tensor, scores: Tensor, source: SourceBatch, live: list[int], length: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """New totals, back-pointers and tokens, each (batch, new beam), best first."""
        batch, beam, vocab = scores.shape
        # No hypothesis can give the beam more than its own best few.
        width = min(self.config.beam_size, vocab)
        best, tokens = kernels.top_k(scores, width)  # (batch, beam, width)
        candidates = (best + totals.unsqueeze(2)).flatten(1)
        totals, chosen = candidates.topk(min(self.config.beam_size, beam * width))
        first_slots = torch.arange(0, batch * beam, beam, device=scores.device).unsqueeze(1)
        return totals, first_slots + chosen // width, tokens.flatten(1).gather(1, chosen)

    def _has_enough(self, finished: FinishedHypotheses) -> bool:
        # Every n-best list is the head of the same one, so no entry depends on how many are asked.
        return finished.are_enough(1 if self.config.n_best == 1 else self.config.beam_size)

    def _set_aside(
        self, live: list[FinishedHypotheses], totals: Tensor, pointers: BackPointers
    ) -> list[int]:
        """Note the hypotheses that end at this step. Returns the rows that go on."""
        beam, end = totals.size(1), self.specials.end
        tokens, length = pointers.tokens[-1], len(pointers.tokens)
        divisor = length_divisor(self.config, length + 1)
        rows = []
        for row, (finished, row_totals) in enumerate(zip(live, totals.tolist(), strict=True)):
            capped, any_open = length >= finished.max_length, False
            for slot, total in enumerate(row_totals, row * beam):
                if not total > -math.inf:
                    continue
                if capped or tokens[slot] == end:
                    ending = Ending(total / divisor, length, slot)
                    finished.found.append(
                        self._with_coverage(ending, finished.source_length, pointers)
                    )
                else:
                    any_open = True
            if any_open and not (tokens[row * beam] == end and self._has_enough(finished)):
                rows.append(row)
        return rows

    def _with_coverage(self, ending: Ending, source_length: int, pointers: BackPointers) -> Ending:
        if self.config.coverage_penalty == "none":
            return ending
        attention = pointers.read(ending, source_length, self.specials.end).attention
        assert attention is not None
        return ending._replace(score=ending.score - coverage_penalty(self.config, attention.sum(0)))
