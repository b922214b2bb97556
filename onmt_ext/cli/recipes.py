"""Copy the recipes and the experiments' scripts out of the package.

onmt_recipes recipes
"""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.config.option import Config, option
from onmt_ext.errors import UsageError
from onmt_ext.text.output import open_atomically


@dataclass(frozen=True, kw_only=True)
class Destination(Config):
    """Options"""

    folder: Path = option(Path("recipes"), "Where to copy them. No file there is replaced.")


def parser() -> Parser:
    return Parser(__doc__, Destination, positional="folder")


@command
def main(arguments: Arguments = None) -> None:
    folder = Destination.from_options(parser().parse(arguments)).folder
    package = Path(str(files("onmt_ext.recipes")))
    contents = {
        folder / path.relative_to(package): path.read_bytes()
        for path in package.rglob("*.*")
        if path.name != "__init__.py" and path.suffix != ".pyc"
    }
    for copy, data in contents.items():
        if copy.exists() and copy.read_bytes() != data:
            raise UsageError(f"{copy} exists and differs from ours; name another folder")
    for copy, data in contents.items():
        if not copy.exists():
            with open_atomically(copy) as file:
                file.write(data)
            if copy.suffix == ".sh":  # whoever may read it may run it
                copy.chmod((mode := copy.stat().st_mode) | (mode & 0o444) >> 2)
    print(f"{folder} has the {len(contents)} files of the recipes")
