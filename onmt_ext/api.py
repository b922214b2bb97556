"""The Python API: texts in, typed results out, from any thread. See docs/api.md."""

import secrets
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from threading import RLock
from typing import Any, Self

from onmt_ext import search
from onmt_ext.errors import UsageError, naming_line, nearest
from onmt_ext.search import SearchConfig, Translation
from onmt_ext.search.beam import WeightedScorers
from onmt_ext.search.loading import TRANSLATION_OPTIONS, load_translator
from onmt_ext.search.translation import combined
from onmt_ext.text.lines import split_lines

__all__ = ["Translation", "Translator"]


class Translator:
    def __init__(self, engine: search.Translator) -> None:
        self.engine = engine  # what `onmt_translate` runs
        self.vocabs = engine.vocabs
        self._lock = RLock()  # a call uses every core, so calls gain nothing by overlapping

    @classmethod
    def load(cls, path: str | Path | Sequence[str | Path], **options: Any) -> Self:
        """Several paths make an ensemble. The options are the flags of `onmt_translate`."""
        for name in options.keys() - TRANSLATION_OPTIONS:
            known = nearest(name, TRANSLATION_OPTIONS)
            raise UsageError(f"unknown option {name}; the nearest is {known}")
        paths = [path] if isinstance(path, str | Path) else path
        return cls(load_translator(paths, Namespace(**options)))

    def translate(
        self,
        texts: Iterable[str],
        *,
        phonetic_alpha: float | None = None,
        n_best: int | None = None,
        beam_size: int | None = None,
        attention: bool = False,
        scorers: WeightedScorers = (),
        prefixes: Iterable[str] = (),
    ) -> list[Translation]:
        """The best translation of each text. What is left at None is as it was in `load`."""
        if isinstance(texts, str):
            raise UsageError("translate takes a list of texts; for one, pass [text]")
        lines, line_prefixes = [], []
        pairs = zip(texts, chain(prefixes, repeat("")), strict=False)
        for number, (text, prefix) in enumerate(pairs, 1):
            with naming_line(number):
                lines.append(split_lines(text))
                line_prefixes += ["".join(split_lines(prefix)), *[""] * (len(lines[-1]) - 1)]

        config, rules = self.engine.config, self.engine.search
        config = replace(
            config,
            phonetic_alpha=config.phonetic_alpha if phonetic_alpha is None else phonetic_alpha,
            attn_debug=attention or config.attn_debug,
            seed=config.seed if config.seed >= 0 else secrets.randbits(32),
        )
        rules = replace(
            rules,
            n_best=rules.n_best if n_best is None else n_best,
            beam_size=rules.beam_size if beam_size is None else beam_size,
        )
        with self._lock:
            engine = self.engine.explaining(config, rules, scorers)
            found = engine.translate(chain.from_iterable(lines), line_prefixes)
            return [_result(list(islice(found, len(group))), rules) for group in lines]


def _result(by_line: list[list[Translation]], rules: SearchConfig) -> Translation:
    """From the n-best list of each of a text's lines."""
    best, *others = (
        combined(parts, "\n".join(part.text for part in parts), rules.length_penalty != "none")
        if len(parts) > 1
        else parts[0]
        for parts in zip(*by_line, strict=True)
    )
    return replace(best, alternatives=tuple(others))
