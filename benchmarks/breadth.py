"""Wall time and peak memory of each command, start-up included, from one line to 100,000."""

import re
from argparse import ArgumentParser
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import run
from benchmarks.setups import RADICAL, Setup
from onmt_ext.text.lines import read_lines


def commands(model: Path, pairs: list[tuple[str, str]], folder: Path) -> dict[str, list[object]]:
    characters = RADICAL.our_config(folder / "text", pairs)
    words = Setup("words", "ja-zh-phonetic").our_config(folder / "text-words", pairs)
    best = Setup("best", "ja-zh-best").our_config(folder / "text-best", pairs)
    source, target, output = folder / "text.src", folder / "text.tgt", ["-output", folder / "out"]
    translate = ["translate", "-model", model, "-src", source, *output, "-precision", "int8"]
    prepare = ["prepare", "-format", "lines", "-src_lang", "ja", "-split", "train"]
    ours: dict[str, list[object]] = {
        "`onmt_annotate --radicals`": ["annotate", "--radicals", "-src", source, *output],
        "`onmt_annotate --pinyin`": ["annotate", "--pinyin", "-src", target, *output],
        "`onmt_evaluate`": ["evaluate", "-hyp", source, "-ref", target],
        "`onmt_prepare`": [*prepare, "-input", source, target, "-output", folder / "corpus"],
        "`onmt_build_vocab`, radicals": ["build_vocab", "-config", characters, "-overwrite"],
        "`onmt_build_vocab`, words and pinyin": ["build_vocab", "-config", words, "-overwrite"],
        "`onmt_train`, one step, radicals": ["train", "-config", characters, "-train_steps", 1],
        "`onmt_train`, one step, best": ["train", "-config", best, "-train_steps", 1],
        "`onmt_translate`": translate,
        "`onmt_translate -report`": [*translate, "-report", folder / "report"],
    }
    api: list[object] = ["benchmarks.api", model, source]
    return {name: ["onmt_ext", *flags] for name, flags in ours.items()} | {"`Translator`": api}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("model", type=Path, help="from Japanese; it runs in int8")
    parser.add_argument("source", help="Japanese text, which is repeated to each size")
    parser.add_argument("target", help="its Chinese")
    parser.add_argument("--only", default="", help="a pattern for the rows to run")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 1000, 100_000])
    options = parser.parse_args()
    pairs = list(zip(read_lines(options.source), read_lines(options.target), strict=True))
    rows: dict[str, list[str]] = {}
    for size in options.sizes:
        with TemporaryDirectory() as folder:
            # Numbered, so that no cache meets a line twice.
            text = [(f"{n} {a}", f"{n} {b}") for n, (a, b) in enumerate(islice(cycle(pairs), size))]
            for name, (module, *flags) in commands(options.model, text, Path(folder)).items():
                if re.search(options.only, name):
                    _, seconds, peak = run(str(module), *flags)
                    rows.setdefault(name, []).append(f"{seconds:.1f} s, {peak:.2f} GB")
    print("| Lines |", *(f"{size:,} |" for size in options.sizes))
    print("|---|" + "--:|" * len(options.sizes))
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
