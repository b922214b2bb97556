"""Training speed, in target tokens a second, on the very same batches."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import HAS_PEER, PEER, Bench, Measure, report, run, take_turns
from benchmarks.peak import count_operations, peak_throughput
from benchmarks.setups import Pair, Setup, vocabulary_files
from onmt_ext.config.files import read_options
from onmt_ext.data.batches import BatchSize, group_by_length
from onmt_ext.models.model import Model
from onmt_ext.training.data import TrainingData
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.job import Job
from onmt_ext.training.process_group import ProcessGroup
from onmt_ext.training.statistics import Counts

_GPU_PASSES = 4  # the first ones start CUDA and record graphs
_GPU_BATCHES = 40


def compare_training(
    bench: Bench, work: str, peer: Setup, ours: Sequence[Setup], batches: int, passes: int = 1
) -> None:
    """The last pass is timed. A job of a few seconds needs a first to get its memory."""
    folder, pairs = bench.folder / "training", peer.pairs(bench.training_data)
    vocabulary = vocabulary_files(folder / "whole")  # of the whole corpus, for the full size
    whole = peer.but(**vocabulary).our_config(folder / "whole", pairs)
    run("onmt_ext", "build_vocab", "-config", whole, "-overwrite")

    sample = _typical_batches(peer, pairs, _GPU_BATCHES if bench.gpu else batches)
    steps = len(sample) // peer.options["batch_size"]
    common = vocabulary | {"report_every": steps, "train_steps": passes * steps, "num_workers": 0}
    if bench.gpu:
        common |= {"train_steps": _GPU_PASSES * steps, "num_workers": 2, "gpu_ranks": [0]}
    pipeline = peer.pipeline()
    config = peer.but(**common).peer_config(folder / PEER, [pipeline(*p) for p in sample])
    contenders = {PEER: partial(_speed, "onmt.bin.train", "-config", config)} if HAS_PEER else {}

    precisions = bench.precisions(training=True)
    variants: list[tuple[str, list[str]]] = [(precision, []) for precision in precisions]
    if bench.gpu:
        variants[0] = precisions[-1], ["-fast_gpu"]
    limits = {}
    for setup in ours:
        config = setup.but(**common).our_config(folder / setup.name, sample)
        operations = _operations_per_token(config)
        for precision, flags in variants:
            name = " ".join([setup.name] * (len(ours) > 1) + [precision, *flags])
            command = ("train", "-config", config, "-model_dtype", precision, *flags)
            contenders[name] = partial(_speed, "onmt_ext", *command)
            limits[name] = peak_throughput(precision, bench.gpu) / operations
    notes = {PEER: f"{steps} steps"}
    report(work, "tokens/s", take_turns(contenders, bench.rounds), limits, notes)


def _typical_batches(setup: Setup, pairs: list[Pair], count: int) -> list[Pair]:
    """The batches at even intervals through the corpus as OpenNMT-py sorts it.

    A few random batches of like length would be short for one trainer and long for the other.
    """
    pipeline, options, size = setup.pipeline(), setup.options, setup.options["batch_size"]
    by_source = {}  # OpenNMT-py would drop a repeated source
    for pair in pairs:
        example = pipeline(*pair)
        lengths = len(example.src), len(example.tgt or ())
        if min(lengths) > 0 and max(lengths) < options["tgt_seq_length"] - 2:
            by_source[tuple(example.src)] = lengths, pair
    ranked = [pair for _, pair in sorted(by_source.values(), key=lambda entry: entry[0])]
    available = len(ranked) // size
    count = min(count, available)
    starts = (size * int((index + 0.5) * available / count) for index in range(count))
    return [pair for start in starts for pair in ranked[start : start + size]]


def _speed(module: str, *arguments: object) -> Measure:
    with TemporaryDirectory() as folder:
        finished = run(module, *arguments, "-save_model", Path(folder, "model"))
    return Measure(float(re.findall(r"/ *(\d+) tok/s", finished.log)[-1]), finished.peak_gb)


def _operations_per_token(config: Path) -> float:
    job = Job.of(read_options(config))
    data = TrainingData(job.corpora, None, job.config, 0, ProcessGroup(torch.device("cpu")))
    model = Model(job.config.model, data.vocabs)
    gradients, corpus = Gradients(model, data.vocabs, torch.float32), data.epoch(0)
    model.to("meta")  # shapes, no work
    rows = np.arange(sum(corpus.sizes))
    groups = group_by_length(corpus, rows, BatchSize(job.config.step.batch_size))
    groups = groups[:: max(1, len(groups) // 4)]
    operations = count_operations(lambda: [gradients.add(corpus, group) for group in groups])
    return operations / Counts.of(corpus, np.concatenate(groups)).target_tokens
