"""A token before its marks are written out."""

from dataclasses import dataclass
from enum import StrEnum

PLACEHOLDER_OPEN, PLACEHOLDER_CLOSE = "｟", "｠"


class Casing(StrEnum):
    NONE = "N"
    LOWER = "L"
    CAPITALIZED = "C"
    UPPER = "U"
    MIXED = "M"


@dataclass(slots=True)
class Token:
    surface: str
    join_left: bool = False
    join_right: bool = False
    preserve: bool = False  # its joiners and spacer are written as tokens of their own
    spacer: bool = False  # SentencePiece began it with a spacer
    continues_word: bool = False  # a subword, and not the first
    casing: Casing = Casing.NONE  # that it had, if it was lowercased


def is_placeholder(surface: str) -> bool:
    """Whether ｟something｠ is in it."""
    start = surface.find(PLACEHOLDER_OPEN)
    return start >= 0 and surface.find(PLACEHOLDER_CLOSE, start + 2) >= 0
