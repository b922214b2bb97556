"""The options that a translator takes, in the API, on the command line and in the server's file."""

from typing import Any

from onmt_ext.compat.options import TRANSLATE
from onmt_ext.config.data import PreprocessingConfig
from onmt_ext.config.option import Config, Options, options_of
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.transforms.registry import all_transforms


def translator_sections() -> list[type[Config]]:
    """Left unset, the options of preprocessing are the checkpoint's."""
    return [TranslatorConfig, SearchConfig, PreprocessingConfig, *all_transforms().values()]


def accepted(options: Options) -> dict[str, Any]:
    """In our spelling. One that a translator does not take is an error."""
    return TRANSLATE.adopt(options, options_of(*translator_sections()))


def for_translator(options: Options) -> dict[str, Any]:
    """Of a command's options, those that its translator takes."""
    taken = options_of(*translator_sections())
    return {name: value for name, value in options.items() if name in taken}
