"""One model with one seed, in a folder that is named for what it was made from."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

import yaml

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.option import Options
from onmt_ext.data.fingerprint import Fingerprint
from onmt_ext.errors import UsageError
from onmt_ext.experiments.identity import model_fingerprint, short_digest
from onmt_ext.experiments.plan import System
from onmt_ext.experiments.records import read_record, write_record
from onmt_ext.experiments.scratch import copy_unless_same
from onmt_ext.experiments.setting import SEED, SIDES, Setting
from onmt_ext.log import logger
from onmt_ext.text.locks import exclusively
from onmt_ext.text.output import folders_for, write_lines
from onmt_ext.training.api import train_as_command
from onmt_ext.training.job import Job
from onmt_ext.training.progress import Progress
from onmt_ext.training.saver import Saver

_CONFIG, _RECORD = "config.yaml", "fingerprint.json"
_GOING_ON = {"reset_optim": "none", "update_vocab": False}  # even if it began by fine-tuning
_MOST_CHANGES = 6  # in a message


class Outcome(NamedTuple):
    steps: int
    progress: Progress  # at the end of training
    perplexity: float  # of the best checkpoint


@dataclass(frozen=True)
class Run:
    folder: Path
    options: Options  # bar those that name the folder
    job: Job  # likewise
    fingerprint: Fingerprint
    setting: Setting

    @classmethod
    def of(cls, system: System, seed: int, setting: Setting, models: dict[str, Path]) -> Self:
        """It writes nothing. `models` has each model's folder by its digest, and gains this one."""
        options = setting.training_options(system, seed)
        job = Job.of(options | {"save_model": str(setting.scratch.folder / "model")})
        fingerprint = model_fingerprint(job)
        by_seed = [name for name, value in setting.options_of(system).items() if value == SEED]
        digest = short_digest(fingerprint, [SEED, *by_seed])
        new = setting.folder / f"{Path(system.recipe).stem}-{digest}"
        model = models.setdefault(digest, min(setting.folder.glob(f"*-{digest}"), default=new))
        return cls(model / f"seed{seed}", options, job, fingerprint, setting)

    @property
    def best_path(self) -> Path:
        return self._saver.best_path

    def finish(self, title: str) -> Outcome:
        """Train it, or go on training it, unless that has been done."""
        lock = self.folder.with_name(f".{self.folder.name}.lock")
        with exclusively(lock, f"another experiment is training {self.folder}"):
            latest = self._saver.latest()
            if fault := self._fault(latest):
                self._set_aside(fault)
                latest = None
            if latest is None or not self._is_finished(Checkpoint.load(latest)):
                logger.info(f"{title}: {self.folder}")
                self._train(latest)
                latest = self._saver.latest()
            last, best = map(Checkpoint.load, (latest or "", self.best_path))
            return Outcome(last.step, _progress(last), _progress(best).scores["ppl"])

    def _fault(self, latest: Path | None) -> str | None:
        """Why what the folder holds cannot lead to the model that a fresh one would."""
        if latest is None:
            return "its checkpoints are damaged" if any(self.folder.glob("model_*.pt")) else None
        if fault := self._fault_of(latest):
            return fault
        if self.best_path.exists():
            return self._fault_of(self.best_path)
        last = Checkpoint.load(latest)
        has_had_best = _progress(last).scores or self._is_finished(last)
        return f"{self.best_path.name} is missing" if has_had_best else None

    def _fault_of(self, path: Path) -> str | None:
        try:
            checkpoint = Checkpoint.load(path)
        except UsageError:
            return f"{path.name} is damaged"
        if checkpoint.fingerprint is None or checkpoint.progress is None:
            return f"{path.name} is not one of its own"
        changes = self.job.fingerprint.without(*_GOING_ON).changes_since(checkpoint.fingerprint)
        return f"{path.name} is of another run: {_listed(changes)}" if changes else None

    def _set_aside(self, fault: str) -> None:
        """A trained model is never deleted."""
        name = f"{self.folder.parent.name}-{self.folder.name}"
        places = (self.setting.folder / "set-aside" / f"{name}.{number}" for number in count(1))
        with folders_for(place := next(place for place in places if not place.exists())):
            self.folder.rename(place)
        logger.warning(f"{self.folder} starts afresh, as {fault}. What it held is now in {place}")

    def _is_finished(self, checkpoint: Checkpoint) -> bool:
        loop, reached = self.job.config.loop, _progress(checkpoint)
        has_stalled = 0 < loop.early_stopping <= reached.stalls
        return has_stalled or loop.share_done(checkpoint.step, reached.epoch) >= 1

    def _train(self, latest: Path | None) -> None:
        options = json.loads(json.dumps(self.options, default=str))
        options |= {"save_model": self._saver.save_model}
        options |= {"log_file": str(self.folder / "train.log")}
        copies = {}
        for entry in options["data"].values():
            for side in SIDES:
                copy = self.setting.scratch.lasting_path(path := Path(entry[side]))
                copies[copy], entry[side] = path, str(copy)
        if latest is None:
            self._say_what_changed()
        with self._undone_if_refused([self.folder / _CONFIG, self.folder / _RECORD, *copies]):
            for copy, path in copies.items():
                copy_unless_same(path, copy)
            job = Job.of(options | _GOING_ON | {"train_from": latest} if latest else options)
            if not (self.folder / _CONFIG).exists():
                write_lines(self.folder / _CONFIG, [yaml.safe_dump(options, sort_keys=False)])
            write_record(self.folder / _RECORD, self.fingerprint)
            train_as_command(job)

    @contextmanager
    def _undone_if_refused(self, files: list[Path]) -> Iterator[None]:
        """Some faults of a corpus show only as training reads it, before it opens its log."""
        new = [file for file in files if not file.exists()]
        with folders_for(files[0]), folders_for(self.setting.scratch.shelf / "text"):
            try:
                yield
            except (UsageError, OSError):
                for file in () if (self.folder / "train.log").exists() else new:
                    file.unlink(missing_ok=True)
                raise

    def _say_what_changed(self) -> None:
        """Since the nearest earlier model of this seed."""
        records = self.setting.folder.glob(f"*/{self.folder.name}/{_RECORD}")
        earlier = {
            path.parent: changes
            for path in sorted(records, key=lambda path: -path.stat().st_mtime)
            if _recipe_of(path.parent) == _recipe_of(self.folder)
            if (record := read_record(path)) and (changes := self.fingerprint.changes_since(record))
        }
        if earlier:
            nearest = min(earlier, key=lambda folder: len(earlier[folder]))
            logger.info(f"It is a new model. Since {nearest}, {_listed(earlier[nearest])}")

    @property
    def _saver(self) -> Saver:
        return Saver(str(self.folder / "model"), keep=1)


def earlier_models(folder: Path) -> list[Path]:
    """Those that a release without fingerprints trained. They are left as they are."""
    models = {config.parent.parent for config in folder.glob(f"*/seed*/{_CONFIG}")}
    named = (m for m in models if not re.search(r"-[0-9a-f]{12}$|^set-aside$", m.name))
    return sorted(named)


def _recipe_of(run: Path) -> str:
    return run.parent.name.rpartition("-")[0]


def _progress(checkpoint: Checkpoint) -> Progress:
    return Progress(**checkpoint.progress or {})


def _listed(changes: list[str]) -> str:
    more = len(changes) - _MOST_CHANGES
    return "; ".join(changes[:_MOST_CHANGES]) + f"; and {more} more" * (more > 0)
