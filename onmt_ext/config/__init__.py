"""Options become frozen dataclasses at the edge, field by field of the same name."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, fields
from typing import Any, Self

from onmt_ext.errors import UsageError


@dataclass(frozen=True)
class Config:
    @classmethod
    def option_names(cls) -> set[str]:
        return {field.name for field in fields(cls)}

    @classmethod
    def from_options(cls, options: Namespace) -> Self:
        """Fields that `options` lacks, as in a stock checkpoint, keep their defaults."""
        names = cls.option_names() & vars(options).keys()
        return cls(**{name: getattr(options, name) for name in names})


def require_at_least(options: Namespace | Config, minimum: int, *names: str) -> None:
    for name in names:
        value = getattr(options, name)
        if value is not None and not value >= minimum:
            raise UsageError(f"{name} must be {minimum} or more, not {value}")


def require_among(options: Config, name: str, *choices: str) -> None:
    if (value := getattr(options, name)) not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value}")


def add_option(parser: ArgumentParser | Any, name: str, **settings: Any) -> None:
    """Add a flag that takes one dash or two, as in OpenNMT-py."""
    parser.add_argument(f"-{name}", f"--{name}", **settings)


def add_pinyin_options(parser: ArgumentParser | Any) -> None:
    """For training and for `onmt_annotate`."""
    add_option(
        parser,
        "pinyin_in_context",
        action="store_true",
        help="Read polyphones with a model of the sentence. Needs the package g2pM.",
    )
    add_option(parser, "pinyin_readings", help="A file of your own readings: 单于 chan2 yu2.")
