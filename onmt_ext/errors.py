"""The one exception that commands report as a line of text, with no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UsageError(Exception):
    """A mistake in the user's options or files. The message names the cause."""


class DamagedFileError(UsageError):
    """A file is cut short or corrupt, as opposed to one that we merely cannot use."""


class OutOfMemoryError(UsageError):
    """Raised only while the weights are as the last step left them, so that they can be saved."""


@contextmanager
def naming_line(number: int, path: str | None = None) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{f'{path}, ' if path else ''}line {number}: {error}") from None


@contextmanager
def needing_extra(name: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        command = f"pip install '.[{name}]'"
        raise UsageError(f"{error.name} is missing; in a clone of onmt-ext: {command}") from None


def unsupported(what: str) -> UsageError:
    return UsageError(f"{what} is not supported; only OpenNMT-py itself has it")


def nearest(misspelt: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(misspelt, sorted(names), n=1, cutoff=0)[0]
