"""A plug-in: the number of strokes in each source token, as a source feature."""

from strokes import strokes


def stroke_count(token: str) -> int:
    """溝 has 13. Kana and Latin have 0."""
    return sum(map(strokes, token))
