"""Serve models over HTTP, with a page that shows their choices.

onmt_server -model runs/ja-zh-best/model_best.pt
onmt_server --model_config conf.json
"""

import sys
from argparse import SUPPRESS, Namespace
from functools import partial

from onmt_ext.api import Translator
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.stock import StrictParser
from onmt_ext.cli.translation_options import build_translator, translation_parser
from onmt_ext.config import add_option, require_at_least
from onmt_ext.errors import UsageError
from onmt_ext.log import logger, start_logging
from onmt_ext.search.loading import TRANSLATION_OPTIONS
from onmt_ext.server.app import ServerConfig, serve
from onmt_ext.server.models import ServedModel
from onmt_ext.server.stock_config import Options, describe, read_stock_config
from onmt_ext.text.output import require_distinct

_STOCK_CONFIG = "available_models/conf.json"
_LOGGING = ("verbose", "report_time", "log_file", "log_file_level")
_COMMON = ("models", "beam_size", "n_best", "gpu")


@command
def main(arguments: Arguments = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = _parser()
    options = parser.parse(arguments)
    if options.models and options.model_config:
        raise UsageError("give -model or --model_config, not both")
    require_at_least(options, 1, "max_body", "max_text", "max_queue")
    if not 0 <= options.port < 1 << 16:
        raise UsageError(f"port must be from 0 to 65535, not {options.port}")
    if options.log_file:
        require_distinct(options.log_file, options.model_config, *options.models or ())
    start_logging(options.log_file, options.log_file_level)

    if options.models:
        given = {name: getattr(options, name) for name in sorted(TRANSLATION_OPTIONS)}
        changed = {name: v for name, v in given.items() if not parser.is_default(name, v)}
        models = {0: _load(parser, options, describe(options.models, changed))}
    else:
        models = {}
        for model_id, entry in read_stock_config(options.model_config or _STOCK_CONFIG).items():
            own = parser.parse([*_flags(entry.options), "-model", *entry.paths, *arguments])
            models[model_id] = _load(parser, own, entry.description)
    serve(models, ServerConfig.from_options(options))


def _load(parser: StrictParser, options: Namespace, description: Options) -> ServedModel:
    translator = Translator(build_translator(parser, options))
    return ServedModel(translator, description, options.tgt_file_prefix)


def _flags(options: Options) -> list[str]:
    flags = []
    for name, value in options.items():
        if name in _LOGGING:
            logger.warning(f"{name} does nothing in a model's opt; see -log_file and --debug")
        elif isinstance(value, list):
            flags += [f"--{name}", *map(str, value)]
        elif value is not None and value is not False:
            flags.append(f"--{name}" if value is True else f"--{name}={value}")
    return flags


def _parser() -> StrictParser:
    own = {*ServerConfig.option_names(), "model_config"}
    parser = translation_parser("server", __doc__, own, _COMMON)
    option = partial(add_option, parser.ours)
    option("src", help=SUPPRESS)  # stock's translator requires these two
    option("model", dest="models", nargs="+", help="A checkpoint, or several for an ensemble.")
    parser.ours.add_argument(
        *("--model_config", "-model_config", "-m", "--config", "-config"),
        help=f"Stock's file of models. Without -model it is {_STOCK_CONFIG}.",
    )
    option("ip", help="The address to listen on. 0.0.0.0 lets in anyone who can reach it.")
    option("port", type=int, help="0 takes a free one.")
    option("url_root", help="What the routes begin with.")
    option("max_body", type=int, help="Bytes in a request.")
    option("max_text", type=int, help="Characters in one text.")
    option("max_queue", type=int, help="Lines that can wait.")
    option("allowed_hosts", nargs="+", help="Names by which a proxy may address the server.")
    parser.ours.add_argument("--debug", "-debug", "-d", action="store_true", help="Log requests.")
    parser.set_defaults(**vars(ServerConfig()))
    return parser
