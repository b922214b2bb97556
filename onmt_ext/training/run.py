"""Sets up a training run, new or resumed, and runs it."""

import math
import secrets
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from onmt.utils.report_manager import build_report_manager

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import restore_random_state, select_device
from onmt_ext.log import logger
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.model import Model
from onmt_ext.training.corpus import Corpus, CorpusConfig, TokenisedCorpus
from onmt_ext.training.loop import LoopConfig, Progress, Trainer
from onmt_ext.training.optimizer import Optimizer, initialise
from onmt_ext.training.saver import Saver
from onmt_ext.training.vocabularies import VocabConfig, build_vocabularies
from onmt_ext.vocab import UNK, Vocabularies


@dataclass(frozen=True)
class RunConfig(Config):
    seed: int
    gpu_ranks: Sequence[int]
    dropout: Sequence[float]
    param_init: float
    param_init_glorot: bool
    param_init_glorot_normal: bool
    save_model: str
    keep_checkpoint: int
    train_from: str
    reset_optim: str


def train(
    options: Namespace,
    corpora: Sequence[CorpusConfig],
    valid: CorpusConfig | None,
    start: Checkpoint | None,
) -> bool:
    """Returns False if a signal cut the run short. `start` is the checkpoint of `train_from`.

    The options stay a Namespace this far because stock's builders and its checkpoints want one.
    """
    config, loop = RunConfig.from_options(options), LoopConfig.from_options(options)
    model_config = ModelConfig.from_options(options)
    device = select_device(config.gpu_ranks[0] if config.gpu_ranks else None)
    saver = Saver(config.save_model, config.keep_checkpoint)
    progress = _starting_progress(config, loop, start, saver)

    valid_text = None if valid is None else TokenisedCorpus([valid])  # the quick one to fail
    text = TokenisedCorpus(corpora)
    preprocessing = (valid or corpora[0]).preprocessing.for_translation()
    if start is None:
        vocabs = build_vocabularies(text, VocabConfig.from_options(options), preprocessing.radicals)
    else:
        vocabs = start.vocabs
    corpus = text.numbered(vocabs)
    del text
    _describe(corpus, vocabs)

    torch.manual_seed(progress.seed)
    if start is None:
        model = Model(model_config, vocabs, config.dropout[0])
        initialise(
            model, config.param_init, config.param_init_glorot, config.param_init_glorot_normal
        )
    else:
        model = start.build_model(config.dropout[0])
    model.to(device)
    if progress.random_state is not None:
        restore_random_state(progress.random_state, device)

    reporter = build_report_manager(options, gpu_rank=0)
    trainer = Trainer(
        config=loop,
        model=model,
        optimizer=Optimizer.build(model, options, start),
        corpus=corpus,
        valid=None if valid_text is None else valid_text.numbered(vocabs),
        progress=progress,
        template=Checkpoint(options, vocabs, {}, preprocessing),
        saver=saver,
        reporter=reporter,
    )
    parameters = sum(weight.numel() for weight in model.parameters())
    logger.info(f"Training {parameters:,} parameters on {device} in {trainer.dtype}")
    try:
        finished = trainer.run()
    finally:
        if reporter.tensorboard_writer is not None:
            reporter.tensorboard_writer.close()
    if saver.best_perplexity < math.inf:
        logger.info(f"Best validation perplexity: {saver.best_perplexity:g}")
    return finished


def _starting_progress(
    config: RunConfig, loop: LoopConfig, start: Checkpoint | None, saver: Saver
) -> Progress:
    continues = saver.claim(config.train_from)
    progress = Progress(seed=config.seed if config.seed >= 0 else secrets.randbits(32))
    if start is None:
        return progress
    if config.reset_optim == "all":
        if continues:
            raise UsageError("reset_optim: all counts steps from 1 again; give a new -save_model")
        return progress

    steps_done = start.optimizer["training_step"] - 1 if start.optimizer else 0
    if 0 < loop.train_steps <= steps_done:
        raise UsageError(
            f"train_steps is {loop.train_steps}, but {config.train_from} is at step {steps_done}"
        )
    if start.progress is not None:
        progress = Progress(**start.progress)
    if not continues:  # a new run may have a new validation corpus
        progress.to_beat, progress.stalls = math.inf, 0
    return progress


def _describe(corpus: Corpus, vocabs: Vocabularies) -> None:
    sides = (("Source", corpus.source, vocabs.source), ("Target", corpus.target, vocabs.target))
    for name, sentences, vocab in sides:
        known = (sentences.ids[:, 0] != vocab[UNK]).mean()
        logger.info(f"{name} vocabulary: {len(vocab)} tokens, covering {known:.1%} of the text")
    if vocabs.pinyin is not None:
        logger.info(f"Pinyin vocabulary: {len(vocabs.pinyin)} labels")
