"""Options in YAML files, one of which may extend another."""

from pathlib import Path
from typing import Any

import yaml

from onmt_ext.config.model import SHORTHANDS
from onmt_ext.config.option import Options
from onmt_ext.errors import UsageError

EXTENDS = "extends"


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            entries = yaml.safe_load(file)
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except yaml.YAMLError as error:
        raise UsageError(f"bad YAML: {error}") from None
    if not isinstance(entries, dict):
        raise UsageError(f"{path} is empty, or is not lines of key: value")
    return {str(key): value for key, value in entries.items()}


def read_options(source: str | Path | Options) -> dict[str, Any]:
    """A file's options, or a mapping's, over those of the file that it extends.

    A file names that one relative to itself, and a mapping relative to the working folder.
    """
    chain = config_files(source)
    options: dict[str, Any] = {}
    for layer in (*reversed(chain.values()), {} if isinstance(source, str | Path) else source):
        options = merged(options, layer)
    options.pop(EXTENDS, None)
    return options


def config_files(source: str | Path | Options) -> dict[Path, Options]:
    """Each file that `read_options` reads, with what it holds, the nearest first."""
    chain: dict[Path, Options] = {}
    folder, name = Path(), source if isinstance(source, str | Path) else source.get(EXTENDS)
    while name is not None:
        if not isinstance(name, str | Path):
            raise UsageError(f"{EXTENDS} must name one file, not {name}")
        if (path := folder / name).resolve() in map(Path.resolve, chain):
            raise UsageError(f"{path} extends itself")
        chain[path] = read_yaml(path)
        folder, name = path.parent, chain[path].get(EXTENDS)
    return chain


def merged(base: Options, changes: Options) -> dict[str, Any]:
    """A key replaces the base's whole value, and None takes it back to its default."""
    options = dict(base)
    for shorthand, sides in SHORTHANDS.items():
        # Or the base's `layers` would overrule the later `enc_layers`.
        if str(options.get(shorthand, "")).isdigit() and not changes.keys().isdisjoint(sides):
            options |= dict.fromkeys(sides, options.pop(shorthand))
    return {name: value for name, value in {**options, **changes}.items() if value is not None}
