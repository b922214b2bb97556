"""Scores from sacreBLEU's summed counts, which lie along an array's last axis.

sacreBLEU gives every score that we report. These serve resampling, which needs 20,000 at a time.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Formula = Callable[[Array], Array]

_BETA = 2  # chrF's weight on recall


def bleu(sums: Array) -> Array:
    """With the exponential smoothing that is sacreBLEU's default."""
    length, reference_length = sums[..., 0], sums[..., 1]
    matches, totals = sums[..., 2:6], sums[..., 6:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    precision = _share(smoothed, totals).prod(axis=-1) ** 0.25
    brevity = np.exp(np.minimum(0, 1 - _share(reference_length, length)))
    return 100 * brevity * precision * matches.any(axis=-1)


def chrf(sums: Array) -> Array:
    written, wanted, matches = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
    orders = ((written > 0) & (wanted > 0)).sum(axis=-1, dtype=float)
    precision, recall = (_share(_share(matches, n).sum(axis=-1), orders) for n in (written, wanted))
    return 100 * _share((1 + _BETA**2) * precision * recall, _BETA**2 * precision + recall)


def ter(sums: Array) -> Array:
    edits, length = sums[..., 0], sums[..., 1]
    return 100 * np.where(length > 0, _share(edits, length), edits > 0)


def _share(part: Array, whole: Array) -> Array:
    """0 of nothing."""
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)
