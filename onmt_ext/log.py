"""Our logger, and the progress of long work: a bar on a terminal, and plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

Advance = Callable[[int], object]  # takes the number of units that have just been done

logger = logging.getLogger("onmt_ext")

_FORMAT = logging.Formatter("[%(asctime)s %(levelname)s] %(message)s")
_SECONDS_BETWEEN_LINES = 10


def start_logging() -> None:
    """For a command. As a library we leave it to our host where the log goes."""
    handler = logging.StreamHandler()
    handler.setFormatter(_FORMAT)
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)


@contextmanager
def logging_later_to(path: str, level: str) -> Iterator[Callable[[], None]]:
    """Hold the log until the function that this gives is called, and from then append it to a file.

    So a run that is refused leaves the file as it was. An empty `path` is no file.
    """
    if not path:
        yield lambda: None
        return
    from logging.handlers import MemoryHandler  # slow to load

    held, level_before = MemoryHandler(capacity=1), logger.level  # with no target it keeps all
    held.setLevel(level)

    def open_file() -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        held.setTarget(file := logging.FileHandler(path, encoding="utf-8"))
        file.setFormatter(_FORMAT)
        held.flush()

    logger.addHandler(held)
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    try:
        yield open_file
    finally:
        logger.setLevel(level_before)
        logger.removeHandler(held)
        for handler in filter(None, (held, held.target)):
            handler.close()


def silence() -> None:
    """For a process that works beside the one that reports."""
    logger.disabled = True


def unheard(count: int) -> None:
    """The `Advance` of work that nobody watches."""


@contextmanager
def terminal_bar(description: str, unit: str, total: int | None = None) -> Iterator["tqdm | None"]:
    """A bar alone, for work that logs lines of its own. There is none without a terminal."""
    if not (logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm  # slow to load
    from tqdm.contrib.logging import logging_redirect_tqdm

    bar = tqdm(desc=description, unit=f" {unit}", total=total, leave=False, dynamic_ncols=True)
    with bar, logging_redirect_tqdm([logger]) if logger.handlers else nullcontext():
        yield bar


@contextmanager
def progress(
    description: str, unit: str, total: int | None = None, hidden: bool = False
) -> Iterator[Advance]:
    if hidden:
        yield unheard
        return
    with terminal_bar(description, unit, total) as bar:
        yield _Lines(description, unit, total) if bar is None else bar.update


def with_progress[T](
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
            elapsed = "{:02d}:{:02d}".format(*divmod(int(now - self.began), 60))
            logger.info(f"{self.description}: {self.done:,}{of_total} {self.unit} in {elapsed}")
