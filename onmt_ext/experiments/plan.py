"""An experiment's file: the systems that it compares, and how its models shrink."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from onmt_ext.config.files import read_yaml
from onmt_ext.config.option import Options, options_of
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import METRICS

Figures = Mapping[str, Mapping[str, float]]  # by split, then by metric

_WIDTH = re.compile(r".*(hidden|hid|vec)_size|transformer_ff")


@dataclass(frozen=True)
class System:
    """A row of the table."""

    name: str
    recipe: str  # relative to the experiment's file; {source} stands for the language
    options: Options = field(default_factory=dict)  # over the recipe's; "seed" is the run's seed
    search: Options = field(default_factory=dict)  # options of onmt_translate
    against: str | None = None  # the system that it is tested against
    control: bool = False
    paper: Mapping[str, Figures] = field(default_factory=dict)  # by source language

    @property
    def model_name(self) -> str:
        """Systems that differ only in search share their models, even across experiments."""
        return Path(self.recipe).stem + _suffix(self.options)

    @property
    def search_name(self) -> str:
        return _suffix(self.search)


@dataclass(frozen=True)
class Reduction:
    widths: float = 1  # the factor on every layer's width
    options: Options = field(default_factory=dict)
    dropout: float = 1  # the factor on each system's own

    def applied_to(self, recipe: Options, own: Options) -> Options:
        """`own` is the system's options, which have the last word."""
        widths = {k: round(v * self.widths) for k, v in recipe.items() if _WIDTH.fullmatch(k)}
        options = {**recipe, **widths, **self.options, **own}
        if self.dropout != 1 and "dropout" in options:  # one rate, or a schedule of them
            options["dropout"] = np.multiply(options["dropout"], self.dropout).tolist()
        return options

    def changes(self) -> list[str]:
        factors = {"widths": self.widths, "dropout": self.dropout}
        return [f"{name} × {factor:g}" for name, factor in factors.items() if factor != 1]


@dataclass(frozen=True)
class Plan:
    title: str
    sources: Sequence[str]  # the languages that its recipes can translate from
    systems: Sequence[System]
    metrics: Sequence[str] = ("word_bleu", "zh_bleu")  # the table tests the first
    splits: Sequence[str] = ()  # to score; by default all but train and dev
    small: Reduction = Reduction()
    papers_corpus: Mapping[str, str] = field(default_factory=dict)  # by source language

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            entry = read_yaml(path)
            entry["systems"] = [System(**system) for system in entry["systems"]]
            if isinstance(small := entry.get("small", {}), str):  # another experiment's file
                small = read_yaml(path.parent / small)["small"]
            entry["small"] = Reduction(**small)
            return cls(**entry)
        except (TypeError, KeyError) as error:
            raise UsageError(f"{path} is not an experiment: {error}") from None

    def __post_init__(self) -> None:
        names = [system.name for system in self.systems]
        if len(set(names)) < max(1, len(names)):
            raise UsageError("an experiment needs systems, each with a name of its own")
        searching = options_of(SearchConfig, TranslatorConfig).keys()
        for system in self.systems:
            if system.against not in (None, *names):
                raise UsageError(f"{system.name} is against {system.against}, which is no system")
            for name in system.search.keys() - searching:
                raise UsageError(f"{system.name}: {name} is not an option of search")
        for name in {*self.metrics} - METRICS.keys():
            raise UsageError(f"{name} is not one of the scores {', '.join(METRICS)}")

    def resolved(self, folder: Path, source: str, controls: bool) -> Self:
        """For one language, with recipes found from this folder."""
        systems = [
            replace(system, recipe=str(folder / system.recipe.replace("{source}", source)))
            for system in self.systems
            if controls or not system.control
        ]
        return replace(self, sources=[source], systems=systems)


def _suffix(options: Options) -> str:
    return "".join(f"+{key}={value}" for key, value in sorted(options.items())).replace("/", "_")
