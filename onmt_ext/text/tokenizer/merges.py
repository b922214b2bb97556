"""The loop at the heart of BPE, with each library's kind of dropout."""

from collections.abc import Mapping
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from random import Random


@dataclass(frozen=True)
class Merges:
    """Merges neighbours, those of the lowest rank first and from the left, in O(n log n)."""

    ranks: Mapping[str, float]  # by left + glue + right
    glue: str = ""
    in_rounds: bool = False  # a step merges its pair wherever it is, as subword-nmt does
    drops_for_good: bool = False  # a dropped merge is not tried at the next step: SentencePiece

    def apply(
        self,
        symbols: list[str],
        dropout: float = 0.0,
        random: Random | None = None,
        halves: dict[str, tuple[str, str]] | None = None,
    ) -> list[str]:
        """It notes in `halves` what each new symbol was made of."""
        rank_of, glue, in_rounds = self.ranks.get, self.glue, self.in_rounds
        draw = random.random if dropout and random else None
        # A symbol stays at the index of its first part, and its other parts become empty.
        size, symbols = len(symbols), [*symbols, ""]
        following, preceding = list(range(1, size + 2)), list(range(-1, size))
        queue = [
            (rank, left, symbols[left], symbols[left + 1])
            for left in range(size - 1)
            if (rank := rank_of(symbols[left] + glue + symbols[left + 1])) is not None
        ]
        heapify(queue)
        waiting = []  # for the next step
        has_merged = False
        while queue:
            candidate = rank, left, first, second = heappop(queue)
            right = following[left]
            if symbols[left] != first or symbols[right] != second:
                pass  # one of them has been merged since
            elif draw and draw() < dropout:
                if not self.drops_for_good:
                    waiting.append(candidate)
            else:
                symbols[left], symbols[right], has_merged = (merged := first + second), "", True
                if halves is not None:
                    halves[merged] = first, second
                before, after = preceding[left], following[right]
                following[left], preceding[after] = after, left
                if before >= 0 and (new := rank_of(symbols[before] + glue + merged)) is not None:
                    waiting.append((new, before, symbols[before], merged))
                if after < size and (new := rank_of(merged + glue + symbols[after])) is not None:
                    waiting.append((new, left, merged, symbols[after]))
            if has_merged and not (in_rounds and queue and queue[0][0] == rank):
                while waiting:
                    heappush(queue, waiting.pop())
                has_merged = False
        return list(filter(None, symbols))
