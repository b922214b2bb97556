"""Writing files without losing any. Text is always UTF-8 with LF endings, whatever the locale."""

import io
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, TextIO

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import COMPRESSIONS, STANDARD_STREAM

PARTIAL_SUFFIX = r"\.[0-9a-f]{8}\.partial"  # a pattern, for what a killed process leaves


@contextmanager
def open_atomically(path: str | Path) -> Iterator[BinaryIO]:
    """Every output goes through here. It appears whole or not at all, and is then on the disk."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with Path(path).open("wb") as file:
            yield file
        return
    final = Path(path).resolve()  # so that a link stays one
    partial = final.with_name(f"{final.name}.{secrets.token_hex(4)}.partial")
    with folders_for(final):
        try:
            with partial.open("xb") as file:
                if final.exists():
                    partial.chmod(stat.S_IMODE(final.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(final)
        except OSError as error:
            if error.filename not in (None, str(partial)):  # it is about an input
                raise
            raise UsageError(f"{path} could not be written: {error.strerror or error}") from None
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def open_output(path: str | Path) -> Iterator[TextIO]:
    """`open_atomically` for text, compressed as its suffix says. `-` is standard output."""
    if path == STANDARD_STREAM:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="\n", closefd=False) as text:
            yield text
        return
    with open_atomically(path) as file:
        compress = COMPRESSIONS.get(Path(path).suffix)
        with compress(file, "wb") if compress else nullcontext(file) as binary:
            text = io.TextIOWrapper(binary, "utf-8", newline="\n")
            try:
                yield text
            finally:
                text.detach()


def write_lines(path: str | Path, lines: Iterable[str]) -> None:
    with open_output(path) as file:
        file.writelines(f"{line}\n" for line in lines)


@contextmanager
def folders_for(path: Path) -> Iterator[None]:
    """Make the folders that a file needs, and afterwards remove those that are still empty."""
    missing = list(takewhile(lambda folder: not folder.exists(), path.parents))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in missing:
                folder.rmdir()


def require_writable(path: str | Path) -> None:
    """Refuse, before any work, a file that could not be written after it."""
    if path == STANDARD_STREAM:
        return
    file = Path(path)
    if file.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if file.exists() and not file.is_file():
        return
    folder = next(place for place in file.resolve().parents if place.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{path} cannot be written: {folder} is read-only or is not a folder")
    if file.exists() and not os.access(file, os.W_OK):
        raise UsageError(f"{path} cannot be written: it is read-only")


def is_watched(output: str | Path) -> bool:
    """Whether it goes to a terminal or a pipe, where a report of progress would be in its way."""
    return regular_file(output, descriptor=1) is None and output == STANDARD_STREAM


def regular_file(path: str | Path, descriptor: int) -> tuple[int, int] | None:
    """What identifies it, through a link or a redirection too. `-` stands for the descriptor."""
    try:
        status = os.fstat(descriptor) if path == STANDARD_STREAM else Path(path).stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
