"""The commands. Each module has a `parser` and a `main`, and imports torch only to run."""

import atexit
import functools
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import current_thread, main_thread

from onmt_ext.errors import UsageError
from onmt_ext.log import start_logging
from onmt_ext.processes.signals import stop_signals

Arguments = Sequence[str] | None  # None means the process's own

COMMANDS = {
    "prepare": "data_prep.cli",
    "train": "onmt_ext.cli.train",
    "translate": "onmt_ext.cli.translate",
    "evaluate": "onmt_ext.cli.evaluate",
    "server": "onmt_ext.cli.server",
    "experiment": "onmt_ext.cli.experiment",
    "annotate": "onmt_ext.cli.annotate",
    "build_vocab": "onmt_ext.cli.build_vocab",
    "average_models": "onmt_ext.cli.average_models",
    "release_model": "onmt_ext.cli.release_model",
    "recipes": "onmt_ext.cli.recipes",
}

_BROKEN_PIPE = 141  # what a shell reports for SIGPIPE, which Windows does not have


def command(run: Callable[[Arguments], None]) -> Callable[..., None]:
    """Report a user's mistake as one line and a non-zero exit."""

    @functools.wraps(run)
    def main(arguments: Arguments = None) -> None:
        atexit.register(_skip_last_collections)
        start_logging()
        try:
            with _signals_as_interruptions():
                run(arguments)
        except BrokenPipeError:  # as in `| head`; the last flush of stdout must not fail again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_BROKEN_PIPE)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            sys.exit(f"error: {f'{error.filename}: {error.strerror}' if error.filename else error}")
        except UsageError as error:
            sys.exit(f"error: {' '.join(map(str.strip, str(error).splitlines()))}")
        finally:
            gc.unfreeze()

    return main


@contextmanager
def _signals_as_interruptions() -> Iterator[None]:
    """So that a command that is told to stop removes its half-written files."""
    numbers = stop_signals() if current_thread() is main_thread() else []
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _skip_last_collections() -> None:
    """They take half a second. But triton, which training imports, would report leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


@contextmanager
def importing() -> Iterator[None]:
    """Around the import of torch, whose objects each later collection would otherwise walk."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
