"""Stock OpenNMT-py's parser, made strict: an option works or is refused, and is never ignored."""

import difflib
from argparse import Namespace
from collections.abc import Collection
from functools import partial
from typing import NoReturn

from onmt.utils.parse import ArgumentParser

from onmt_ext.cli import Arguments
from onmt_ext.errors import UsageError

# They tune stock's data workers or apply to Transformers only, so they change no result here.
NOTHING_TO_DO = frozenset(
    {
        "attention_dropout",
        "bucket_size_increment",
        "bucket_size_init",
        "num_threads",
        "num_workers",
        "prefetch_factor",
        "save_data",
        "self_attn_type",
    }
)
_HANDLED_BY_THE_PARSER = frozenset({"config", "save_config"})


class StrictParser(ArgumentParser):
    """Adding an option again replaces stock's, which is how we change a default or a choice."""

    def __init__(self, name: str, description: str) -> None:
        super().__init__(
            prog=f"onmt_{name}",
            description=description,
            conflict_handler="resolve",
            config_file_open_func=partial(open, encoding="utf-8-sig"),
        )
        self.name = name

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def parse(self, arguments: Arguments, supported: Collection[str]) -> Namespace:
        # Stock's `type=bool` reads "False", which -save_config writes, as true.
        self.register("type", bool, lambda text: text.lower() != "false")
        options, unknown = self.parse_known_args(arguments)
        if unknown:
            name = unknown[0].lstrip("-").partition("=")[0]
            nearest = difflib.get_close_matches(name, [*supported], n=1, cutoff=0)
            raise UsageError(f"unknown option {name}; the nearest is {nearest[0]}")
        accepted = {*supported, *NOTHING_TO_DO, *_HANDLED_BY_THE_PARSER}
        for name, value in vars(options).items():
            if name not in accepted and not self.is_default(name, value):
                self.refuse(name)
        return options

    def is_default(self, name: str, value: object) -> bool:
        # argparse passes a default that is a string through the option's type.
        default = self.get_default(name)
        return value == default or str(value) == default

    def refuse(self, what: str) -> NoReturn:
        raise UsageError(
            f"{what} is not supported; stock OpenNMT-py has it: python -m onmt.bin.{self.name}"
        )


def require_at_least(options: Namespace, minimum: int, *names: str) -> None:
    for name in names:
        value = getattr(options, name)
        if value is not None and value < minimum:
            raise UsageError(f"{name} must be {minimum} or more, not {value}")
