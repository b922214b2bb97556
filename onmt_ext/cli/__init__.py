"""The commands. Each module has a `main`; this file has what they all share."""

import functools
import os
import signal
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import STANDARD_STREAM

# OpenNMT-py 3.5.1 trips these in current torch as it is imported. Users can do nothing about them.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"onmt\.")

Arguments = Sequence[str] | None  # None means the process's own


def command(run: Callable[[Arguments], None]) -> Callable[..., None]:
    """Report a user's mistake as one line and a non-zero exit."""

    @functools.wraps(run)
    def main(arguments: Arguments = None) -> None:
        try:
            run(arguments)
        except BrokenPipeError:  # as in `| head`; the last flush of stdout must not fail again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            sys.exit(f"error: {f'{error.filename}: {error.strerror}' if error.filename else error}")
        except UsageError as error:
            sys.exit(f"error: {error}")

    return main


def add_option(parser: ArgumentParser | Any, name: str, **settings: Any) -> None:
    """Add a flag that takes one dash or two, as in OpenNMT-py."""
    parser.add_argument(f"-{name}", f"--{name}", **settings)


def require_distinct(output: str, *inputs: str) -> None:
    """Refuse an output path that would destroy an input."""
    if output != STANDARD_STREAM and Path(output).is_file():
        for path in inputs:
            if path and path != STANDARD_STREAM and Path(output).samefile(path):
                raise UsageError(f"the output {output} is also an input")
