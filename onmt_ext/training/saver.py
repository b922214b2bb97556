"""The checkpoint files of one run: `<save_model>_step_<N>.pt` and `<save_model>_best.pt`."""

import math
import os
import re
from pathlib import Path

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import UsageError
from onmt_ext.log import logger


class Saver:
    def __init__(self, save_model: str, keep: int) -> None:
        self.save_model = save_model
        self.keep = keep  # step files: all if negative, and no checkpoint at all if 0
        self.best_path = Path(f"{save_model}_best.pt")
        self.best_perplexity = math.inf

    def claim(self, train_from: str) -> bool:
        """Refuse to write over an earlier run. Returns whether this one continues it."""
        folder = self.best_path.parent
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise UsageError(f"the folder {folder} cannot be written")
        existing = self._step_paths() or [path for path in [self.best_path] if path.exists()]
        if existing and not (train_from and existing[-1].samefile(train_from)):
            raise UsageError(
                f"{self.save_model} already has checkpoints; continue that run with "
                f"-train_from {existing[-1]}, or start another with a new -save_model"
            )
        if self.best_path.exists():  # it may be later than the step that the run resumes from
            progress = Checkpoint.load(self.best_path).progress or {}
            self.best_perplexity = progress.get("perplexity", math.inf)
        return bool(existing)

    def save_step(self, checkpoint: Checkpoint, step: int) -> None:
        self._save(checkpoint, Path(f"{self.save_model}_step_{step}.pt"))
        if self.keep > 0:
            for path in self._step_paths()[: -self.keep]:
                path.unlink()

    def save_if_best(self, checkpoint: Checkpoint, perplexity: float) -> None:
        if perplexity < self.best_perplexity:
            self.best_perplexity = perplexity
            self._save(checkpoint, self.best_path)

    def _save(self, checkpoint: Checkpoint, path: Path) -> None:
        if self.keep:
            checkpoint.save(path)
            logger.info(f"Saved {path}")

    def _step_paths(self) -> list[Path]:
        """Oldest first."""
        name = re.compile(
            re.escape(self.best_path.name.removesuffix("best.pt")) + r"step_(\d+)\.pt"
        )
        found = {path: name.fullmatch(path.name) for path in self.best_path.parent.iterdir()}
        return [path for _, path in sorted((int(m[1]), path) for path, m in found.items() if m)]
