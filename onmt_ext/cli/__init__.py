"""The commands. Each module has a `main`; this file has what they all share."""

import atexit
import functools
import gc
import os
import signal
import sys
from argparse import SUPPRESS, Action, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import Any

from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.log import start_logging

Arguments = Sequence[str] | None  # None means the process's own


def versions() -> str:
    from importlib.metadata import version  # slow to load

    ours, stock, torch = map(version, ("onmt-ext", "OpenNMT-py", "torch"))
    return f"onmt-ext {ours} (OpenNMT-py {stock}, torch {torch})"


class Printing(Action):
    """A flag that prints what `const` returns, and exits."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        print(self.const())
        parser.exit()


def add_printing(
    parser: ArgumentParser | Any, name: str, text: Callable[[], str], help: str
) -> None:
    add_option(parser, name, action=Printing, const=text, nargs=0, default=SUPPRESS, help=help)


def add_version(parser: ArgumentParser | Any) -> None:
    add_printing(parser, "version", versions, "Name ours, OpenNMT-py's and torch's.")


class Parser(ArgumentParser):
    """`description` is a command's docstring: a line, then examples."""

    def __init__(self, name: str, description: str) -> None:
        super().__init__(
            f"onmt_{name}", description=description, formatter_class=RawDescriptionHelpFormatter
        )
        add_version(self)

    def format_help(self) -> str:
        usage = self.format_usage()
        return super().format_help().removeprefix(usage).lstrip() + f"\n{usage}"


def command(run: Callable[[Arguments], None]) -> Callable[..., None]:
    """Report a user's mistake as one line and a non-zero exit."""

    @functools.wraps(run)
    def main(arguments: Arguments = None) -> None:
        gc.freeze()  # or each full collection walks everything that torch and spaCy have imported
        atexit.register(gc.freeze)  # and so would those at exit, for half a second
        start_logging()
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
            sys.exit(f"error: {' '.join(map(str.strip, str(error).splitlines()))}")
        finally:
            gc.unfreeze()

    return main


def add_encoding(parser: ArgumentParser | Any, files: str) -> None:
    add_option(
        parser,
        "encoding",
        nargs="+",
        type=text_encoding,
        default=["utf-8"],
        help=f"Of {files}, such as cp932, gb18030 or utf-16: one for both, or one for each. "
        "Output is always UTF-8.",
    )


def text_encoding(name: str) -> str:
    try:
        b"0000".decode(name, "replace")
    except (LookupError, UnicodeError):
        raise UsageError(f"unknown encoding {name}") from None
    return name
