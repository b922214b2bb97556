"""Train and compare the systems of an experiment, from a corpus to a table.

onmt_experiment -config recipes/experiments/radicals.yaml data/ja-zh -size small
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from onmt_ext.cli import Arguments, command, importing
from onmt_ext.cli.parser import Parser
from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.errors import UsageError
from onmt_ext.experiments.plan import Plan, Reduction
from onmt_ext.text.corpus_folder import TRAIN, CorpusFolder
from onmt_ext.text.lines import STANDARD_STREAM, read_lines
from onmt_ext.text.output import open_output


@dataclass(frozen=True, kw_only=True)
class Experiment(Config):
    """Options"""

    corpus: Path = option(REQUIRED, "A folder of train, dev and test files, or ASPEC-JC.")
    config: Path = option(REQUIRED, "The experiment's file.")
    size: Literal["full", "small"] = option(
        "full", "The size of the models; small suits two cores."
    )
    seeds: tuple[int, ...] = option((1, 2, 3), "Each system is trained once with each.")
    output: Path | None = option(None, "The folder of the runs: by default runs/CORPUS-SIZE.")
    src_lang: str | None = option(None, "The source language, if the folder has several.")
    gpu: int = option(-1, "The index of a GPU; -1 is the CPU.")
    no_controls: bool = option(False, "Leave out the controls.")
    set: Mapping[str, Any] = option({}, "Options of onmt_train for every system, as key=value.")

    def check(self) -> None:
        if len({*self.seeds}) < len(self.seeds) or min(self.seeds, default=0) < 1:
            raise UsageError("-seeds must differ, and be 1 or more")


def parser() -> Parser:
    return Parser(__doc__, Experiment, positional="corpus")


@command
def main(arguments: Arguments = None) -> None:
    options = Experiment.from_options(parser().parse(arguments))
    plan = Plan.load(options.config)
    output = options.output or Path("runs", f"{options.corpus.resolve().name}-{options.size}")
    sources = [options.src_lang] if options.src_lang else plan.sources
    corpus = _find_corpus(options.corpus, sources, output)
    plan = plan.resolved(options.config.parent, corpus.languages[0], not options.no_controls)
    reduction = plan.small if options.size == "small" else Reduction()
    with importing():
        from onmt_ext.experiments.experiment import run_experiment
        from onmt_ext.experiments.runs import Setting
    setting = Setting(corpus, output, reduction, options.set, options.gpu)
    table = run_experiment(options.config.stem, plan, setting, options.seeds)
    with open_output(STANDARD_STREAM) as terminal:
        print(*read_lines(table), sep="\n", file=terminal)
    print(f"\nThis is {table}. The JSON and plots are beside it.", file=sys.stderr)


def _find_corpus(path: Path, sources: Sequence[str], output: Path) -> CorpusFolder:
    if (path / TRAIN / "train.txt").exists():  # ASPEC-JC, which the papers use whole
        from data_prep import cli as prepare

        corpus = CorpusFolder(output / "corpus", ("ja", "zh"))
        if TRAIN not in corpus.splits():
            flags = ["-format", "aspec", "-src_lang", "ja", "-keep_all"]
            prepare.main([*flags, "-input", str(path), "-output", str(corpus.path)])
        return corpus
    folders = [CorpusFolder(path, (source, "zh")) for source in sources]
    found = [folder for folder in folders if TRAIN in folder.splits()]
    if not found:
        names = " or ".join(f"{TRAIN}.{source}" for source in sources)
        raise UsageError(f"{path} has no {names}; onmt_prepare makes a corpus folder")
    if len(found) > 1:
        raise UsageError(f"{path} has several source languages; choose with -src_lang")
    return found[0]
