"""Train and compare the systems of an experiment, from a corpus to a table. It resumes.

onmt_experiment -config recipes/experiments/radicals.yaml data/ja-zh -size small
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from onmt_ext.cli import Arguments, Parser, command, train
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.experiments.experiment import run_experiment
from onmt_ext.experiments.plan import Plan, Reduction
from onmt_ext.experiments.runs import Setting
from onmt_ext.log import start_logging
from onmt_ext.text.corpus_folder import TRAIN, CorpusFolder
from onmt_ext.text.lines import STANDARD_STREAM, read_lines
from onmt_ext.text.output import open_output


@command
def main(arguments: Arguments = None) -> None:
    options = _parser().parse_args(arguments)
    if len(set(options.seeds)) < len(options.seeds) or min(options.seeds) < 1:
        raise UsageError("-seeds must differ, and be 1 or more")
    plan = Plan.load(options.config)
    output = options.output or Path("runs", f"{options.corpus.resolve().name}-{options.size}")
    sources = [options.src_lang] if options.src_lang else plan.sources
    corpus = _find_corpus(options.corpus, sources, output)
    plan = plan.resolved(options.config.parent, corpus.languages[0], not options.no_controls)
    reduction = plan.small if options.size == "small" else Reduction()
    setting = Setting(corpus, output, reduction, dict(options.set), options.gpu)

    table = run_experiment(options.config.stem, plan, setting, options.seeds, _train)
    with open_output(STANDARD_STREAM) as terminal:
        print(*read_lines(table), sep="\n", file=terminal)
    print(f"\nThis is {table}. The JSON and plots are beside it.", file=sys.stderr)


def _parser() -> ArgumentParser:
    parser = Parser("experiment", __doc__)
    parser.add_argument("corpus", type=Path, help="a folder of train, dev and test, or ASPEC-JC")
    option = partial(add_option, parser)
    option("config", required=True, type=Path, help="the experiment's file")
    option("size", choices=["full", "small"], default="full", help="small suits two cores")
    option("seeds", type=int, nargs="+", default=[1, 2, 3], help="default: 1 2 3")
    option("output", type=Path, help="default: runs/<corpus>-<size>")
    option("src_lang", help="default: the folder's")
    option("gpu", type=int, default=-1, help="the index of a GPU to use")
    option("no_controls", action="store_true", help="leave out the controls")
    option("set", type=_setting, nargs="+", default=[], help="options of onmt_train, as key=value")
    return parser


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    try:
        if equals:
            return key, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise UsageError(f"-set takes key=value, such as batch_size=64, and not {text}")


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


def _train(arguments: Sequence[str]) -> None:
    train.main(arguments)
    start_logging()  # no longer to that run's file
