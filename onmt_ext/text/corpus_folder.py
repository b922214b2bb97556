"""A prepared corpus: `train.ja`, `train.zh` and so on, with `test.zh.1` for a second reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import count_parallel, read_lines
from onmt_ext.text.output import require_writable, write_lines

TRAIN, DEV = "train", "dev"

Row = tuple[str, ...]  # a source, then its translations


@dataclass(frozen=True)
class CorpusFolder:
    path: Path
    languages: tuple[str, str]

    def splits(self) -> list[str]:
        suffix = f".{self.languages[0]}"
        names = (file.name.removesuffix(".gz") for file in self.path.glob(f"*{suffix}*"))
        return sorted({name.removesuffix(suffix) for name in names if name.endswith(suffix)})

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

    def write(self, split: str, rows: Sequence[Row]) -> None:
        """The source's file comes last, so that a split is listed only once it is whole."""
        for column in reversed(range(len(rows[0]))):
            write_lines(self.path / self._name(split, column), (row[column] for row in rows))

    def _name(self, split: str, column: int) -> str:
        return f"{split}.{self.languages[column > 0]}" + f".{column - 1}" * (column > 1)

    def _existing(self, split: str, column: int) -> Path:
        plain = self.path / self._name(split, column)
        gzipped = Path(f"{plain}.gz")
        return gzipped if gzipped.exists() and not plain.exists() else plain
