"""Drop what only training needs.

onmt_release_model -model model_best.pt -output small.pt
"""

from pathlib import Path

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import Arguments, Parser, command
from onmt_ext.config import add_option
from onmt_ext.errors import unsupported
from onmt_ext.text.output import require_distinct, require_writable


@command
def main(arguments: Arguments = None) -> None:
    parser = Parser("release_model", __doc__)
    parser.add_argument("-model", "--model", "-m", required=True)
    parser.add_argument("-output", "--output", "-o", type=Path, required=True)
    add_option(parser, "format", default="pytorch", help="only pytorch")
    parser.add_argument("-quantization", "--quantization", "-q", help="not supported")
    options = parser.parse_args(arguments)
    if options.format != "pytorch":
        raise unsupported(f"format {options.format}", "release_model")
    if options.quantization:
        raise unsupported("quantization", "release_model")
    require_distinct(options.output, options.model)
    require_writable(options.output)
    Checkpoint.load(options.model).for_release().save(options.output)
