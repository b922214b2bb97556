"""Batched beam search over weighted scorers, with stock OpenNMT-py's rules.

Each step keeps the `beam_size` best continuations. Those that end are set aside, and a sentence is
done when its best one has ended and `n_best` have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import torch
from onmt.translate.penalties import PenaltyBuilder
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch

WeightedScorers = Sequence[tuple[float, Scorer[Any]]]


@dataclass(frozen=True)
class SearchConfig(Config):
    """Fields mean what the stock options of the same names mean."""

    beam_size: int = 5
    n_best: int = 1
    min_length: int = 0
    ban_unk_token: bool = False
    length_penalty: str = "avg"
    alpha: float = 1.0
    coverage_penalty: str = "none"
    beta: float = 0.0

    def __post_init__(self) -> None:
        if not 1 <= self.n_best <= self.beam_size:
            raise UsageError(f"n_best {self.n_best} must be from 1 to beam_size, {self.beam_size}")


class SpecialIds(NamedTuple):
    start: int
    end: int
    unknown: int


class Hypothesis(NamedTuple):
    ids: list[int]  # without </s>
    score: float  # after the penalties
    cut_short: bool  # by the cap on length
    attention: Tensor | None  # (steps, source), the first scorer's


class _Ending(NamedTuple):
    total: float
    length: int  # with </s>
    slot: int  # in batch * beam at that step


class _Trail:
    """Every step's choices and back-pointers, from which a hypothesis is read when it is needed."""

    def __init__(self) -> None:
        self.tokens: list[list[int]] = []  # [step][slot]
        self.parents: list[list[int]] = []  # [step][slot]: its slot at the step before
        self.attention: list[Tensor] = []  # [step] (slots, source)

    def slots(self, ending: _Ending) -> list[int]:
        path = [ending.slot]
        for step in range(ending.length - 1, 0, -1):
            path.append(self.parents[step][path[-1]])
        return path[::-1]


class BeamSearch:
    def __init__(
        self,
        scorers: WeightedScorers,
        config: SearchConfig,
        specials: SpecialIds,
        keep_attention: bool = False,
    ) -> None:
        self.scorers = scorers
        self.config = config
        self.specials = specials
        self.penalties = PenaltyBuilder(config.coverage_penalty, config.length_penalty)
        self.keep_attention = keep_attention or self.penalties.has_cov_pen

    def __call__(self, source: SourceBatch, max_lengths: Sequence[int]) -> list[list[Hypothesis]]:
        """The best hypotheses of each sentence, best first."""
        device = source.ids.device
        live = list(range(len(source.ids)))  # the sentence in each row
        endings: list[list[_Ending]] = [[] for _ in live]
        trail = _Trail()
        states = [scorer.start(source) for _, scorer in self.scorers]
        tokens = torch.full((len(live), 1), self.specials.start, device=device)  # (batch, beam)
        totals = torch.zeros(len(live), 1, device=device)  # (batch, beam)
        slots = torch.arange(len(live), device=device)[:, None]  # (batch, beam), in the trail

        for length in count(1):
            (scores, attention), states = self._score(tokens, states, length)
            totals, parents, tokens = self._best_continuations(totals, scores)
            trail.tokens.append(tokens.flatten().tolist())
            trail.parents.append(slots.flatten()[parents].flatten().tolist())
            if self.keep_attention:
                assert attention is not None, "the first scorer must give attention"
                trail.attention.append(attention.flatten(0, 1)[parents.flatten()])

            rows = self._set_aside(live, endings, totals, trail.tokens[-1], length, max_lengths)
            if not rows:
                break
            totals = totals.masked_fill(tokens == self.specials.end, -torch.inf)
            slots = torch.arange(tokens.numel(), device=device).view_as(tokens)
            remaining = None
            if len(rows) < len(live):
                live, remaining = [live[row] for row in rows], torch.tensor(rows, device=device)
                tokens, totals, parents, slots = (
                    tensor[remaining] for tensor in (tokens, totals, parents, slots)
                )
            selection = Selection(parents, remaining)
            states = [
                scorer.reorder(state, selection)
                for (_, scorer), state in zip(self.scorers, states, strict=True)
            ]

        return [
            self._rank(ended, trail, source_length)
            for ended, source_length in zip(endings, source.lengths.tolist(), strict=True)
        ]

    def _score(
        self, tokens: Tensor, states: list[Any], length: int
    ) -> tuple[Prediction, list[Any]]:
        """The weighted sum of the scorers, with the first one's attention."""
        steps = [
            (weight, *scorer.step(tokens, state))
            for (weight, scorer), state in zip(self.scorers, states, strict=True)
        ]
        (weight, (scores, attention), _), *others = steps
        if weight != 1:
            scores.mul_(weight)
        for weight, prediction, _ in others:
            scores.add_(prediction.scores, alpha=weight)
        if length <= self.config.min_length:
            scores[..., self.specials.end] = -torch.inf
        if self.config.ban_unk_token:
            scores[..., self.specials.unknown] = -torch.inf
        return Prediction(scores, attention), [state for *_, state in steps]

    def _best_continuations(self, totals: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """New totals, back-pointers and tokens, each (batch, new beam), best first."""
        batch, beam, vocab = scores.shape
        # No hypothesis can give the beam more than its own best few.
        width = min(self.config.beam_size, vocab)
        best, tokens = kernels.top_k(scores, width)  # (batch, beam, width)
        candidates = (best + totals.unsqueeze(2)).flatten(1)
        totals, chosen = candidates.topk(min(self.config.beam_size, beam * width))
        first_slots = torch.arange(0, batch * beam, beam, device=scores.device).unsqueeze(1)
        return totals, first_slots + chosen // width, tokens.flatten(1).gather(1, chosen)

    def _set_aside(
        self,
        live: list[int],
        endings: list[list[_Ending]],
        totals: Tensor,
        tokens: list[int],
        length: int,
        max_lengths: Sequence[int],
    ) -> list[int]:
        """Add the hypotheses that end here to `endings`. Returns the rows that go on."""
        beam, end = totals.size(1), self.specials.end
        rows = []
        for row, (sentence, row_totals) in enumerate(zip(live, totals.tolist(), strict=True)):
            capped, any_open = length >= max_lengths[sentence], False
            for slot, total in enumerate(row_totals, row * beam):
                if total == -torch.inf:
                    break
                if capped or tokens[slot] == end:
                    endings[sentence].append(_Ending(total, length, slot))
                else:
                    any_open = True
            enough = tokens[row * beam] == end and len(endings[sentence]) >= self.config.n_best
            if any_open and not enough:
                rows.append(row)
        return rows

    def _rank(self, endings: list[_Ending], trail: _Trail, source_length: int) -> list[Hypothesis]:
        hypotheses = []
        for ending in endings:
            path = list(enumerate(trail.slots(ending)))
            ids = [trail.tokens[step][slot] for step, slot in path]
            # Stock's length counts <s> too.
            score = ending.total / self.penalties.length_penalty(len(ids) + 1, self.config.alpha)
            attention = None
            if self.keep_attention:
                attention = torch.stack([trail.attention[step][slot] for step, slot in path])
                attention = attention[:, :source_length]
                score -= float(self.penalties.coverage_penalty(attention.sum(0), self.config.beta))
            cut_short = ids[-1] != self.specials.end
            hypotheses.append(
                Hypothesis(ids if cut_short else ids[:-1], score, cut_short, attention)
            )
        hypotheses.sort(key=lambda hypothesis: -hypothesis.score)
        return hypotheses[: self.config.n_best]
