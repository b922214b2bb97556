"""Building a vocabulary, in pairs a second: ours from raw text, and OpenNMT-py's from annotated."""

import os
from functools import partial
from pathlib import Path

from benchmarks.harness import PEER, Bench, Contenders, Measure, fastest, report, run, take_turns
from benchmarks.setups import RADICAL, vocabulary_files

_ENOUGH_PAIRS = 300_000  # to outlast the noise in start-up; a smaller corpus is repeated


def compare_vocabulary(bench: Bench, work: str) -> None:
    folder, pairs = bench.folder / "vocabulary", RADICAL.pairs(bench.training_data)
    setup, pipeline = RADICAL.but(**vocabulary_files(folder / "out")), RADICAL.pipeline()
    pairs = [pair for pair in pairs if all(map(str.strip, pair))]
    examples, times = [pipeline(*pair) for pair in pairs], max(1, _ENOUGH_PAIRS // len(pairs))

    def speed(module: str, flags: list[object], large: Path, small: Path) -> Measure:
        """Start-up is the time that ten pairs take."""
        arguments = (*flags, "-n_sample", -1, "-overwrite", "-config")
        idle, busy = (run(module, *arguments, config) for config in (small, large))
        return Measure(times * len(pairs) / (busy.seconds - idle.seconds), busy.peak_gb)

    peer = (
        setup.peer_config(folder / "peer", examples * times),
        setup.peer_config(folder / "peer-idle", examples[:10]),
    )
    ours = (
        setup.our_config(folder / "ours", pairs * times),
        setup.our_config(folder / "ours-idle", pairs[:10]),
    )
    measure, counts = partial(speed, "onmt.bin.build_vocab"), (1, min(os.cpu_count() or 1, 8))
    setting, best = fastest(
        {f"num_threads {n}": partial(measure, ["-num_threads", n], *peer) for n in counts}
    )
    contenders: Contenders = {
        PEER: best,
        "ours": partial(speed, "onmt_ext", ["build_vocab"], *ours),
    }
    report(work, "pairs/s", take_turns(contenders, bench.rounds), {}, {PEER: setting})
