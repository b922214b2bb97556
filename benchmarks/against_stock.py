"""Time the radical model here and in stock OpenNMT-py, through their commands, turn by turn.

Both get the same model, text, batch size and threads. Stock gets its text already annotated, and
translates at whichever batch size suits it best. Start-up is excluded.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import yaml

from onmt_ext.text.lines import read_lines
from onmt_ext.text.radicals import token_radical
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import join_features

RECIPE = Path(__file__).parent.parent / "recipes/ja-zh-radical.yaml"
OURS_ONLY = ("src_segmenter", "tgt_segmenter", "decay_method", "valid_epochs", "model_dtype")
STOCK_BATCH_SIZES = (64, 128, 256)
WARM_UP_STEPS, TIMED_STEPS = 10, 50
CHARACTERS = SEGMENTERS["char"]


def run(module: str, *arguments: object) -> str:
    """Run a command, and return its log."""
    # Stock's bare torch.load needs this on current torch.
    environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stderr


def write(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def annotated(line: str) -> str:
    tokens = CHARACTERS.split(unicodedata.normalize("NFKC", line).strip())
    return join_features(tokens, list(map(token_radical, tokens)))


def training_speed(module: str, *arguments: object) -> float:
    """Target tokens a second, from the reports that follow the warm-up."""
    reports = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", run(module, *arguments))[1:]
    return sum(int(n) for n, _ in reports) / sum(int(n) / int(speed) for n, speed in reports)


def translation_speed(module: str, *arguments: object) -> float:
    """Lines a second."""
    log = run(module, *arguments, "-report_time")
    return 1000 / float(re.findall(r"Average translation time \(ms\): ([\d.]+)", log)[0])


def take_turns(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    speeds = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: median(speed[name] for speed in speeds) for name in contenders}


def report(work: str, unit: str, speeds: dict[str, float]) -> None:
    stock = max(speed for name, speed in speeds.items() if name.startswith("stock"))
    for name, speed in speeds.items():
        print(f"{work:<10} {name:<18} {speed:7,.0f} {unit}  {speed / stock:.1f}x", flush=True)


def compare_training(corpus: Path, folder: Path, rounds: int) -> None:
    sources, targets = (list(read_lines(next(corpus.glob(f"train.{s}*")))) for s in ("ja", "zh"))

    def config(name: str, sources: list[str], targets: list[str], options: dict) -> Path:
        source, target = (
            write(folder / f"{name}.ja", sources),
            write(folder / f"{name}.zh", targets),
        )
        data = {"train": {"path_src": str(source), "path_tgt": str(target)}}
        return write(folder / f"{name}.yaml", [yaml.safe_dump(options | {"data": data})])

    options = yaml.safe_load(RECIPE.read_bytes()) | {
        "optim": "adam",
        "learning_rate": 0.001,
        "decay_method": "none",
        "batch_size": 64,
        "train_steps": WARM_UP_STEPS + TIMED_STEPS,
        "report_every": WARM_UP_STEPS,
        "early_stopping": 0,
        "keep_checkpoint": 0,
        "save_model": str(folder / "model"),
    }
    ours = config("ours", sources, targets, options)
    stock_options = {key: value for key, value in options.items() if key not in OURS_ONLY} | {
        "transforms": ["inferfeats", "filtertoolong"],
        "n_src_feats": 1,
        "num_workers": 0,
        "bucket_size": len(sources),
        **{key: str(folder / key) for key in ("src_vocab", "tgt_vocab", "save_data")},
    }
    segmented = [" ".join(CHARACTERS.split(line)) for line in targets]
    stock = config("stock", list(map(annotated, sources)), segmented, stock_options)
    run("onmt.bin.build_vocab", "-config", stock, "-n_sample", -1)

    contenders = {"stock fp32": partial(training_speed, "onmt.bin.train", "-config", stock)}
    for dtype in ("fp32", "bf16"):
        command = ("onmt_ext", "train", "-config", ours, "-model_dtype", dtype)
        contenders[f"ours {dtype}"] = partial(training_speed, *command)
    report("train", "tokens/s", take_turns(contenders, rounds))


def compare_translation(corpus: Path, model: Path, folder: Path, rounds: int) -> None:
    # Without repeats, which stock would drop.
    lines = [line for name in ("dev", "test") for line in read_lines(corpus / f"{name}.ja")]
    unique = {annotated(line): line for line in lines if line.strip()}
    common = ("-model", model, "-beam_size", 5, "-max_length", 100, "-max_length_ratio", 0)
    stock_files = (
        "-src",
        write(folder / "stock.in", list(unique)),
        "-output",
        folder / "stock.out",
    )
    stock = ("onmt.bin.translate", *common, *stock_files, "-n_src_feats", 1)
    ours = ("onmt_ext", "translate", *common, "-src", write(folder / "in", list(unique.values())))

    contenders = {
        f"stock, batch {size}": partial(translation_speed, *stock, "-batch_size", size)
        for size in STOCK_BATCH_SIZES
    }
    for dtype in ("fp32", "bf16"):
        flags = ("-precision", dtype, "-output", folder / f"{dtype}.out")
        contenders[f"ours {dtype}"] = partial(translation_speed, *ours, *flags)
    report("translate", "lines/s", take_turns(contenders, rounds))

    expected = [CHARACTERS.join(line.split()) for line in read_lines(folder / "stock.out")]
    for dtype in ("fp32", "bf16"):
        same = sum(
            a == b for a, b in zip(read_lines(folder / f"{dtype}.out"), expected, strict=True)
        )
        print(f"ours {dtype} equals stock on {same} of {len(expected)} lines")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with {train,dev,test}.{ja,zh}")
    parser.add_argument("model", type=Path, help="a radical model trained on it")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_training(arguments.corpus, Path(scratch), arguments.rounds)
        compare_translation(arguments.corpus, arguments.model, Path(scratch), arguments.rounds)
