"""A served model, and the two kinds of work that requests give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onmt_ext.inference.translation import Translation
from onmt_ext.inference.translator import Translator
from onmt_ext.report.explanation import Explanation, explain
from onmt_ext.server.protocol import Item


@dataclass(frozen=True, eq=False)
class ServedModel:
    translator: Translator
    description: Mapping[str, Any]  # for /models
    forces_ref: bool  # whether an item's `ref` is how its translation must begin

    def texts_and_prefixes(self, items: Sequence[Item]) -> tuple[list[str], list[str]]:
        return [item.src.strip() for item in items], [item.ref for item in items if self.forces_ref]


@dataclass(frozen=True)
class Translate:
    model: ServedModel
    alpha: float | None

    def __call__(self, items: Sequence[Item]) -> list[Translation]:
        texts, prefixes = self.model.texts_and_prefixes(items)
        return self.model.translator.translate(texts, phonetic_alpha=self.alpha, prefixes=prefixes)


@dataclass(frozen=True)
class Explain:
    model: ServedModel
    alpha: float | None

    def __call__(self, items: Sequence[Item]) -> list[Explanation]:
        return explain(self.model.translator, *self.model.texts_and_prefixes(items), self.alpha)
