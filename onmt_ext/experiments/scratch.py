"""Text that an experiment derives from the user's: ASPEC's splits, and sources without features."""

import shutil
from collections.abc import Hashable, Iterable
from pathlib import Path

from onmt_ext.data.fingerprint import file_digest
from onmt_ext.text.output import open_atomically, write_lines


class Scratch:
    """It is made afresh in a temporary folder, so it is never stale and a refusal leaves none."""

    def __init__(self, folder: Path, shelf: Path) -> None:
        """A model's configuration names copies on the `shelf`, which outlast the command."""
        self.folder, self.shelf = folder, shelf
        self._made: dict[Hashable, Path] = {}

    def derived(self, key: Hashable, suffix: str, lines: Iterable[str]) -> Path:
        """A file of these lines, which are read only if the key is new."""
        if key not in self._made:
            self._made[key] = self.folder / f"{len(self._made)}{suffix}"
            write_lines(self._made[key], lines)
        return self._made[key]

    def lasting_path(self, path: Path) -> Path:
        """Named by its contents. A file of the user's is its own."""
        if not path.is_relative_to(self.folder):
            return path
        return self.shelf / f"{file_digest(path)[-16:]}{path.suffix}"


def copy_unless_same(source: Path, copy: Path) -> None:
    if source != copy and not (copy.exists() and file_digest(copy) == file_digest(source)):
        with source.open("rb") as original, open_atomically(copy) as file:
            shutil.copyfileobj(original, file)
