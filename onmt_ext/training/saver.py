"""The checkpoint files of one run: `<save_model>_step_<N>.pt` and `<save_model>_best.pt`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import DamagedFileError, UsageError
from onmt_ext.log import logger
from onmt_ext.text.locks import exclusively
from onmt_ext.text.output import PARTIAL_SUFFIX
from onmt_ext.training.progress import Scores
from onmt_ext.training.validation import is_better


class Saver:
    def __init__(self, save_model: str, keep: int) -> None:
        self.save_model = save_model
        self.keep = keep  # step files: all if negative
        self.best_path = Path(f"{save_model}_best.pt")
        self.best_scores: Scores = {}
        self._stem = re.escape(self.best_path.name.removesuffix("_best.pt"))

    @contextmanager
    def claim(self, train_from: str) -> Iterator[bool]:
        """Refuse to write over another run, past or present. Gives whether this continues one."""
        lock_path = Path(f"{self.save_model}.lock")
        with exclusively(lock_path, f"another run is writing {self.save_model}"):
            yield self._continues(train_from)

    def latest(self) -> Path | None:
        """The checkpoint to resume from."""
        return next(iter(self._newest()), None)

    def _continues(self, train_from: str) -> bool:
        if best := _if_whole(self.best_path):
            self.best_scores = (best.progress or {}).get("scores", {})
        newest = self._newest()
        if newest and not (train_from and any(path.samefile(train_from) for path in newest)):
            raise UsageError(
                f"{self.save_model} already has checkpoints; continue that run with "
                f"-train_from {newest[0]}, or start another with a new -save_model"
            )
        return bool(newest)

    def _newest(self) -> list[Path]:
        """The last whole step's file, the best one, or both if they are of one step."""
        latest_first = sorted(self._steps().items(), reverse=True)
        files = list(islice(((step, p) for step, p in latest_first if _if_whole(p)), 1))
        if best := _if_whole(self.best_path):
            files.append((best.step, self.best_path))
        last = max((step for step, _ in files), default=0)
        return [path for step, path in files if step == last]

    def save_step(self, checkpoint: Checkpoint) -> None:
        self._save(checkpoint, Path(f"{self.save_model}_step_{checkpoint.step}.pt"))
        # Any of a later step is damaged, and must not push a whole one out.
        earlier = sorted(file for file in self._steps().items() if file[0] <= checkpoint.step)
        stale = [path for _, path in earlier[: -self.keep]] if self.keep > 0 else []
        for path in stale + self._matching(rf"(step_\d+|best)\.pt{PARTIAL_SUFFIX}"):
            with suppress(PermissionError):  # on Windows, a program has it open; try next time
                path.unlink()

    def save_if_best(self, checkpoint: Checkpoint, scores: Scores, criterion: str) -> None:
        if is_better(criterion, scores[criterion], self.best_scores):
            self.best_scores = scores
            self._save(checkpoint, self.best_path)

    def _save(self, checkpoint: Checkpoint, path: Path) -> None:
        weights = checkpoint.raw_weights or checkpoint.weights
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise UsageError(  # and rotation would put this in a good one's place
                f"the weights are not finite at step {checkpoint.step}; lower learning_rate"
            )
        checkpoint.save(path)
        logger.info(f"Saved {path}")

    def _steps(self) -> dict[int, Path]:
        return {int(p.stem.rpartition("_")[2]): p for p in self._matching(r"step_\d+\.pt")}

    def _matching(self, ending: str) -> list[Path]:
        files = self.best_path.parent.glob("*")
        return [path for path in files if re.fullmatch(f"{self._stem}_{ending}", path.name)]


def _if_whole(path: Path) -> Checkpoint | None:
    try:
        return Checkpoint.load(path) if path.exists() else None
    except DamagedFileError:
        return None
