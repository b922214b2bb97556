"""The checkpoint files of one run: `<save_model>_step_<N>.pt` and `<save_model>_best.pt`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import numpy as np

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.text.output import PARTIAL_SUFFIX, require_writable
from onmt_ext.training.progress import Scores
from onmt_ext.training.validation import is_better


class Saver:
    def __init__(self, save_model: str, keep: int) -> None:
        self.save_model = save_model
        self.keep = keep  # step files: all if negative, and no checkpoint at all if 0
        self.best_path = Path(f"{save_model}_best.pt")
        self.best_scores: Scores = {}
        self._stem = re.escape(self.best_path.name.removesuffix("_best.pt"))

    @contextmanager
    def claim(self, train_from: str) -> Iterator[bool]:
        """Refuse to write over another run, past or present. Gives whether this continues one."""
        lock_path = Path(f"{self.save_model}.lock")
        require_writable(lock_path)
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(lock_path, blocking=False)  # it ends with the process
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"another run is writing {self.save_model}") from None
        except (OSError, NotImplementedError):  # some clusters' file systems have no locks
            pass
        try:
            yield self._continues(train_from)
        finally:
            with suppress(OSError):  # Windows deletes it on release, and not before
                lock_path.unlink()
            lock.release()

    def latest(self) -> Path | None:
        """The checkpoint to resume from."""
        return next(iter(self._newest(self._best())), None)

    def _continues(self, train_from: str) -> bool:
        for path in self._matching(r"(step_\d+|best)\.pt" + re.escape(PARTIAL_SUFFIX)):
            path.unlink()  # from a run that was killed as it saved
        if best := self._best():
            self.best_scores = (best.progress or {}).get("scores", {})
        newest = self._newest(best)
        if newest and not (train_from and any(path.samefile(train_from) for path in newest)):
            raise UsageError(
                f"{self.save_model} already has checkpoints; continue that run with "
                f"-train_from {newest[0]}, or start another with a new -save_model"
            )
        return bool(newest)

    def _best(self) -> Checkpoint | None:
        return Checkpoint.load(self.best_path) if self.best_path.exists() else None

    def _newest(self, best: Checkpoint | None) -> list[Path]:
        """The last step's file, the best one, or both if they are of one step."""
        files = list(self._steps().items())
        if best:
            files.append((best.step, self.best_path))
        last = max((step for step, _ in files), default=0)
        return [path for step, path in files if step == last]

    def save_step(self, checkpoint: Checkpoint) -> None:
        self._save(checkpoint, Path(f"{self.save_model}_step_{checkpoint.step}.pt"))
        if self.keep > 0:
            for _, path in sorted(self._steps().items())[: -self.keep]:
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
        if self.keep:
            checkpoint.save(path)
            logger.info(f"Saved {path}")

    def _steps(self) -> dict[int, Path]:
        return {int(p.stem.rpartition("_")[2]): p for p in self._matching(r"step_\d+\.pt")}

    def _matching(self, ending: str) -> list[Path]:
        files = self.best_path.parent.glob("*")
        return [path for path in files if re.fullmatch(f"{self._stem}_{ending}", path.name)]
