"""Our logger, and the progress of long work: a bar on a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

T = TypeVar("T")
Advance = Callable[[int], object]  # takes the number of units that have just been done

# OpenNMT-py's, so that its reports and ours go to the same places.
logger = logging.getLogger("onmt")

_SECONDS_BETWEEN_LINES = 10


def start_logging(file: str = "", file_level: int | str = logging.NOTSET) -> None:
    """In stock's format. Its own set-up imports torch, and writes in the locale's encoding."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if file:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(file, encoding="utf-8"))
        handlers[-1].setLevel(int(file_level))
    for handler in handlers:
        handler.setFormatter(logging.Formatter("[%(asctime)s %(levelname)s] %(message)s"))
    logger.handlers = handlers
    logger.setLevel(logging.INFO)


def silence() -> None:
    """For a process that works beside the one that reports."""
    logger.disabled = True


def unheard(count: int) -> None:
    """The `Advance` of work that nobody watches."""


@contextmanager
def terminal_bar(description: str, unit: str, total: int | None = None) -> Iterator[tqdm]:
    """A bar alone, for work that logs lines of its own."""
    hidden = logger.disabled or not sys.stderr.isatty()
    new_bar = partial(tqdm, leave=False, dynamic_ncols=True, disable=hidden)
    bar = new_bar(desc=description, unit=f" {unit}", total=total)
    with bar, nullcontext() if hidden else logging_redirect_tqdm([logger]):
        yield bar


@contextmanager
def progress(
    description: str, unit: str, total: int | None = None, hidden: bool = False
) -> Iterator[Advance]:
    if hidden:
        yield unheard
        return
    with terminal_bar(description, unit, total) as bar:
        yield _Lines(description, unit, total) if bar.disable else bar.update


def with_progress(
    items: Iterable[T], description: str, unit: str, total: int | None = None
) -> Iterator[T]:
    with progress(description, unit, total) as advance:
        for item in items:
            yield item
            advance(1)


class _Lines:
    def __init__(self, description: str, unit: str, total: int | None) -> None:
        self.description, self.unit, self.total = description, unit, total
        self.done = 0
        self.began = self.last_line = time.monotonic()

    def __call__(self, count: int) -> None:
        self.done += count
        if (now := time.monotonic()) - self.last_line >= _SECONDS_BETWEEN_LINES:
            self.last_line, of_total = now, f" of {self.total:,}" if self.total else ""
            elapsed = tqdm.format_interval(now - self.began)
            logger.info(f"{self.description}: {self.done:,}{of_total} {self.unit} in {elapsed}")
