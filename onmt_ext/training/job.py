"""From the options as they were given to a job that a run can follow."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.compat.options import TRAIN
from onmt_ext.config.data import DataConfig, PreprocessingConfig
from onmt_ext.config.model import SHORTHANDS, ModelConfig
from onmt_ext.config.option import Config, Options, options_of
from onmt_ext.config.training import OptimizerConfig, RunConfig, TrainConfig
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.transforms.registry import all_transforms
from onmt_ext.errors import UsageError
from onmt_ext.text.output import require_distinct


def training_sections() -> list[type[Config]]:
    sections = TrainConfig.sections().values()
    return [DataConfig, PreprocessingConfig, *sections, *all_transforms().values()]


@dataclass(frozen=True)
class Job:
    config: TrainConfig
    corpora: Corpora
    options: Options  # all of them, as plain data for the checkpoint
    warnings: list[str]  # for the run's log, which is not yet open

    @classmethod
    def of(cls, given: Options, files: Iterable[str | Path] = ()) -> Self:
        """`files` are those that the options were read from."""
        options, warnings = TRAIN.adopt(given, options_of(*training_sections())), []
        run = RunConfig.from_options(options)
        start = Checkpoint.load(run.train_from) if run.train_from else None
        if start is not None:
            inherited = _inherited(start, run)
            warnings = [
                f"{name} is {_shown(inherited[name])}, as in {run.train_from}, and not {_shown(v)}"
                for name, v in _given_values(options).items()
                if inherited.get(name, v) != v
            ]
            options |= inherited
        config, corpora = TrainConfig.from_options(options), Corpora.from_options(options)

        validates = config.loop.early_stopping or config.optimizer.decay_method == "plateau"
        if validates and corpora.valid is None:
            raise UsageError("early_stopping and decay_method: plateau need a corpus named valid")
        if start is not None and corpora.feature_count != len(start.vocabs.features):
            raise UsageError(
                f"{run.train_from} has {len(start.vocabs.features)} source features, "
                f"but this configuration gives {corpora.feature_count}"
            )
        require_own_log(options, corpora, files)
        plain = json.loads(json.dumps(options, default=str))
        return cls(config, corpora, plain | config.values(), warnings)


def require_own_log(options: Options, corpora: Corpora, files: Iterable[str | Path]) -> None:
    """The log is appended to, so it must not be a file that the run reads."""
    if log_file := options.get("log_file"):
        others = (options.get(name) for name in ("train_from", "src_vocab", "tgt_vocab"))
        require_distinct(log_file, *corpora.paths, *others, *map(str, files))


def _inherited(start: Checkpoint, run: RunConfig) -> dict[str, Any]:
    """As in OpenNMT-py, a checkpoint brings its architecture and, unless reset, its optimiser."""
    values = start.model_config.values()
    if run.reset_optim in ("none", "states"):
        values |= OptimizerConfig.from_options(start.options).values()
    return values


def _given_values(options: Options) -> dict[str, Any]:
    """Of those that a checkpoint can overrule, with each shorthand spelt out."""
    declared = options_of(ModelConfig, OptimizerConfig)
    values = {name: declared[name].checked(v) for name, v in options.items() if name in declared}
    for shorthand, sides in SHORTHANDS.items():
        if (value := values.pop(shorthand, 0)) > 0:
            values |= dict.fromkeys(sides, value)
    return values


def _shown(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
