"""Drop from a checkpoint what only training needs.

onmt_release_model -model model_best.pt -output small.pt
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.compat.options import RELEASE_MODEL
from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.text.overwriting import require_safe_outputs


@dataclass(frozen=True, kw_only=True)
class Release(Config):
    """Options"""

    model: str = option(REQUIRED, "A checkpoint.", flags=("-m",))
    output: Path = option(REQUIRED, "The smaller file, which cannot resume.", flags=("-o",))
    format: Literal["pytorch"] = option("pytorch", "The format of that file.")


def parser() -> Parser:
    return Parser(__doc__, Release, foreign=RELEASE_MODEL)


@command
def main(arguments: Arguments = None) -> None:
    config = Release.from_options(parser().parse(arguments))
    checkpoint = Checkpoint.load(config.model)
    corpora = checkpoint.corpus_files(Path(config.model).parent)
    require_safe_outputs([config.output], [config.model, *corpora])
    checkpoint.for_release().save(config.output)
