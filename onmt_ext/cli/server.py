"""Serve models over HTTP, with a page that shows their choices.

onmt_server -model runs/ja-zh-best/model_best.pt
onmt_server --model_config conf.json
"""

from typing import TYPE_CHECKING

from onmt_ext.cli import Arguments, command, importing
from onmt_ext.cli.parser import Parser
from onmt_ext.compat.options import TRANSLATE
from onmt_ext.compat.server_file import Entry, describe, read_server_file
from onmt_ext.config.logs import LogConfig
from onmt_ext.config.option import Options
from onmt_ext.config.server import DEFAULT_MODEL_CONFIG, ServerConfig
from onmt_ext.config.translation import ModelsConfig
from onmt_ext.errors import UsageError
from onmt_ext.inference.options import for_translator, translator_sections
from onmt_ext.log import logging_later_to
from onmt_ext.text.overwriting import require_safe_outputs

if TYPE_CHECKING:
    from onmt_ext.server.models import ServedModel


def parser() -> Parser:
    sections = (ModelsConfig, ServerConfig, LogConfig, *translator_sections())
    return Parser(__doc__, *sections, foreign=TRANSLATE)


@command
def main(arguments: Arguments = None) -> None:
    options = parser().parse(arguments)
    config, log = ServerConfig.from_options(options), LogConfig.from_options(options)
    paths = list(ModelsConfig.from_options(options).model)
    if paths and config.model_config:
        raise UsageError("give -model or --model_config, not both")
    require_safe_outputs([log.log_file], [config.model_config or DEFAULT_MODEL_CONFIG, *paths])
    with logging_later_to(log.log_file, log.log_file_level) as open_log:
        if paths:
            entries = {0: Entry(paths, {}, describe(paths, for_translator(options)))}
        else:
            entries = read_server_file(config.model_config or DEFAULT_MODEL_CONFIG)
        with importing():
            from onmt_ext.server.running import serve
        models = {model_id: _load(entry, options) for model_id, entry in entries.items()}
        open_log()
        serve(models, config)


def _load(entry: Entry, flags: Options) -> "ServedModel":
    """Flags overrule the file."""
    from onmt_ext.inference.translator import Translator
    from onmt_ext.server.models import ServedModel

    options = entry.options | for_translator(flags)
    forces_ref = ModelsConfig.value("tgt_file_prefix", {**options, **flags})
    options.pop("tgt_file_prefix", None)
    return ServedModel(Translator.load(entry.paths, **options), entry.description, forces_ref)
