"""Average the weights of checkpoints.

onmt_average_models -models a.pt b.pt -output mean.pt
"""

from dataclasses import dataclass
from pathlib import Path

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.checkpoint.average import average
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.compat.options import AVERAGE_MODELS
from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.text.overwriting import require_safe_outputs


@dataclass(frozen=True, kw_only=True)
class Averaging(Config):
    """Options"""

    models: tuple[str, ...] = option(REQUIRED, "Checkpoints of one model.", flags=("-m",))
    output: Path = option(REQUIRED, "The mean, which has no optimiser.", flags=("-o",))


def parser() -> Parser:
    return Parser(__doc__, Averaging, foreign=AVERAGE_MODELS)


@command
def main(arguments: Arguments = None) -> None:
    config = Averaging.from_options(parser().parse(arguments))
    checkpoints = list(map(Checkpoint.load, config.models))
    corpora = checkpoints[0].corpus_files(Path(config.models[0]).parent)
    require_safe_outputs([config.output], [*config.models, *corpora])
    average(checkpoints).save(config.output)
