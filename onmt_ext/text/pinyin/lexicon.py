"""The words of jieba's dictionary, with their frequencies and parts of speech."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def part_of_speech(word: str) -> str:
    """In ICTCLAS's tags: v… for verbs, n… for nouns, d for adverbs. An unknown word has none."""
    return _entries().get(word, "").partition(" ")[2]


def frequency(word: str) -> int:
    return int(_entries().get(word, "0").partition(" ")[0])


def package_file(package: str, name: str) -> Path:
    """A data file of a package, without the time and the warnings of importing it."""
    spec = find_spec(package)
    if not (spec and spec.origin):
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(spec.origin).with_name(name)


@cache
def _entries() -> dict[str, str]:
    lines = package_file("jieba", "dict.txt").read_text(encoding="utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)
