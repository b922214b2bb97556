"""Writing files without losing any. Text is always UTF-8 with LF endings, whatever the locale."""

import gzip
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import STANDARD_STREAM

PARTIAL_SUFFIX = ".partial"


def open_output(path: str | Path) -> TextIO:
    """Open a file, or `-`, for output that is of use while it grows."""
    if path == STANDARD_STREAM:
        return open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if Path(path).suffix == ".gz" else open
    return opener(path, "wt", encoding="utf-8", newline="\n")


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and is on the disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"{path} could not be written: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write a file that would pass for whole if it were cut short, such as a vocabulary."""
    data = "".join(f"{line}\n" for line in lines).encode()
    with open_atomically(path) as file:
        file.write(gzip.compress(data) if path.suffix == ".gz" else data)


def require_writable(path: str | Path) -> None:
    """Refuse, before any work, a file that could not be written after it."""
    if path == STANDARD_STREAM:
        return
    file = Path(path)
    if file.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    nearest = next(place for place in (file, *file.parents) if place.exists())
    if not (os.access(nearest, os.W_OK) and (nearest == file or nearest.is_dir())):
        raise UsageError(f"{path} cannot be written: {nearest} is read-only or is not a folder")


def require_distinct(output: str | Path, *inputs: str | None) -> None:
    """Refuse an output that would destroy an input, through a link or a redirection too."""
    written = _regular_file(output, descriptor=1)
    if written and any(path and _regular_file(path, descriptor=0) == written for path in inputs):
        raise UsageError(f"the output {output} is also an input")


def is_watched(output: str | Path) -> bool:
    """Whether it goes to a terminal or a pipe, where a report of progress would be in its way."""
    return _regular_file(output, descriptor=1) is None and output == STANDARD_STREAM


def _regular_file(path: str | Path, descriptor: int) -> tuple[int, int] | None:
    try:
        status = os.fstat(descriptor) if path == STANDARD_STREAM else Path(path).stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
