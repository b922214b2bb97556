"""A command's flags, which derive from its typed options."""

import re
import sys
from argparse import SUPPRESS
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import configargparse

from onmt_ext.cli import Arguments
from onmt_ext.cli.help import help_text, versions
from onmt_ext.compat.options import OTHER_FLAGS, Foreign, unknown_option
from onmt_ext.config.option import Config, Options, options_of
from onmt_ext.errors import UsageError


class _Flags(configargparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


class Parser:
    """`description` is a command's docstring: a line, then examples."""

    def __init__(
        self,
        description: str,
        *sections: type[Config],
        foreign: Foreign = Foreign(),
        positional: str | None = None,
    ) -> None:
        """`positional` is the option that takes no flag."""
        self.description, self.sections = description, sections
        self.foreign, self.positional = foreign, positional
        self.options = options_of(*sections)
        self.files: list[Path] = []  # those that `parse` read options from

    def parse(self, arguments: Arguments) -> dict[str, Any]:
        """The options that were given, in their types. An embedded file is still its path."""
        arguments = list(sys.argv[1:] if arguments is None else arguments)
        self._answer_questions(arguments)
        given = self._from_flags(arguments)
        if "save_config" in self.options and (path := given.pop("config", None)):
            given = self._over_file(path, given)
        options = {
            name: value if (option := self.options[name]).type is bytes else option.checked(value)
            for name, value in self.foreign.adopt(given, self.options).items()
        }
        if path := options.pop("save_config", None):
            self._save(options, Path(path))
        return options

    def _answer_questions(self, arguments: Sequence[str]) -> None:
        for name in (argument.lstrip("-") for argument in arguments if argument.startswith("-")):
            if name == "version":
                print(versions())
                sys.exit(0)
            if name in ("h", "help", "help_all"):
                print(help_text(self.description, self.sections, self.positional, "all" in name))
                sys.exit(0)

    def spellings(self, name: str) -> list[str]:
        ours = self.options[name].rules.flags if name in self.options else ()
        return [f"-{name}", f"--{name}", *ours, *OTHER_FLAGS.get(name, ())]

    def _from_flags(self, arguments: list[str]) -> dict[str, Any]:
        names = [name for name in (*self.options, *self.foreign.names) if name != self.positional]
        by_flag = {flag: name for name in names for flag in self.spellings(name)}
        parser, added = _Flags(add_help=False, argument_default=SUPPRESS), set[str]()
        # Only those in use are added, since argparse would read -mdoel as -m with a value.
        for argument in arguments:
            if (match := re.match(r"(--?[^\W\d][\w-]*)(=|$)", argument)) and match[1] not in added:
                name = by_flag.get(match[1]) or self._abbreviated(match[1], by_flag)
                parser.add_argument(match[1], dest=name, **self._arity(name))
                added.add(match[1])
        if self.positional:
            parser.add_argument(self.positional, nargs="?")
        return vars(parser.parse_args(arguments))

    def _abbreviated(self, flag: str, by_flag: dict[str, str]) -> str:
        names = {name for spelling, name in by_flag.items() if spelling.startswith(flag)}
        if len(names) != 1:
            raise unknown_option(flag.lstrip("-"), self.options)
        return names.pop()

    def _arity(self, name: str) -> dict[str, Any]:
        if name not in self.options or self.options[name].takes_several:
            return {"nargs": "*"}
        if self.options[name].type is not bool:
            return {}
        return {"action": "store_true"} if self.positional else {"nargs": "?", "const": True}

    def _over_file(self, path: str, flags: Options) -> dict[str, Any]:
        from onmt_ext.config.files import config_files, merged, read_options  # YAML is slow to load

        self.files = list(config_files(path))
        names = {flag.lstrip("-"): name for name in self.options for flag in self.spellings(name)}
        entries = {names.get(key, key): value for key, value in read_options(path).items()}
        entries.pop("config", None)
        return merged(entries, flags)

    def _save(self, options: Options, path: Path) -> NoReturn:
        import yaml

        from onmt_ext.text.output import write_lines
        from onmt_ext.text.overwriting import require_safe_outputs

        require_safe_outputs([path], [*self.files, *_texts(options)])
        write_lines(path, [yaml.safe_dump(options, sort_keys=False, allow_unicode=True).rstrip()])
        print(f"Wrote {path}", file=sys.stderr)
        sys.exit(0)


def _texts(value: object) -> Iterator[str]:
    """Any of them may be the path of an input."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
