"""A run's lines in the log and its curves in TensorBoard, which scripts for OpenNMT-py can read."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from onmt_ext.config.training import LoopConfig
from onmt_ext.errors import needing_extra
from onmt_ext.log import logger
from onmt_ext.training.progress import Scores
from onmt_ext.training.statistics import Statistics


class Reporter:
    def __init__(self, config: LoopConfig, leads: bool) -> None:
        self._last_step = config.train_steps
        self._began = time.monotonic()
        self._writer: Any = None
        self._open: Callable[[], Any] = lambda: None
        if config.tensorboard and leads:
            with needing_extra("tensorboard"):
                from torch.utils.tensorboard import SummaryWriter
            folder = Path(config.tensorboard_log_dir, time.strftime("%b-%d_%H-%M-%S"))
            self._open = partial(SummaryWriter, folder)

    def start(self) -> None:
        self._writer = self._open()
        self._began = time.monotonic()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def training(self, step: int, rate: float, totals: Statistics) -> None:
        sentences, source, target = totals.counts
        batches, seconds, pinyin = totals.batches, _since(totals.began), totals.pinyin_perplexity
        fields = [
            f"Step {step:2d}" + (f"/{self._last_step:5d}" if self._last_step else ""),
            f"acc: {totals.accuracy:.1f}",
            f"ppl: {totals.perplexity:5.1f}",
            f"xent: {totals.cross_entropy:.1f}",
            f"lr: {rate:.5f}",
            f"sents: {sentences:7d}",
            f"bsz: {source / batches:4.0f}/{target / batches:4.0f}/{sentences / batches:2.0f}",
            f"{source / seconds:3.0f}/{target / seconds:3.0f} tok/s",
            f"{_since(self._began):6.0f} sec",
            "" if pinyin is None else f"pinyin ppl: {pinyin:.2f}",
        ]
        logger.info("; ".join(fields).rstrip())
        self._plot("progress", step, rate, totals, {})

    def validation(self, step: int, rate: float, totals: Statistics, metrics: Scores) -> None:
        if (pinyin := totals.pinyin_perplexity) is not None:
            logger.info(f"Validation pinyin perplexity: {pinyin:g}")
        for name, score in metrics.items():
            logger.info(f"Validation {name}: {score:.2f}")
        logger.info(f"Validation perplexity: {totals.perplexity:g}")
        logger.info(f"Validation accuracy: {totals.accuracy:g}")
        self._plot("valid", step, rate, totals, metrics)

    def _plot(self, group: str, step: int, rate: float, totals: Statistics, more: Scores) -> None:
        if self._writer is None:
            return
        scalars = {
            **{"xent": totals.cross_entropy, "ppl": totals.perplexity, "lr": rate},
            **{"accuracy": totals.accuracy, "pinyin ppl": totals.pinyin_perplexity},
            "tgtper": totals.counts.target_tokens / _since(totals.began),
        }
        for name, value in (scalars | more).items():
            if value is not None:
                self._writer.add_scalar(f"{group}/{name}", value, step)


def _since(moment: float) -> float:
    return max(time.monotonic() - moment, 1e-6)
