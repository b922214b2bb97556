"""Student's t distribution, which has a closed form for whole degrees of freedom."""

import math
from functools import cache


def t_tails(t: float, freedom: int) -> float:
    """The chance of a value at least this far from 0, on either side."""
    return _tails_at(math.atan(abs(t) / math.sqrt(freedom)), freedom)


@cache
def t_critical(tails: float, freedom: int) -> float:
    """The inverse of `t_tails`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _tails_at(middle, freedom) > tails else (low, middle)
    return math.tan(low) * math.sqrt(freedom)


def _tails_at(angle: float, freedom: int) -> float:
    is_odd, series = freedom % 2, 0.0
    term = math.cos(angle) ** is_odd
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - (2 / math.pi * (angle + inside) if is_odd else inside))
