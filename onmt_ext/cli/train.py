"""Train a model from parallel text.

onmt_train -config recipes/ja-zh-radical.yaml
"""

from onmt_ext.cli import Arguments, command, importing
from onmt_ext.cli.parser import Parser
from onmt_ext.compat.options import TRAIN
from onmt_ext.config.commands import ConfigFile
from onmt_ext.training.job import Job, training_sections


def parser() -> Parser:
    return Parser(__doc__, ConfigFile, *training_sections(), foreign=TRAIN)


@command
def main(arguments: Arguments = None) -> None:
    flags = parser()
    job = Job.of(flags.parse(arguments), flags.files)
    with importing():
        from onmt_ext.training.api import train_as_command
    train_as_command(job)
