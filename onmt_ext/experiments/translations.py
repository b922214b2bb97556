"""A model's translation of a split, which is made again whenever anything behind it changes."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from onmt_ext.config.option import Options, options_of
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.fingerprint import Fingerprint, file_digest, text_digest
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.experiments.plan import System
from onmt_ext.experiments.records import read_record, write_record
from onmt_ext.experiments.runs import Run
from onmt_ext.experiments.setting import seeded
from onmt_ext.inference.translator import Translator
from onmt_ext.log import logger, progress
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines
from onmt_ext.text.tokens import split_features

_LONGEST_NAME = 120


@dataclass(frozen=True)
class Translation:
    run: Run
    source: Path
    search: Options
    inputs: Options  # all that it is made from, bar the model
    path: Path

    @classmethod
    def of(cls, run: Run, system: System, split: str) -> Self:
        """It refuses what it can before any model is trained, and writes nothing."""
        seed, corpus = run.job.config.run.seed, run.setting.corpus
        search = {"gpu": run.setting.gpu, "seed": seed} | seeded(system.search, seed)
        config = TranslatorConfig.from_options(search)
        if config.phonetic_alpha is not None and not run.job.config.model.phonetic_decoder:
            raise UsageError("phonetic_alpha needs a model trained with phonetic_decoder: true")
        source = run.setting.source_for(run.options, (corpus.files(split)[0], None))
        _check_features(source, run)

        inputs = config.values() | SearchConfig.from_options(search).values()
        for name, option in options_of(TranslatorConfig, SearchConfig).items():
            if (option.rules.names_file or name == "phrase_table") and inputs[name]:
                inputs[name] = file_digest(inputs[name])
        del inputs["gpu"]
        inputs |= {"the source text": text_digest(source), "the release": version("onmt-ext")}
        name = "".join(f"+{key}={value}" for key, value in sorted(system.search.items()))
        name = re.sub(r"[^\w+=.@-]", "_", split + name)[:_LONGEST_NAME]
        return cls(run, source, search, inputs, run.folder / f"{name}.{corpus.languages[1]}")

    def lines(self) -> list[str]:
        record = self.path.with_name(f"{self.path.name}.fingerprint")
        values = {"the model": file_digest(self.run.best_path), **self.inputs}

        def fingerprint() -> Fingerprint:
            """With the translation itself, which may have been edited or cut short."""
            return Fingerprint.of_values("search", {**values, "its text": file_digest(self.path)})

        was = read_record(record) if self.path.exists() else None
        if was is None or (now := fingerprint()) != was:
            changes = "; ".join(now.changes_since(was)) if was else ""
            logger.info(f"Translating into {self.path}" + f" again: {changes}" * bool(changes))
            self._translate()
            write_record(record, fingerprint())
        return list(read_lines(self.path))

    def _translate(self) -> None:
        translator = Translator.load(self.run.best_path, **self.search)
        sources = list(read_lines(self.source))
        with progress("Translating", "lines", len(sources)) as advance:
            n_bests = translator.stream(sources, advance=advance)
            write_lines(self.path, (best.text for best, *_ in n_bests))


def _check_features(source: Path, run: Run) -> None:
    steps = run.job.corpora.training[0].preprocessing
    for number, line in enumerate(read_lines(source) if steps.n_src_feats else (), 1):
        with naming_line(number, str(source)):
            split_features(line, steps.n_src_feats, steps.src_feats_defaults)
