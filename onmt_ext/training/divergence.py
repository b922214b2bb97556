"""A run whose loss has blown up is an error, and is never saved as a model."""

import math
from collections import deque
from statistics import fmean

from onmt_ext.errors import UsageError

_WINDOW = 20  # steps; one bad batch among them is not divergence
_FAR_WORSE = 15.0  # than guessing, in nats a token. Plain SGD passes through a few as it starts
_WORSE = math.log(10)
_STEPS_TO_RECOVER = 200
_HOPELESS = 100.0  # nats a token on the validation corpus, which no mere overfitting reaches


class DivergenceWatch:
    def __init__(self, vocabulary_size: int) -> None:
        self._guessing = math.log(vocabulary_size)
        self._losses: deque[float] = deque(maxlen=_WINDOW)
        self._first, self._steps = 0.0, 0

    def add(self, cross_entropy: float) -> None:
        """Of one update, in nats a token."""
        self._first = self._first if self._steps else cross_entropy
        self._steps += 1
        self._losses.append(cross_entropy)
        if self._steps >= _WINDOW:
            self.check()

    def check(self, is_last: bool = False) -> None:
        """Also before anything is saved. A run must not end much worse than it began."""
        allowed = _WORSE if is_last and self._steps >= _STEPS_TO_RECOVER else _FAR_WORSE
        if (
            self._losses
            and (loss := fmean(self._losses)) > max(self._guessing, self._first) + allowed
        ):
            raise self._error("training", loss)

    def check_validation(self, cross_entropy: float) -> None:
        """It also sees the last update, whose own loss came before it."""
        if not cross_entropy < max(_HOPELESS, 2 * self._first):
            raise self._error("validation", cross_entropy)

    def _error(self, text: str, loss: float) -> UsageError:
        return UsageError(
            f"training has diverged: the {text} loss is {loss:.3g} a token, where guessing gives "
            f"{self._guessing:.1f}; lower learning_rate or max_grad_norm, and start again or "
            "resume from an earlier checkpoint"
        )
