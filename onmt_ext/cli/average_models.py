"""Average the weights of checkpoints.

onmt_average_models -models a.pt b.pt -output mean.pt
"""

from pathlib import Path

from onmt_ext.checkpoint import Checkpoint, average
from onmt_ext.cli import Arguments, Parser, command
from onmt_ext.text.output import require_distinct, require_writable


@command
def main(arguments: Arguments = None) -> None:
    parser = Parser("average_models", __doc__)
    parser.add_argument("-models", "--models", "-m", nargs="+", required=True)
    parser.add_argument("-output", "--output", "-o", type=Path, required=True)
    parser.add_argument("-fp32", "--fp32", "-f", action="store_true", help="the mean always is")
    options = parser.parse_args(arguments)
    require_distinct(options.output, *options.models)
    require_writable(options.output)
    average(map(Checkpoint.load, options.models)).save(options.output)
