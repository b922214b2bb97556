"""Train and compare the systems of an experiment, from a corpus to a table.

onmt_experiment -config recipes/experiments/radicals.yaml data/ja-zh -size small
"""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from onmt_ext.cli import Arguments, command, importing
from onmt_ext.cli.parser import Parser
from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.errors import UsageError
from onmt_ext.experiments.corpus import choose_languages, find_corpus
from onmt_ext.experiments.plan import Plan
from onmt_ext.experiments.reduction import Reduction
from onmt_ext.log import logger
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
    tgt_lang: str | None = option(
        None, "The target language: by default Chinese, or else the folder's other language."
    )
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
    reduction = plan.small if options.size == "small" else Reduction()
    with TemporaryDirectory() as temporary:
        if (options.corpus / TRAIN / "train.txt").exists():
            corpus = _prepare_aspec(options, sources, Path(temporary, "corpus"))
        else:
            corpus = find_corpus(options.corpus, sources, options.tgt_lang)
        plan = plan.resolved(options.config.parent, corpus.languages, not options.no_controls)
        with importing():
            from onmt_ext.experiments.experiment import run_experiment
            from onmt_ext.experiments.scratch import Scratch
            from onmt_ext.experiments.setting import Setting
        scratch = Scratch(Path(temporary), output / "text")
        setting = Setting(corpus, output, scratch, reduction, options.set, options.gpu)
        table = run_experiment(options.config, plan, setting, options.seeds)
    with open_output(STANDARD_STREAM) as terminal:
        print(*read_lines(table), sep="\n", file=terminal)
    print(f"\nThis is {table}. The JSON and plots are beside it.", file=sys.stderr)


def _prepare_aspec(options: Experiment, sources: Sequence[str], folder: Path) -> CorpusFolder:
    """Whole, as the papers use it."""
    from data_prep import cli as prepare

    source, target = choose_languages(options.corpus, {"ja", "zh"}, sources, options.tgt_lang)
    flags = ["-format", "aspec", "-src_lang", source, "-tgt_lang", target, "-keep_all"]
    with redirect_stdout(StringIO()) as report:  # standard output is for the table
        prepare.main([*flags, f"-input={options.corpus}", f"-output={folder}"])
    logger.info(report.getvalue().strip().replace(str(folder), str(options.corpus)))
    return CorpusFolder(folder, (source, target))
