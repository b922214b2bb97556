"""From the options as they were given to a job that a run can follow."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.compat.options import TRAIN
from onmt_ext.config.data import DataConfig, PreprocessingConfig
from onmt_ext.config.option import Config, Options, options_of
from onmt_ext.config.training import RunConfig, TrainConfig
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.fingerprint import OPTIONS, TRAINING, VALIDATION, Fingerprint, file_digest
from onmt_ext.data.transforms.filters import FilterTooLong
from onmt_ext.data.transforms.registry import all_transforms
from onmt_ext.data.vocabulary_files import counted_from
from onmt_ext.errors import UsageError
from onmt_ext.text.overwriting import require_safe_outputs
from onmt_ext.training.inheritance import inherit, pinned, require_same_units

# They say where a run is, and how it is watched. It learns the same whatever they are.
_NOT_IN_FINGERPRINT = {
    *("save_model", "train_from", "keep_checkpoint", "save_checkpoint_steps", "reuse_vocab"),
    *("log_file", "log_file_level", "report_every", "tensorboard", "tensorboard_log_dir"),
    *("gpu_ranks", "gpu_backend", "master_ip", "master_port", "timeout", "fast_gpu"),
}


def training_sections() -> list[type[Config]]:
    sections = TrainConfig.sections().values()
    return [DataConfig, PreprocessingConfig, *sections, *all_transforms().values()]


@dataclass(frozen=True)
class Job:
    """Making one reads its files and refuses what it can, but writes nothing."""

    config: TrainConfig
    corpora: Corpora
    fingerprint: Fingerprint
    options: Options  # all of them, as plain data for the checkpoint
    pinned: Options  # those that `train_from` overrules

    @classmethod
    def of(cls, given: Options, files: Iterable[str | Path] = ()) -> Self:
        """`files` are those that the options were read from."""
        options = TRAIN.adopt(given, options_of(*training_sections()))
        run = RunConfig.from_options(options)
        start = Checkpoint.load(run.train_from) if run.train_from else None
        if start is not None:
            options = {k: v for k, v in inherit(options, start).items() if v is not None}
        config, corpora = TrainConfig.from_options(options), Corpora.from_options(options)

        validates = config.loop.early_stopping or config.optimizer.decay_method == "plateau"
        if validates and corpora.valid is None:
            raise UsageError("early_stopping and decay_method: plateau need a corpus named valid")
        if config.loop.valid_metrics and corpora.valid is None:
            raise UsageError("valid_metrics needs a corpus named valid")
        if start is not None:
            if corpora.feature_count != len(start.vocabs.features):
                raise UsageError(
                    f"{run.train_from} has {len(start.vocabs.features)} source features, "
                    f"but this configuration gives {corpora.feature_count}"
                )
            for corpus in corpora.all:
                require_same_units(corpus.preprocessing, start, run)
        vocabularies = {config.vocab.source_path, config.vocab.target_path}
        read = [*input_files(options, corpora), *files]
        require_safe_outputs([config.log.log_file], [*read, *vocabularies])
        if config.log.log_file and Path(config.log.log_file) in vocabularies:
            raise UsageError(f"{config.log.log_file} is named for the log and for a vocabulary")
        saved = _for_checkpoint(options, config, corpora)
        kept = pinned(start, run) if start else {}
        return cls(config, corpora, _fingerprint(config, corpora), saved, kept)

    def require_limits_obeyed(self, source: int, target: int) -> None:
        """Given the longest lengths that training has kept. Only filtertoolong applies a limit."""
        if any("filtertoolong" in c.preprocessing.transforms for c in self.corpora.all):
            return
        for name, length in (("src_seq_length", source), ("tgt_seq_length", target)):
            limit = FilterTooLong.value(name, self.options)
            if length > limit != FilterTooLong.options()[name].default:
                raise UsageError(
                    f"{name} needs the filtertoolong transform: a pair has {length} tokens"
                )


def input_files(options: Options, corpora: Corpora) -> list[str]:
    """Of training, bar its vocabularies."""
    paths = [*corpora.paths, RunConfig.value("train_from", options)]
    for name, option in options_of(*training_sections()).items():
        if (option.rules.names_file or option.type is bytes) and (value := options.get(name)):
            paths += value if isinstance(value, list | tuple) else [value]
    return [os.fspath(path) for path in paths if not isinstance(path, bytes)]


def _fingerprint(config: TrainConfig, corpora: Corpora) -> Fingerprint:
    values = {k: v for k, v in config.values().items() if k not in _NOT_IN_FINGERPRINT}
    for name, option in options_of(*TrainConfig.sections().values()).items():
        if option.rules.names_file and (named := values[name]):
            paths = [named] if isinstance(named, str) else named
            # A resumed run does not read them, so they may be gone.
            values[name] = [file_digest(path) for path in paths if Path(path).is_file()]
    # A vocabulary that we counted follows from the text, but the user's own is a part.
    vocab = config.vocab
    for name, path in (("src_vocab", vocab.source_path), ("tgt_vocab", vocab.target_path)):
        is_given = path.is_file() and (vocab.reuse_vocab or counted_from(path) is None)
        values[name] = file_digest(path) if is_given else "counted"
    return (
        Fingerprint.of_corpora(TRAINING, corpora.training)
        | Fingerprint.of_corpora(VALIDATION, [corpora.valid] if corpora.valid else [])
        | Fingerprint.of_values(OPTIONS, values)
    )


def _for_checkpoint(options: Options, config: TrainConfig, corpora: Corpora) -> dict[str, Any]:
    saved = json.loads(json.dumps(options, default=str)) | config.values()
    if config.model.phonetic_decoder:  # even the defaults, which a later release may change
        saved |= corpora.training[0].preprocessing.step("pinyin").values()
    # From the checkpoint's folder, so that they can be found from anywhere and name no home.
    with suppress(ValueError):  # on Windows, they are on another drive
        folder = Path(f"{config.run.save_model}_").parent
        saved["corpus_files"] = [os.path.relpath(path, folder) for path in corpora.paths]
    return saved
