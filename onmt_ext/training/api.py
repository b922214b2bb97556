"""Training, as a program calls it and as a command does."""

from functools import partial
from pathlib import Path

from onmt_ext.config.files import config_files, read_options
from onmt_ext.config.option import Options
from onmt_ext.training.job import Job
from onmt_ext.training.launch import launch
from onmt_ext.training.run import run
from onmt_ext.training.saver import Saver


def train(config: str | Path | Options) -> Path:
    """Train from a YAML file or a mapping of its keys, and return the best checkpoint's path.

    With no corpus named valid, that is the last one.
    """
    job = Job.of(read_options(config), config_files(config))
    saver = Saver(job.config.run.save_model, job.config.run.keep_checkpoint)
    _launch(job, owns_signals=False)
    best = saver.best_path if job.corpora.valid and saver.best_path.exists() else saver.latest()
    assert best is not None
    return best


def train_as_command(job: Job) -> None:
    """A signal to stop lets the step in hand finish, and saves it."""
    _launch(job, owns_signals=True)


def _launch(job: Job, owns_signals: bool) -> None:
    if not launch(partial(run, job), job.config.launch, owns_signals):
        raise KeyboardInterrupt
