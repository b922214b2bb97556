"""Stock OpenNMT-py's parser, made strict: an option works or is refused, and is never ignored."""

import math
from argparse import SUPPRESS, Action, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Collection
from copy import copy
from functools import partial
from typing import Any, NoReturn, TextIO

import yaml
from configargparse import YAMLConfigFileParser
from onmt.utils.parse import ArgumentParser

from onmt_ext.cli import Arguments, add_printing, add_version
from onmt_ext.errors import UsageError, nearest, unsupported

# They tune machinery that we do not have: data workers, fp16's loss scaling, a choice of kernel.
NOTHING_TO_DO = frozenset(
    {
        *("num_workers", "num_threads", "prefetch_factor", "vocab_sample_queue_size"),
        *("bucket_size_init", "bucket_size_increment", "save_data"),
        *("apex_opt_level", "loss_scale", "self_attn_type"),
    }
)
HANDLED_BY_THE_PARSER = frozenset({"config", "save_config"})

# Older guides to OpenNMT-py still use these names.
_RENAMED = {
    "rnn_size": "hidden_size",
    "enc_rnn_size": "enc_hid_size",
    "dec_rnn_size": "dec_hid_size",
}


class _ConfigFile(YAMLConfigFileParser):
    def parse(self, stream: TextIO) -> dict[str, Any]:
        try:
            entries = yaml.safe_load(stream)
        except UnicodeDecodeError:
            raise UsageError(f"{stream.name}: not UTF-8 text; save it as UTF-8") from None
        except yaml.YAMLError as error:
            raise UsageError(f"bad YAML: {error}") from None
        if not isinstance(entries, dict):
            raise UsageError(f"{stream.name} is empty, or is not lines of key: value")
        if isinstance(entries.get("data"), dict):  # Python's repr of a path need not be YAML
            entries["data"] = yaml.safe_dump(
                entries["data"], default_flow_style=True, sort_keys=False, width=math.inf
            ).strip()
        return {
            str(key): value if isinstance(value, list) else str(value)
            for key, value in entries.items()
            if value is not None
        }


class StrictParser(ArgumentParser):
    """Adding an option again replaces stock's, which is how we change a default or a choice."""

    def __init__(
        self, name: str, description: str, supported: Collection[str], common: Collection[str]
    ) -> None:
        """`-h` shows our options and these common ones of stock's."""
        super().__init__(
            prog=f"onmt_{name}",
            description=description,
            conflict_handler="resolve",
            config_file_parser_class=_ConfigFile,
            config_file_open_func=partial(open, encoding="utf-8-sig"),
        )
        self.name = name
        self.supported = supported
        self.common = common
        self.ours = self.add_argument_group("onmt-ext")
        add_printing(self.ours, "help_all", super().format_help, "Show all of stock's flags too.")
        add_version(self.ours)
        # Stock's `type=bool` reads "False", which -save_config writes, as true.
        self.register("type", bool, lambda text: text.lower() != "false")

    def format_help(self) -> str:
        formatter = RawDescriptionHelpFormatter(self.prog)
        formatter.add_text(self.description)
        ours = self.ours._group_actions
        common = [action for action in self._actions if action.dest in self.common]
        sections = {
            "Options": ours,
            "Common options of OpenNMT-py": [a for a in common if a not in ours],
        }
        for title, actions in sections.items():
            formatter.start_section(title)
            formatter.add_arguments(map(_in_brief, actions))
            formatter.end_section()
        return formatter.format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def convert_item_to_command_line_arg(self, action: Action | None, key: str, value: Any) -> Any:
        if action is None:  # or argparse would take a misspelt key for an abbreviation
            self._unknown(key)
        return super().convert_item_to_command_line_arg(action, key, value)

    def parse(self, arguments: Arguments) -> Namespace:
        try:
            options, unknown = self.parse_known_args(arguments)
        except ArgumentTypeError as error:  # from a flag that stock itself has retired
            raise UsageError(str(error)) from None
        if unknown:
            self._unknown(unknown[0].lstrip("-").partition("=")[0])
        accepted = {*self.supported, *NOTHING_TO_DO, *HANDLED_BY_THE_PARSER}
        for name, value in vars(options).items():
            if name not in accepted and not self.is_default(name, value):
                self.refuse(name)
        return options

    def is_default(self, name: str, value: object) -> bool:
        # argparse passes a default that is a string through the option's type.
        default = self.get_default(name)
        return value == default or str(value) == default

    def refuse(self, what: str) -> NoReturn:
        raise unsupported(what, self.name)

    def _unknown(self, name: str) -> NoReturn:
        known = _RENAMED.get(name) or nearest(name, self.supported)
        raise UsageError(f"unknown option {name}; the nearest is {known}")


def _in_brief(action: Action) -> Action:
    """With one spelling of its flag, and its default."""
    brief = copy(action)
    brief.option_strings = [f"-{action.option_strings[0].lstrip('-')}"]
    if action.default and SUPPRESS not in (action.default, action.help):
        values = action.default if isinstance(action.default, list) else [action.default]
        brief.help = f"{action.help} (default: {' '.join(map(str, values))})"
    return brief
