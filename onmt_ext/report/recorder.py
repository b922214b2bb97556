"""The first lines of a run of `onmt_translate`, kept for its report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from onmt_ext.inference.translator import Translator
from onmt_ext.report.explanation import explain
from onmt_ext.text.output import open_output

# A browser slows down on much more.
_MOST_LINES, _MOST_CHARACTERS = 500, 20_000


@dataclass
class Recorder:
    sources: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    lines: int = 0
    characters: int = 0

    def add(self, sources: Sequence[str], prefixes: Sequence[str]) -> None:
        for source, prefix in zip_longest(sources, prefixes, fillvalue=""):
            self.lines, self.characters = self.lines + 1, self.characters + len(source)
            if self.lines <= _MOST_LINES and self.characters <= _MOST_CHARACTERS:
                self.sources.append(source)
                self.prefixes.append(prefix)

    def write(self, path: str, translator: Translator, model: str) -> None:
        from onmt_ext.report.page import offline_report  # slow to load

        explanations = explain(translator, self.sources, self.prefixes)
        with open_output(path) as file:
            file.write(offline_report(model, explanations, self.lines))
