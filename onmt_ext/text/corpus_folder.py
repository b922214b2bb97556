"""A prepared corpus: `train.ja`, `train.zh` and so on, with `test.zh.1` for a second reference."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, takewhile
from operator import itemgetter
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import count_parallel, read_lines
from onmt_ext.text.output import open_output, require_writable

TRAIN, DEV = "train", "dev"

_USUAL = re.compile(r"train|(dev|val|eval|nist|wmt|tst|mt\d|flores|\w*test)[\w@-]*")
_RECORD = "splits.txt"  # a name a line, once a split has had a name that is not usual

Row = tuple[str, ...]  # a source, then its translations


@dataclass(frozen=True)
class CorpusFolder:
    path: Path
    languages: tuple[str, str]

    def splits(self) -> list[str]:
        """Those with a usual name, and those that were prepared as one. Other files are not."""
        suffix, recorded = f".{self.languages[0]}", self._recorded()
        names = (file.name.removesuffix(".gz") for file in self.path.glob(f"*{suffix}*"))
        stems = {name.removesuffix(suffix) for name in names if name.endswith(suffix)}
        return sorted(stem for stem in stems if stem in recorded or _USUAL.fullmatch(stem))

    def files(self, split: str) -> list[Path]:
        """The source's, then each reference's. Any may be gzipped."""
        further = (self._existing(split, column) for column in count(2))
        return [
            self._existing(split, 0),
            self._existing(split, 1),
            *takewhile(Path.exists, further),
        ]

    def read(self, split: str) -> Iterator[Row]:
        files = self.files(split)
        count_parallel([(path, None) for path in files])
        return zip(*map(read_lines, files), strict=True)

    def require_free(self, split: str) -> None:
        for path in self.files(split):
            if path.exists():
                raise UsageError(f"{path} exists; choose another -output")
            require_writable(path)

    def write(self, splits: Mapping[str, Sequence[Row]]) -> None:
        """All is on the disk before any of it takes its name, so a failure leaves nothing."""
        texts: dict[str, Iterable[str]] = {
            self._name(split, column): map(itemgetter(column), rows)
            for split, rows in splits.items()
            for column in range(len(rows[0]))
        }
        if not all(map(_USUAL.fullmatch, splits)):
            texts[_RECORD] = sorted({*self._recorded(), *splits})
        with ExitStack() as stack:
            for name, lines in texts.items():
                file = stack.enter_context(open_output(self.path / name))
                file.writelines(f"{line}\n" for line in lines)
                file.flush()

    def _recorded(self) -> set[str]:
        lines = read_lines(record) if (record := self.path / _RECORD).exists() else ()
        return {name for line in lines for name in line.split()}

    def _name(self, split: str, column: int) -> str:
        return f"{split}.{self.languages[column > 0]}" + f".{column - 1}" * (column > 1)

    def _existing(self, split: str, column: int) -> Path:
        plain = self.path / self._name(split, column)
        gzipped = Path(f"{plain}.gz")
        return gzipped if gzipped.exists() and not plain.exists() else plain


def is_in_corpus(file: Path) -> bool:
    """Whether it is a side of a split, in a folder that has a train or dev set of that pair."""
    if not (match := re.fullmatch(r"([\w@-]+)\.([\w@-]+)(\.\d+)?(\.gz)?", file.name)):
        return False
    split, language = match[1], match[2]
    others = {path.name.split(".")[1] for path in file.parent.glob(f"{split}.*")} - {language}
    for folder in (CorpusFolder(file.parent, (other, language)) for other in others):
        splits = folder.splits()
        if split in splits and any(folder.files(s)[1].exists() for s in {TRAIN, DEV} & {*splits}):
            return True
    return False
