"""Where a run stands, and where a new or resumed one starts."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.training import LoopConfig, RunConfig
from onmt_ext.data.fingerprint import TRAINING, VALIDATION
from onmt_ext.errors import UsageError
from onmt_ext.training.job import Job

Scores = dict[str, float]


@dataclass
class Progress:
    """Where a run stands. With the weights and the optimiser, this resumes it."""

    seed: int
    epoch: int = 0
    batch: int = 0  # the next one of this epoch
    scores: Scores = field(default_factory=dict)  # at the latest validation
    to_beat: Scores = field(default_factory=dict)  # at the best of the scheduled validations
    stalls: int = 0  # scheduled validations since then
    history: Sequence[tuple[int, Scores]] = ()  # each scheduled validation, with its step
    pairs: int = 0  # that training can use
    seconds: float = 0.0  # of training and validating, over all resumptions


def starting_progress(
    config: RunConfig, loop: LoopConfig, start: Checkpoint | None, continues: bool
) -> Progress:
    progress = Progress(seed=config.seed if config.seed >= 0 else secrets.randbits(32))
    if start is None:
        return progress
    if continues and (config.reset_optim == "all" or config.update_vocab):
        raise UsageError(
            "reset_optim: all and update_vocab begin a new run, which needs a new -save_model; "
            "to continue this one, set reset_optim: none and drop update_vocab"
        )
    if config.reset_optim == "all":
        return progress

    if 0 < loop.train_steps <= start.step:
        raise UsageError(
            f"train_steps is {loop.train_steps}, but {config.train_from} is at step {start.step}"
        )
    if start.progress is not None:
        progress = Progress(**start.progress)
        progress.seed = config.seed if config.seed >= 0 else progress.seed
    if not continues:  # a new run may have new corpora
        progress.scores, progress.to_beat, progress.stalls, progress.history = {}, {}, 0, []
        progress.seconds = 0.0
        if loop.single_pass or loop.train_epochs:
            progress.epoch = progress.batch = 0
    if loop.single_pass and progress.epoch:
        raise UsageError(f"single_pass is set, but {config.train_from} has had its pass")
    if 0 < loop.train_epochs <= progress.epoch:
        raise UsageError(
            f"train_epochs is {loop.train_epochs}, but {config.train_from} has had {progress.epoch}"
        )
    if 0 < loop.early_stopping <= progress.stalls:
        raise UsageError(
            f"{config.train_from} stopped early, after {progress.stalls} validations with no gain; "
            "raise early_stopping to go on"
        )
    return progress


def require_same_run(job: Job, start: Checkpoint) -> None:
    """Its best checkpoint and its patience rest on scores that only the same text can match."""
    if start.fingerprint is not None:
        changes = job.fingerprint.only(TRAINING, VALIDATION).changes_since(start.fingerprint)
    else:  # of its text it has only the paths, and files may move
        steps = (job.corpora.valid or job.corpora.training[0]).preprocessing.for_translation()
        is_same = steps == start.preprocessing or start.progress is None
        changes = [] if is_same else ["the transforms differ"]
    now = job.config.loop.early_stopping_criteria
    if (
        start.progress
        and (was := LoopConfig.value("early_stopping_criteria", start.options)) != now
    ):
        changes.append(f"early_stopping_criteria was {' '.join(was)}, not {' '.join(now)}")
    if changes:
        raise UsageError(
            f"this is not the run that saved {job.config.run.train_from}: {'; '.join(changes)}. "
            "To go on from that checkpoint with a new history, name a new -save_model"
        )
