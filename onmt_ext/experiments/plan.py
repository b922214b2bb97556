"""An experiment's file: the systems that it compares, and on what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from onmt_ext.config.files import read_yaml
from onmt_ext.config.option import Options, options_of
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import METRICS
from onmt_ext.experiments.reduction import Reduction

Figures = Mapping[str, Mapping[str, float]]  # by split, then by metric


@dataclass(frozen=True)
class System:
    """A row of the table."""

    name: str
    recipe: str  # relative to the experiment's file; {source} and {target} stand for the languages
    options: Options = field(default_factory=dict)  # over the recipe's; "seed" is the run's seed
    search: Options = field(default_factory=dict)  # options of onmt_translate
    against: str | None = None  # the system that it is tested against
    control: bool = False
    paper: Mapping[str, Figures] = field(default_factory=dict)  # by source language

    def __post_init__(self) -> None:
        for key in ("options", "search", "paper"):
            if not isinstance(getattr(self, key), Mapping):
                raise UsageError(f"{self.name}: {key} must be a mapping, as in {{key: value}}")
        for name in self.search.keys() - options_of(SearchConfig, TranslatorConfig).keys():
            raise UsageError(f"{self.name}: {name} is not an option of search")
        if self.against == self.name:
            raise UsageError(f"{self.name} is against itself")


@dataclass(frozen=True)
class Plan:
    title: str
    sources: Sequence[str]  # the languages that its recipes can translate from
    systems: Sequence[System]
    metrics: Sequence[str] = ("word_bleu", "zh_bleu")  # the table tests the first
    splits: Sequence[str] = ()  # to score; by default all but train and dev
    small: Reduction = field(default_factory=Reduction)
    papers_corpus: Mapping[str, str] = field(default_factory=dict)  # by source language

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            entry = _given(read_yaml(path))
            entry["systems"] = [System(**_given(system)) for system in entry["systems"]]
            for key in entry.keys() & {"sources", "metrics", "splits"}:
                listed = entry[key] if isinstance(entry[key], list) else [entry[key]]
                entry[key] = list(dict.fromkeys(map(str, listed)))
            if isinstance(small := entry.get("small", {}), str):  # another experiment's file
                small = read_yaml(path.parent / small)["small"]
            entry["small"] = Reduction(**_given(small))
            return cls(**entry)
        except (TypeError, KeyError, AttributeError) as error:
            raise UsageError(f"{path} is not an experiment: {error}") from None

    def __post_init__(self) -> None:
        names = [system.name for system in self.systems]
        if len(set(names)) < max(1, len(names)):
            raise UsageError("an experiment needs systems, each with a name of its own")
        if not (self.sources and self.metrics):
            raise UsageError("an experiment needs a language in sources, and a score in metrics")
        for system in self.systems:
            if system.against not in (None, *names):
                raise UsageError(f"{system.name} is against {system.against}, which is no system")
        for name in {*self.metrics}.difference(METRICS):
            raise UsageError(f"{name} is not one of the scores {', '.join(METRICS)}")

    def resolved(self, folder: Path, languages: tuple[str, str], controls: bool) -> Self:
        """For one pair of languages, with recipes found from this folder."""
        kept = {system.name: system for system in self.systems if controls or not system.control}
        systems = [
            replace(
                system,
                recipe=str(folder / with_languages(system.recipe, languages)),
                against=system.against if system.against in kept else None,
                paper=system.paper if languages[1] == "zh" else {},  # as the papers' target is
            )
            for system in kept.values()
        ]
        return replace(self, sources=languages[:1], systems=systems)


def with_languages(path: str, languages: tuple[str, str]) -> str:
    return path.replace("{source}", languages[0]).replace("{target}", languages[1])


def _given(entry: Options) -> dict[str, Any]:
    """Without keys that are left empty. A name such as 0.5 is text, whatever YAML makes of it."""
    texts = ("title", "name", "against", "recipe")
    return {k: str(v) if k in texts else v for k, v in entry.items() if v is not None}
