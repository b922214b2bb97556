"""Writes the manual's reference page from the options themselves: `make reference`."""

import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from onmt_ext.cli import COMMANDS
from onmt_ext.cli.help import by_section, described, shown_default, title
from onmt_ext.config.option import Config, Option
from onmt_ext.data.transforms.base import Transform
from onmt_ext.data.transforms.registry import BUILT_IN
from onmt_ext.text.output import write_lines

_OPENING = """\
# Reference

This page lists every command and option. `make reference` generates it from the code.

A flag takes one dash or two. The same name is a key in a YAML file, and an argument of
`onmt_ext.train` or `Translator.load`. Each command is also `onmt-ext NAME`, as in `onmt-ext train`.
A switch is off unless a default is shown."""


def reference() -> Iterator[str]:
    """The page's paragraphs."""
    yield _OPENING
    owners: dict[type[Config], str] = {}  # the command that lists a section
    for name, module in COMMANDS.items():
        parser = import_module(module).parser()
        summary, examples, *notes = parser.description.strip().split("\n\n")
        yield from (f"## onmt_{name}", summary, f"```\n{examples}\n```", *notes)
        sections = [section for section in parser.sections if not issubclass(section, Transform)]
        if elsewhere := [section for section in sections if section in owners]:
            listed = ", ".join(f"[{title(s)}](#onmt_{owners[s]})" for s in elsewhere)
            yield f"It shares these groups of options: {listed}."
        if len(sections) < len(parser.sections):
            yield "It also takes the options of the [transforms](#transforms)."
        own = [section for section in sections if section not in owners]
        for heading, options in by_section(own):
            yield from (f"### {heading}",) * (len(sections) > 1)
            yield _table(options)
        owners |= dict.fromkeys(own, name)

    yield "## Transforms"
    seen: set[str] = set()
    for name, transform in BUILT_IN.items():
        yield f"### {name}"
        shared = [key for key in transform.options() if key in seen]
        notes = [title(transform), "It acts only in training." * (not transform.in_translation)]
        notes.append("A corpus under `data` can set its own values." * transform.per_corpus)
        notes.append("It also takes the options of `sentencepiece`." * bool(shared))
        yield " ".join(filter(None, notes))
        if options := [option for key, option in transform.options().items() if key not in seen]:
            yield _table(options)
        seen |= transform.options().keys()


def _table(options: Iterable[Option]) -> str:
    rows = [("Option", "Default", "Meaning"), ("---",) * 3]
    for option in options:
        default = f"`{shown}`" if (shown := shown_default(option)) else ""
        rows.append((f"`{option.name}`", default, described(option).replace("<", "&lt;")))
    cells = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


if __name__ == "__main__":
    write_lines(Path(sys.argv[1]), ["\n\n".join(reference())])
