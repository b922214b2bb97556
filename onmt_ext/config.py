"""Options become frozen dataclasses at the edge, field by field of the same name."""

from argparse import Namespace
from dataclasses import dataclass, fields
from typing import Self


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
