"""The one reader of text. Only LF and CRLF end a line."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import Any

from onmt_ext.errors import UsageError

File = tuple[str | Path, str | None]  # a path, and its encoding

STANDARD_STREAM = "-"
MAX_LINE_CHARACTERS = 1_000_000

_TOO_LONG = f"longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
_BLOCK_BYTES = 1 << 18
_BOM = "\ufeff"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Bytes that do not decode become NUL, which no text has, so that their line can be named.
_MARK_WITH_NUL = "onmt_ext.nul"
codecs.register_error(_MARK_WITH_NUL, lambda error: ("\0", error.end))


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file, which may be compressed, or of `-`. By default it is UTF-8."""
    return chain.from_iterable(read_blocks(path, encoding))


def read_blocks(path: str | Path, encoding: str | None = None) -> Iterator[list[str]]:
    """As `read_lines`, a few thousand at a time, or from a pipe as many as have arrived.

    The file is opened at once, so that a missing one is reported before any output is replaced.
    """
    return _blocks(open_binary(path), path, encoding)


def split_lines(text: str) -> list[str]:
    """The lines of a string, as they would be read from a file that held it. At least one."""
    if not isinstance(text, str):
        raise UsageError(f"expected a string, not {type(text).__name__}")
    if re.search("[\ud800-\udfff]", text):
        raise UsageError("not Unicode text: it has half of a surrogate pair")
    lines = list(map(_without_marks, text.removesuffix("\n").split("\n")))
    if max(map(len, lines)) > MAX_LINE_CHARACTERS:
        raise UsageError(_TOO_LONG)
    return lines


def text_encoding(name: str) -> str:
    try:
        b"0000".decode(name, "replace")
    except (LookupError, UnicodeError):
        raise UsageError(f"unknown encoding {name}") from None
    return name


def count_lines(path: str | Path, encoding: str | None = None) -> int:
    """This also finds every fault that reading the file would."""
    return sum(map(len, read_blocks(path, encoding)))


def can_reread(path: str | Path) -> bool:
    """False for a pipe. A missing file counts, so that the first reading reports it."""
    file = Path(path)
    return path != STANDARD_STREAM and not (file.is_fifo() or file.is_char_device())


def count_parallel(files: Sequence[File]) -> int:
    """The number of lines that each must have, without holding any."""
    counts = {str(path): count_lines(path, encoding) for path, encoding in files}
    require_equal_lengths(counts)
    return max(counts.values())


def read_parallel(files: Sequence[File]) -> list[list[str]]:
    """The lines of each, read once, so that any may be a pipe."""
    texts = {file: list(read_lines(*file)) for file in dict.fromkeys(files)}
    require_equal_lengths({str(path): len(lines) for (path, _), lines in texts.items()})
    return [texts[file] for file in files]


def require_equal_lengths(line_counts: dict[str, int]) -> None:
    """Refuse files that should be parallel but are not, given each one's number of lines."""
    if len(set(line_counts.values())) > 1:
        counts = ", ".join(f"{path} has {count}" for path, count in line_counts.items())
        raise UsageError(f"the files must have the same number of lines: {counts}")


def open_binary(path: str | Path) -> BufferedIOBase:
    if path == STANDARD_STREAM:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if re.search(r"\.(tar(\.\w+)?|tgz|zip)$", str(path)):
        raise UsageError(f"{path} is an archive; unpack it first")
    return COMPRESSIONS.get(Path(path).suffix, open)(path, "rb")


def _blocks(stream: BufferedIOBase, path: str | Path, encoding: str | None) -> Iterator[list[str]]:
    name = "standard input" if path == STANDARD_STREAM else path
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")(_MARK_WITH_NUL)
    # `read1` returns what a pipe has, without waiting for more. Decompressing, it has too little.
    is_compressed = Path(path).suffix in COMPRESSIONS
    read = partial(stream.read if is_compressed else stream.read1, _BLOCK_BYTES)
    done, unfinished, at_end = 0, "", False
    with stream:
        while not at_end:
            try:
                at_end = not (data := read())
                text = unfinished + decoder.decode(data, at_end)
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                raise UsageError(f"{name}: damaged file ({error})") from None
            except UnicodeError as error:
                raise UsageError(f"{name}, line 1: {error}; try -encoding {encoding}-le") from None
            *lines, unfinished = text.split("\n")
            if at_end and unfinished.removeprefix(_BOM):
                lines.append(unfinished)
            if "\r" in text or _BOM in text:
                lines = list(map(_without_marks, lines))
            if "\0" in text or len(text) > MAX_LINE_CHARACTERS:
                for number, line in enumerate((*lines, _without_marks(unfinished)), done + 1):
                    if "\0" in line or len(line) > MAX_LINE_CHARACTERS:
                        raise UsageError(f"{name}, line {number}: {_fault(line, encoding)}")
            done += len(lines)
            if lines:
                yield lines
    if not done and path != STANDARD_STREAM:
        raise UsageError(f"{name} is empty")


def _without_marks(line: str) -> str:
    """Any line may start with a BOM, since `cat` leaves one wherever a file began."""
    return line.removeprefix(_BOM).removesuffix("\r")


def _fault(line: str, encoding: str | None) -> str:
    if "\0" not in line:
        return _TOO_LONG
    if encoding is None:
        return "not UTF-8 text; save it as UTF-8"
    return f"not {encoding} text; name its encoding with -encoding (cp932, gb18030, utf-16, ...)"
