"""Time our commands against OpenNMT-py's, turn by turn, and print a Markdown table."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks.harness import HAS_PEER, HEADER, PEER, Bench
from benchmarks.peak import peak_throughput
from benchmarks.serving import compare_serving
from benchmarks.setups import GRU, PA_NMT, RADICAL, RNNSEARCH, TRANSFORMER
from benchmarks.training import compare_training
from benchmarks.translation import Decoding, compare_translation
from benchmarks.vocabulary import compare_vocabulary

_PAPERS_RADICAL = RADICAL.but(optim="sgd", learning_rate=1.0, batch_size=10)
_RADICAL_LINES = Decoding(RADICAL, RADICAL, training_steps=2020, lines=1000, beam_size=5)

WORKS: dict[str, Callable[[Bench, str], None]] = {
    "train-radical": partial(compare_training, peer=RADICAL, ours=[RADICAL], batches=12, passes=2),
    "train-radical-10": partial(
        compare_training, peer=_PAPERS_RADICAL, ours=[_PAPERS_RADICAL], batches=40, passes=2
    ),
    "train-pa-nmt": partial(compare_training, peer=GRU, ours=[RNNSEARCH, PA_NMT], batches=4),
    "train-transformer": partial(compare_training, peer=TRANSFORMER, ours=[TRANSFORMER], batches=6),
    "translate-radical": partial(compare_translation, job=_RADICAL_LINES),
    "translate-radical-1": partial(
        compare_translation, job=_RADICAL_LINES._replace(lines=200, one_at_a_time=True)
    ),
    "translate-pa-nmt": partial(compare_translation, job=Decoding(GRU, PA_NMT, 800, 300, 8)),
    "translate-transformer": partial(
        compare_translation, job=Decoding(TRANSFORMER, TRANSFORMER, 300, 300, 5)
    ),
    "serve": partial(compare_serving, job=_RADICAL_LINES._replace(lines=500)),
    "vocabulary": compare_vocabulary,
}
_GPU_WORKS = ["train-radical", "train-pa-nmt", "translate-radical"]


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    corpus = "a folder with ja-zh/ and en-zh/, each with train, dev and test files"
    parser.add_argument("--training-data", type=Path, default="data", help=corpus)
    parser.add_argument("--translation-data", type=Path, default="data", help="likewise")
    parser.add_argument("--folder", type=Path, default="runs/bench", help="it keeps trained models")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--only", nargs="+", choices=WORKS)
    options = vars(parser.parse_args())
    works = options.pop("only") or (_GPU_WORKS if options["gpu"] else WORKS)
    if not HAS_PEER:
        print(f"{PEER} is absent, so only our training and translation are timed.", file=sys.stderr)
        works = [work for work in works if work.startswith(("train", "translate"))]
    bench = Bench(**options)

    precisions = bench.precisions(training=False)
    place = torch.cuda.get_device_name() if bench.gpu else f"{torch.get_num_threads()} threads"
    limits = ", ".join(f"{p} {peak_throughput(p, bench.gpu) / 1e9:,.0f}" for p in precisions)
    print(f"torch {torch.__version__}, {place}. Peak throughput in GFLOP/s: {limits}.\n\n{HEADER}")
    for work in works:
        WORKS[work](bench, work)


if __name__ == "__main__":
    main()
