"""Copy the recipes and the experiments' scripts out of the package.

onmt_recipes recipes
"""

from importlib.resources import files
from pathlib import Path

from onmt_ext.cli import Arguments, Parser, command
from onmt_ext.errors import UsageError


@command
def main(arguments: Arguments = None) -> None:
    parser = Parser("recipes", __doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="recipes", help="default: recipes")
    folder = parser.parse_args(arguments).folder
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
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.touch(0o777 if copy.suffix == ".sh" else 0o666)
            copy.write_bytes(data)
    print(f"{folder} has the {len(contents)} files of the recipes")
