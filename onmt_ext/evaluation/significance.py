"""How far chance could move a score, or a difference: by the test set's lines, and by the seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from onmt_ext.evaluation.formulas import Array, Formula
from onmt_ext.evaluation.student import t_critical, t_tails
from onmt_ext.processes.pool import map_in_processes

SIGNIFICANT = 0.05  # and intervals cover the other 95%
RESAMPLES, SHUFFLES = 1000, 10_000

_CELLS_AT_ONCE = 1 << 21  # draws times lines; it bounds memory
_ROUNDING = 1e-9  # scores that differ by less are tied

_Draw = Callable[[np.random.Generator, int, int], Array]  # so many draws of so many lines' weights


class Counts(NamedTuple):
    """One system's output for one test set, as one metric sees it."""

    by_seed: Sequence[float]  # the scores
    by_line: Array  # lines × seeds × the metric's counts
    formula: Formula


@dataclass(frozen=True)
class Estimate:
    """A score or a difference, as its mean over seeds.

    `stream` numbers the test sets, so that each has draws of its own. `cores` changes no result.
    """

    by_seed: Array
    resampled: Array | None = None  # the mean on each bootstrap resample of the lines
    shuffled: Array | None = None  # of a difference: after each random swap of lines

    @classmethod
    def of_score(cls, counts: Counts, stream: int = 0, cores: int | None = 1) -> Self:
        sums = _sums(_resample, RESAMPLES, counts.by_line, stream, cores)
        return cls(np.array(counts.by_seed), counts.formula(sums).mean(axis=1))

    @classmethod
    def of_difference(
        cls, ours: Counts, theirs: Counts, stream: int = 0, cores: int | None = 1
    ) -> Self:
        score, both = ours.formula, np.stack([ours.by_line, theirs.by_line], axis=1)
        resampled = score(_sums(_resample, RESAMPLES, both, stream, cores)).mean(axis=2)
        gaps = theirs.by_line - ours.by_line
        moved = _sums(_swap, SHUFFLES, gaps[gaps.any(axis=(1, 2))], stream, cores)
        totals = both.sum(axis=0)
        return cls(
            np.subtract(ours.by_seed, theirs.by_seed),
            resampled[:, 0] - resampled[:, 1],
            (score(totals[0] + moved) - score(totals[1] - moved)).mean(axis=1),
        )

    @classmethod
    def mean_of(cls, sets: Sequence[Self]) -> Self:
        parts = zip(*((s.by_seed, s.resampled, s.shuffled) for s in sets), strict=True)
        by_seed, *draws = parts
        means = (None if each[0] is None else np.mean(each, axis=0) for each in draws)
        return cls(np.mean(by_seed, axis=0), *means)

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def spread(self) -> float | None:
        """The seeds' standard deviation."""
        return float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The lines' percentile bootstrap and the seeds' t interval, as independent errors."""
        if self.resampled is None:
            return None
        low, high = np.quantile(self.resampled, [SIGNIFICANT / 2, 1 - SIGNIFICANT / 2])
        seeds, luck = len(self.by_seed), 0.0
        if self.spread is not None:
            luck = t_critical(SIGNIFICANT, seeds - 1) * self.spread / math.sqrt(seeds)
        below, above = (math.hypot(max(g, 0), luck) for g in (self.mean - low, high - self.mean))
        least = 0.0 if self.shuffled is None else -math.inf  # only a difference can be negative
        return max(self.mean - below, least), self.mean + above

    @property
    def p_lines(self) -> float | None:
        """Two-sided approximate randomisation. A tie counts, so equal outputs have p = 1."""
        if self.shuffled is None:
            return None
        as_large = np.count_nonzero(np.abs(self.shuffled) >= abs(self.mean) - _ROUNDING)
        return (int(as_large) + 1) / (len(self.shuffled) + 1)

    @property
    def p_seeds(self) -> float | None:
        """A two-sided t-test, paired since runs of one seed may share their luck."""
        if self.shuffled is None or self.spread is None:
            return None
        if abs(self.mean) < _ROUNDING:
            return 1.0
        seeds = len(self.by_seed)
        return t_tails(self.mean * math.sqrt(seeds) / max(self.spread, _ROUNDING), seeds - 1)


def _resample(random: np.random.Generator, draws: int, lines: int) -> Array:
    picks = random.integers(lines, size=(draws, lines)) + lines * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)


def _swap(random: np.random.Generator, draws: int, lines: int) -> Array:
    return random.integers(2, size=(draws, lines), dtype=bool).astype(float)


def _sums(draw: _Draw, draws: int, by_line: Array, stream: int, cores: int | None) -> Array:
    """For each draw, the lines' counts under its weights."""
    size = max(1, _CELLS_AT_ONCE // max(1, len(by_line)))
    blocks = [(start, min(size, draws - start)) for start in range(0, draws, size)]
    work = partial(_block_of_sums, draw, by_line, stream)
    return np.concatenate(list(map_in_processes(work, iter(blocks), len(blocks), cores)))


def _block_of_sums(draw: _Draw, by_line: Array, stream: int, block: tuple[int, int]) -> Array:
    start, draws = block
    weights = draw(np.random.default_rng([stream, start]), draws, len(by_line))
    return np.tensordot(weights, by_line, axes=1)
