"""From a reader's rows to a corpus folder, with a report of what was dropped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from opencc import OpenCC

from data_prep.cleaning import Cleaner
from data_prep.readers.catalogues import read_catalogues
from data_prep.readers.downloads import read_mtdata
from data_prep.readers.lines import read_aligned, read_aspec
from data_prep.readers.sgml import read_sgml
from data_prep.readers.tables import read_csv, read_tsv
from data_prep.readers.tatoeba import read_tatoeba
from data_prep.readers.tmx import read_tmx
from data_prep.request import Request, plain_tag
from data_prep.splits import apart_from, split
from onmt_ext.errors import UsageError
from onmt_ext.log import with_progress
from onmt_ext.text.corpus_folder import TRAIN, CorpusFolder, Row

_READERS: dict[str, Callable[[Request], Iterable[Row]]] = {
    "lines": read_aligned,
    "tsv": read_tsv,
    "csv": read_csv,
    "tmx": read_tmx,
    "sgml": read_sgml,
    "gettext": read_catalogues,
    "tatoeba": read_tatoeba,
    "mtdata": read_mtdata,
}
FORMATS = (*_READERS, "aspec")


@dataclass(frozen=True)
class Preparation:
    format: str
    request: Request
    folder: CorpusFolder
    cleaner: Cleaner | None  # None keeps every pair
    simplify: bool = False
    split: str | None = None  # the one that all rows go to; None draws dev and test from them
    dev_size: int = 500
    test_size: int = 500
    seed: int = 1

    def run(self) -> str:
        """Write the files, and return the report."""
        if self.format == "aspec":
            given: Mapping[str, Iterable[Row]] = read_aspec(self.request)
        else:
            given = {self.split or TRAIN: _lazily(_READERS[self.format], self.request)}
        sizes = {"dev": self.dev_size, "test": self.test_size}
        drawn = [name for name in sizes if sizes[name] and [*given] == [TRAIN] and not self.split]
        for name in (*given, *drawn):
            self.folder.require_free(name)
        earlier = {name: list(self.folder.read(name)) for name in self.folder.splits()}

        splits = {name: list(self._tidy(rows)) for name, rows in given.items()}
        dropped: Counter[str] = Counter()
        cleaner = self.cleaner if TRAIN in splits else None  # a published test set stays whole
        if cleaner is not None:
            rows = with_progress(splits[TRAIN], "Cleaning", "pairs", len(splits[TRAIN]))
            clean, dropped = cleaner(rows)
            splits[TRAIN] = apart_from(_held_out(earlier | splits), clean)
            dropped["with a held-out sentence"] = len(clean) - len(splits[TRAIN])
        reasons = "".join(f"; dropped {n} {reason}" for reason, n in dropped.most_common() if n)
        if not all(splits.values()):
            raise UsageError(f"no pairs are left{reasons}. Check the languages and their order")
        if drawn:
            splits = split(splits[TRAIN], self.dev_size, self.test_size, self.seed)
        splits = {name: rows for name, rows in splits.items() if rows}
        leaks = self._leaks(earlier | splits) if cleaner is None else ""

        for name in sorted(splits, key=TRAIN.__eq__):  # train is the sign that all is written
            self.folder.write(name, splits[name])
        counts = ", ".join(f"{len(rows)} {name}" for name, rows in splits.items())
        return f"{self.folder.path}: {counts} pairs{reasons}{leaks}"

    def _tidy(self, rows: Iterable[Row]) -> Iterator[Row]:
        is_chinese = [plain_tag(code).startswith("zh") for code in self.request.languages]
        convert = OpenCC("t2s").convert if self.simplify else str
        for row in with_progress(rows, "Reading", "pairs"):
            lines = enumerate(map(_on_one_line, row))
            yield tuple(convert(line) if is_chinese[side > 0] else line for side, line in lines)

    def _leaks(self, splits: Mapping[str, list[Row]]) -> str:
        """They are left by `-keep_all`, or by a test set that comes after train."""
        train = splits.get(TRAIN, [])
        shared = len(train) - len(apart_from(_held_out(splits), train))
        if shared and self.cleaner is not None:
            raise UsageError(
                f"{shared} pairs of {self.folder.files(TRAIN)[0]} have a sentence of this set. "
                "Prepare train last, which drops them, or pass -keep_all"
            )
        return f"; kept {shared} in train with a held-out sentence" if shared else ""


def _lazily(reader: Callable[[Request], Iterable[Row]], request: Request) -> Iterator[Row]:
    yield from reader(request)


def _held_out(splits: Mapping[str, list[Row]]) -> Iterator[Row]:
    return chain.from_iterable(rows for name, rows in splits.items() if name != TRAIN)


def _on_one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.split("\n"))))
