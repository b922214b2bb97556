"""One model with one seed, in its own folder. Whatever is already there is not done again."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import yaml

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.files import read_options, read_yaml
from onmt_ext.config.option import Options
from onmt_ext.config.training import LoopConfig
from onmt_ext.errors import UsageError
from onmt_ext.experiments.plan import Reduction, System
from onmt_ext.inference.translator import Translator
from onmt_ext.log import progress
from onmt_ext.text.corpus_folder import DEV, TRAIN, CorpusFolder
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines
from onmt_ext.training.api import train_as_command
from onmt_ext.training.job import Job
from onmt_ext.training.progress import Progress
from onmt_ext.training.saver import Saver

# These may change while a run is under way.
_PLACES = {"data", "save_model", "log_file", "gpu_ranks", "world_size", "fast_gpu"}


@dataclass(frozen=True)
class Setting:
    """What all of an experiment's runs have in common."""

    corpus: CorpusFolder
    folder: Path
    reduction: Reduction
    options: Options  # the user's, over all others
    gpu: int


@dataclass(frozen=True)
class Run:
    folder: Path
    options: Options
    setting: Setting

    @classmethod
    def of(cls, system: System, seed: int, setting: Setting) -> Self:
        folder = setting.folder / system.model_name / f"seed{seed}"
        own = {key: seed if value == "seed" else value for key, value in system.options.items()}
        data = {
            name: {"path_src": str(source), "path_tgt": str(target)}
            for name, split in (("train", TRAIN), ("valid", DEV))
            for source, target, *_ in [setting.corpus.files(split)]
        }
        options = {
            **setting.reduction.applied_to(read_options(system.recipe), own),
            **{"keep_checkpoint": 1} | ({"gpu_ranks": [setting.gpu]} if setting.gpu >= 0 else {}),
            **setting.options,
            **{"data": data, "seed": seed, "save_model": str(folder / "model")},
            "log_file": str(folder / "train.log"),
        }
        return cls(folder, options, setting)

    def require_unchanged(self) -> None:
        """Or one table would mix the results of two configurations."""
        if self._saver.latest() is None:
            return
        saved = read_yaml(self._config)
        for key in sorted((saved.keys() | self.options.keys()) - _PLACES):
            if saved.get(key) != self.options.get(key):
                raise UsageError(
                    f"{self.folder} was trained with {key}: {saved.get(key)}, not "
                    f"{self.options.get(key)}; choose another -output"
                )

    def is_trained(self) -> bool:
        if (latest := self._saver.latest()) is None:
            return False
        checkpoint = Checkpoint.load(latest)
        limit = partial(LoopConfig.value, options={**checkpoint.options, **self.options})
        reached = Progress(**checkpoint.progress or {})
        return (
            0 < limit("train_steps") <= checkpoint.step
            or 0 < limit("train_epochs") <= reached.epoch
            or 0 < limit("early_stopping") <= reached.stalls
            or (limit("single_pass") and reached.epoch > 0)
        )

    def train(self) -> None:
        write_lines(self._config, [yaml.safe_dump(dict(self.options), sort_keys=False)])
        resuming = {"train_from": latest} if (latest := self._saver.latest()) else {}
        train_as_command(Job.of({**self.options, **resuming}))

    def progress(self) -> Progress:
        """At the end of training."""
        return Progress(**Checkpoint.load(self._saver.latest() or "").progress or {})

    def best(self) -> Checkpoint:
        return Checkpoint.load(self._saver.best_path)

    def translations(self, split: str, system: System) -> list[str]:
        path = self.folder / f"{split}{system.search_name}.zh"
        if not path.exists():
            options = {**system.search, "gpu": self.setting.gpu}
            translator = Translator.load(self._saver.best_path, **options)
            sources = list(read_lines(self.setting.corpus.files(split)[0]))
            with progress(f"Translating {split}", "lines", len(sources)) as advance:
                n_bests = translator.stream(sources, advance=advance)
                write_lines(path, (best.text for best, *_ in n_bests))
        return list(read_lines(path))

    @property
    def _config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def _saver(self) -> Saver:
        return Saver(self.options["save_model"], keep=1)


def require_same_corpus(setting: Setting) -> None:
    """Note each split's text, and refuse one that has changed since it was noted."""
    record = setting.folder / "corpus.yaml"
    noted = read_yaml(record) if record.exists() else {}
    for split in setting.corpus.splits():
        digest = hashlib.sha256()
        for row in setting.corpus.read(split):
            digest.update("\n".join([*row, ""]).encode())
        if noted.setdefault(split, digest.hexdigest()) != digest.hexdigest():
            raise UsageError(
                f"{setting.folder} has runs on another {split} set; choose another -output"
            )
    write_lines(record, [yaml.safe_dump(noted)])
