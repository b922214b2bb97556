"""Finished hypotheses: when a sentence has enough of them, and their order."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor


class Hypothesis(NamedTuple):
    ids: list[int]  # without </s>
    score: float  # after the penalties
    cut_short: bool  # by the cap on length
    attentions: Tensor | None  # (scorers, steps, source), of the first few
    parts: list[float]  # each scorer's own sum, if they are kept

    @property
    def attention(self) -> Tensor | None:
        return None if self.attentions is None else self.attentions[0]


class Ending(NamedTuple):
    score: float
    length: int  # with </s>
    slot: int  # in batch * beam at that step


class BackPointers:
    """Every step's choices and back-pointers, from which a hypothesis is read when it is needed."""

    def __init__(self) -> None:
        self.tokens: list[list[int]] = []  # [step][slot]
        self.parents: list[list[int]] = []  # [step][slot]: its slot at the step before
        self.attention: list[Tensor] = []  # [step] (slots, scorers, source), if it is kept
        self.parts: list[list[list[float]]] = []  # [step][scorer][slot], if they are kept

    def add(self, tokens: Tensor, parents: Tensor, *kept: Tensor, has_attention: bool) -> None:
        """One step, on the CPU. `kept` is the attention, if any, then each scorer's (slots,)."""
        self.tokens.append(tokens.flatten().tolist())
        self.parents.append(parents.flatten().tolist())
        if has_attention:
            self.attention.append(kept[0])
        if parts := kept[has_attention:]:
            self.parts.append([part.tolist() for part in parts])

    def read(self, ending: Ending, source_length: int, end: int) -> Hypothesis:
        slots = [ending.slot]
        for step in range(ending.length - 1, 0, -1):
            slots.append(self.parents[step][slots[-1]])
        path = list(enumerate(reversed(slots)))
        ids = [self.tokens[step][slot] for step, slot in path]
        attention = None
        if self.attention:
            attention = torch.stack([self.attention[step][slot] for step, slot in path], 1)
            attention = attention[..., :source_length]
        steps = ([part[slot] for part in self.parts[step]] for step, slot in path if self.parts)
        parts = [math.fsum(scores) for scores in zip(*steps, strict=True)]
        cut_short = ids[-1] != end
        return Hypothesis(ids if cut_short else ids[:-1], ending.score, cut_short, attention, parts)


@dataclass
class FinishedHypotheses:
    """One sentence's. Its translation is the best that has ended when its top beam first does.

    Searching on for an n-best list must not change that, so a later hypothesis that a length
    penalty would lift above it does not count, and is listed only for want of others.
    """

    source_length: int
    max_length: int
    found: list[Ending] = field(default_factory=list)
    settled_score: float = math.inf  # of the translation

    def are_enough(self, wanted: int) -> bool:
        """To be asked whenever the top beam ends."""
        if self.settled_score == math.inf:
            self.settled_score = max(ending.score for ending in self.found)
        return sum(ending.score <= self.settled_score for ending in self.found) >= wanted

    def ranked(self) -> list[Ending]:
        return sorted(
            self.found, key=lambda ending: (ending.score > self.settled_score, -ending.score)
        )
