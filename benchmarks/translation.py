"""Translation speed, in lines a second, with trained models."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import HAS_PEER, PEER, Bench, Measure, fastest, report, run, take_turns
from benchmarks.peak import count_operations, peak_throughput
from benchmarks.setups import ADAM, Setup, annotated
from onmt_ext import Translator
from onmt_ext.evaluation.metrics import evaluate
from onmt_ext.log import silence
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines

_PEER_BATCH_SIZES = (32, 64, 128, 256)


class Decoding(NamedTuple):
    peer: Setup
    ours: Setup
    training_steps: int
    lines: int
    beam_size: int
    one_at_a_time: bool = False

    def held_out(self, bench: Bench) -> tuple[list[str], list[str]]:
        """Sources, and their references."""
        splits = (self.ours.pairs(bench.translation_data, split) for split in ("test", "dev"))
        pairs = [pair for split in splits for pair in split][: self.lines]
        return [source for source, _ in pairs], [reference for _, reference in pairs]


def compare_translation(bench: Bench, work: str, job: Decoding) -> None:
    folder, pipeline = bench.folder / "translation", job.ours.pipeline()
    sources, references = job.held_out(bench)
    write_lines(folder / "raw", sources)
    write_lines(folder / "annotated", [annotated(pipeline(source)) for source in sources])
    # The same rules of search for both: OpenNMT-py's cap on length depends on the batch.
    rules: dict[str, Any] = {"beam_size": job.beam_size, "max_length": 100, "max_length_ratio": 0}
    rules |= {"gpu": 0 if bench.gpu else -1} | ({"batch_size": 1} if job.one_at_a_time else {})
    common = ["-report_time", *(part for k, v in rules.items() for part in (f"-{k}", v))]

    contenders, notes = {}, {}
    if HAS_PEER:
        peer = ["-model", trained(bench, job.peer, job.training_steps), *common]
        peer += ["-src", folder / "annotated", "-n_src_feats", pipeline.config.feature_count]
        sizes = [1] if job.one_at_a_time else _PEER_BATCH_SIZES[2 * bench.gpu :]
        measure = partial(_speed, folder / PEER, "onmt.bin.translate", *peer, "-batch_size")
        notes[PEER], contenders[PEER] = fastest({f"batch {n}": partial(measure, n) for n in sizes})
    model = trained(bench, job.ours, job.training_steps)
    ours = ["-model", model, "-src", folder / "raw", "-split_length", 0, *common]
    precisions = bench.precisions(training=False)
    contenders |= {
        name: partial(_speed, folder / name, "onmt_ext", "translate", *ours, "-precision", name)
        for name in precisions
    }
    results = take_turns(contenders, bench.rounds)

    outputs = {name: list(read_lines(folder / name)) for name in contenders}
    if HAS_PEER:
        outputs[PEER] = [pipeline.detokenise(line.split(" ")) for line in outputs[PEER]]
    for name, lines in outputs.items():
        bleu = evaluate(lines, [references], ["zh_bleu"])["zh_bleu"].score
        first = notes.get(name, f"{len(lines)} lines")
        if HAS_PEER and name != PEER and job.peer == job.ours:
            same = sum(a == b for a, b in zip(lines, outputs[PEER], strict=True))
            first = f"{same} of {len(lines)} as OpenNMT-py"
        notes[name] = f"{first}; BLEU {bleu:.1f}; {sum(map(len, lines)) / len(lines):.1f} long"
    translator = Translator.load(model, split_length=0, **rules)
    silence()
    operations = count_operations(lambda: list(translator.stream(sources))) / len(sources)
    limits = {name: peak_throughput(name, bench.gpu) / operations for name in precisions}
    report(work, "lines/s", results, limits, notes)


def trained(bench: Bench, setup: Setup, steps: int) -> Path:
    """A model of the translation data, which is kept for the next time."""
    stem = bench.folder / "models" / setup.name
    if not (model := Path(f"{stem}_step_{steps}.pt")).exists():
        print(f"Training {model}", file=sys.stderr)
        options = ADAM | {"learning_rate": min(0.001, setup.options["learning_rate"])}
        options |= {"train_steps": steps, "keep_checkpoint": 1, "gpu_ranks": [0] * bench.gpu}
        config = setup.but(**options).our_config(stem, setup.pairs(bench.translation_data))
        run("onmt_ext", "train", "-config", config)
    return model


def _speed(output: Path, module: str, *arguments: object) -> Measure:
    finished = run(module, *arguments, "-output", output)
    lines = list(read_lines(output))
    if module == "onmt_ext":
        seconds = float(re.findall(r"Total translation time \(s\): ([\d.]+)", finished.log)[0])
    else:  # OpenNMT-py rounds its time too much for a GPU, but not its rate
        tokens_a_second = float(re.findall(r"Tokens per second: ([\d.]+)", finished.log)[0])
        seconds = sum(len(line.split()) for line in lines) / tokens_a_second
    return Measure(len(lines) / seconds, finished.peak_gb)
