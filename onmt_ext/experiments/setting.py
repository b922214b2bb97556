"""From a system and a seed to the options that train it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onmt_ext.config.data import DataConfig, Encodings, PreprocessingConfig, VocabConfig
from onmt_ext.config.files import merged, read_options
from onmt_ext.config.option import Options
from onmt_ext.errors import UsageError
from onmt_ext.experiments.features import count_features, with_fewer_features
from onmt_ext.experiments.plan import System, with_languages
from onmt_ext.experiments.reduction import Reduction
from onmt_ext.experiments.scratch import Scratch
from onmt_ext.text.corpus_folder import DEV, TRAIN, CorpusFolder
from onmt_ext.text.lines import File, read_lines

SEED = "seed"  # as a value, it stands for the run's
VALID, SIDES = "valid", ("path_src", "path_tgt")

_SET_BY_FLAGS = {"seed": "-seeds", "save_model": "-output", "log_file": "-output"}


@dataclass(frozen=True)
class Setting:
    """What all of an experiment's runs have in common."""

    corpus: CorpusFolder
    folder: Path
    scratch: Scratch
    reduction: Reduction
    options: Options  # the user's, over all others
    gpu: int
    has_features: bool = False  # whether any system reads inline ones

    def options_of(self, system: System) -> dict[str, Any]:
        """With `SEED` still in place, and with sources that may have too many features."""
        given = {**system.options, **self.options}
        for name in given.keys() & _SET_BY_FLAGS.keys():
            raise UsageError(f"an experiment sets {name} itself, from {_SET_BY_FLAGS[name]}")
        recipe = {k: v for k, v in read_options(system.recipe).items() if k not in _SET_BY_FLAGS}
        options = self.reduction.applied_to(recipe | {"keep_checkpoint": 1}, system.options)
        options = merged(options, {"gpu_ranks": [self.gpu]} if self.gpu >= 0 else {})
        options = merged(options, self.options)
        data = DataConfig.value("data", options) if options.get("data") else {}
        is_own = any(layer.get("data") for layer in (given, self.reduction.options))
        options["data"] = self._corpora(data if is_own else _without_main_paths(data))
        for name in ("src_vocab", "tgt_vocab"):
            # The first model would write it, and the others would be bound to its tokens.
            if (path := VocabConfig.value(name, options)) and not Path(path).exists():
                del options[name]
        return options

    def training_options(self, system: System, seed: int) -> dict[str, Any]:
        options = seeded(self.options_of(system) | {"seed": SEED}, seed)
        for entry in options["data"].values():
            if path := entry.get("path_src"):
                encodings = Encodings.value("encoding", merged(options, entry))
                entry["path_src"] = str(self.source_for(options, (path, encodings[0])))
                if entry["path_src"] != path and encodings[0] != "utf-8":
                    entry["encoding"] = ["utf-8", encodings[-1]]
        return options

    def source_for(self, options: Options, file: File) -> Path:
        """The file, or a copy with only the inline features that these options read."""
        kept, segmenter = (
            PreprocessingConfig.value(name, options) for name in ("n_src_feats", "src_segmenter")
        )
        if not Path(file[0]).is_file() or count_features(file, self.has_features) <= kept:
            return Path(file[0])
        lines = (with_fewer_features(line, kept, segmenter) for line in read_lines(*file))
        return self.scratch.derived((file, kept, segmenter), f".{self.corpus.languages[0]}", lines)

    def _corpora(self, data: Options) -> dict[str, dict[str, Any]]:
        """A corpus that names no files is the experiment's, as is one that is left unnamed."""
        if not data.keys() - {VALID}:
            data = {TRAIN: None, **data}
        corpora = {}
        for name, given in {**data, VALID: data.get(VALID)}.items():
            if not isinstance(given or {}, Mapping):
                raise UsageError(f"corpus {name} needs path_src and path_tgt")
            corpora[name] = entry = dict(given or {})
            for side in entry.keys() & SIDES:
                entry[side] = with_languages(str(entry[side]), self.corpus.languages)
            if name in (TRAIN, VALID) and entry.keys().isdisjoint(SIDES):
                files = self.corpus.files(DEV if name == VALID else TRAIN)
                entry |= {"encoding": "utf-8", **dict(zip(SIDES, map(str, files), strict=False))}
        return corpora


def seeded(options: Options, seed: int) -> dict[str, Any]:
    return {name: seed if value == SEED else value for name, value in options.items()}


def _without_main_paths(data: Options) -> Options:
    """A recipe's main corpus and its validation give way to the experiment's. Any others stay."""
    main = TRAIN if TRAIN in data else next((name for name in data if name != VALID), TRAIN)
    corpora = {TRAIN if name == main else name: entry for name, entry in data.items()}
    for name in corpora.keys() & {TRAIN, VALID}:
        if isinstance(entry := corpora[name], Mapping):
            corpora[name] = {key: value for key, value in entry.items() if key not in SIDES}
    return corpora
