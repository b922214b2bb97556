"""Reads the text files of subword models."""

import re

from onmt_ext.errors import UsageError


def lines_of(contents: bytes, what: str) -> list[str]:
    try:
        text = contents.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{what} must be text in UTF-8") from None
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def frequent_tokens(vocabulary: bytes, threshold: int) -> set[str]:
    """A line is a token, then a space or a tab and its count. Without a count, that is 1."""
    tokens = set()
    for number, line in enumerate(lines_of(vocabulary, "a subword vocabulary"), 1):
        token, separator, rest = line.partition(" " if " " in line else "\t")
        # SentencePiece's .vocab has scores such as -3.5, of which the whole part counts.
        if not (count := re.match(r"\s*[-+]?\d{1,18}", rest if separator else "1")):
            raise UsageError(f"line {number} of the subword vocabulary is not a token and a count")
        if int(count[0]) >= threshold:
            tokens.add(token)
    return tokens
