"""What a command says of itself."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from onmt_ext.config.option import REQUIRED, Config, Option

_FEW = 24  # options; a command with more shows only the common ones, unless asked


def versions() -> str:
    from importlib.metadata import version  # slow to load

    return f"onmt-ext {version('onmt-ext')} (torch {version('torch')})"


def help_text(
    description: str, sections: Sequence[type[Config]], positional: str | None, shows_all: bool
) -> str:
    groups = list(by_section(sections))
    options = list(chain.from_iterable(options for _, options in groups))
    ending = "Flags take one dash or two. --version names what is installed."
    if len(options) > _FEW and not shows_all:
        groups = [("Common options", [option for option in options if option.rules.common])]
        ending += " -help_all lists every option."
    width = min(shutil.get_terminal_size().columns, 100)
    parts = [description.strip()]
    for title, options in groups:
        lines = [textwrap.fill(title.removesuffix(".") + ":", width)]
        for option in options:
            flag = option.name.upper() if option.name == positional else f"-{option.name}"
            default = f" Default: {shown}." if (shown := shown_default(option)) else ""
            text = textwrap.fill(described(option) + default, max(width - 6, 20))
            lines += [f"  {flag}", textwrap.indent(text, " " * 6)]
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, textwrap.fill(ending, width)])


def by_section(sections: Iterable[type[Config]]) -> Iterator[tuple[str, list[Option]]]:
    """Each section's title, with its options that no earlier one has."""
    seen: set[str] = set()
    for section in sections:
        if options := [option for name, option in section.options().items() if name not in seen]:
            seen |= section.options().keys()
            yield title(section), options


def title(section: type[Config]) -> str:
    return (section.__doc__ or section.__name__).strip().partition("\n")[0]


def described(option: Option) -> str:
    choices = f" One of: {', '.join(map(str, option.choices))}." if option.choices else ""
    return option.rules.help + choices + " Required." * (option.default is REQUIRED)


def shown_default(option: Option) -> str:
    """Nothing, for an option that is off or empty."""
    default = option.default
    if default is REQUIRED or default is None or default is False:
        return ""
    if isinstance(default, Mapping):
        return " ".join(f"{key}={value}" for key, value in default.items())
    if isinstance(default, tuple):
        return " ".join(map(str, default))
    return {"\t": "a tab"}.get(str(default), "true" if default is True else str(default))
