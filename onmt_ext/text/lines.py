"""Reading and writing files of one segment a line."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, TextIO

from onmt_ext.errors import UsageError

STANDARD_STREAM = "-"

_ByteSource = AbstractContextManager[BinaryIO | BufferedIOBase]


def read_lines(path: str | Path) -> Iterator[str]:
    """The lines of a UTF-8 file, a `.gz` file or `-`. Only LF and CRLF end a line.

    The file is opened at once, so that a missing one is reported before any output is replaced.
    """
    return _decode_lines(_open_bytes(path), path)


def _decode_lines(source: _ByteSource, path: str | Path) -> Iterator[str]:
    with source as stream:
        try:
            for number, raw in enumerate(stream, 1):
                # Any line may start with a BOM, since `cat` leaves one wherever a file began.
                line = raw.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
                if "\0" in line:
                    raise UsageError(f"{path}, line {number}: has NUL bytes; save it as UTF-8")
                yield line
        except UnicodeDecodeError:
            raise UsageError(f"{path}, line {number}: not UTF-8; save it as UTF-8") from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UsageError(f"{path}: damaged gzip file ({error})") from None


def require_equal_lengths(line_counts: dict[str, int]) -> None:
    """Refuse files that should be parallel but are not, given each one's number of lines."""
    if len(set(line_counts.values())) > 1:
        counts = ", ".join(f"{path} has {count}" for path, count in line_counts.items())
        raise UsageError(f"the files must have the same number of lines: {counts}")


def open_output(path: str | Path) -> TextIO:
    """Open a file, or `-`, for UTF-8 text with LF endings, whatever the locale."""
    if path == STANDARD_STREAM:
        return open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if Path(path).suffix == ".gz" else open
    return opener(path, "wt", encoding="utf-8", newline="\n")


def _open_bytes(path: str | Path) -> _ByteSource:
    if path == STANDARD_STREAM:
        return nullcontext(sys.stdin.buffer)
    return gzip.open(path) if Path(path).suffix == ".gz" else Path(path).open("rb")
