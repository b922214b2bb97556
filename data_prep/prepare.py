"""From a reader's rows to a corpus folder, with a report of what was dropped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, get_args

from opencc import OpenCC

from data_prep.cleaning import Cleaner
from data_prep.readers.catalogues import read_catalogues
from data_prep.readers.downloads import read_mtdata
from data_prep.readers.lines import read_aligned, read_aspec
from data_prep.readers.sgml import read_sgml
from data_prep.readers.tables import read_csv, read_tsv
from data_prep.readers.tatoeba import read_tatoeba
from data_prep.readers.tmx import read_tmx
from data_prep.request import Request, file_name, plain_tag
from data_prep.splits import apart_from, split
from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.errors import UsageError
from onmt_ext.log import with_progress
from onmt_ext.text.corpus_folder import TRAIN, CorpusFolder, Row
from onmt_ext.text.locks import exclusively
from onmt_ext.text.output import regular_file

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
Format = Literal["lines", "tsv", "csv", "tmx", "sgml", "gettext", "tatoeba", "mtdata", "aspec"]
FORMATS = get_args(Format)


@dataclass(frozen=True, kw_only=True)
class Preparation(Config):
    """Preparing"""

    format: Format = option(REQUIRED, "The format of the input.")
    output: Path = option(REQUIRED, "The folder to write, such as data/ja-zh.")
    max_length: int = option(1000, "Drop a pair with a side of more characters than this.")
    max_ratio: float = option(3.0, "Drop a pair in which one side says so many times as much.")
    simplify: bool = option(False, "Convert Traditional Chinese to Simplified.")
    keep_all: bool = option(False, "Drop no pair.")
    split: str | None = option(
        None,
        "Write everything to this one split, such as train, dev or nist08. For sgml it is test.",
        parse=file_name,
    )
    dev_size: int = option(500, "The pairs to draw for dev.", at_least=0)
    test_size: int = option(500, "The pairs to draw for test.", at_least=0)
    seed: int = option(1, "The seed of that draw.")

    def run(self, request: Request) -> str:
        """Write the files, and return the report."""
        with exclusively(self.output / ".lock", f"another command is writing {self.output}"):
            return self._run(request, CorpusFolder(self.output, request.languages))

    def _run(self, request: Request, folder: CorpusFolder) -> str:
        only = self.split or ("test" if self.format == "sgml" else None)
        if self.format == "aspec":
            given: Mapping[str, Iterable[Row]] = read_aspec(request)
        else:
            given = {only or TRAIN: _lazily(_READERS[self.format], request)}
        sizes = {"dev": self.dev_size, "test": self.test_size}
        drawn = [name for name in sizes if sizes[name] and [*given] == [TRAIN] and not only]
        for name in (*given, *drawn):
            folder.require_free(name)
        inputs = {regular_file(path, descriptor=0) for path in request.input}
        own = [s for s in folder.splits() if regular_file(folder.files(s)[0], 0) not in inputs]
        earlier = {name: list(folder.read(name)) for name in own}

        splits = {name: list(self._tidy(rows, request)) for name, rows in given.items()}
        dropped: Counter[str] = Counter()
        cleans = TRAIN in splits and not self.keep_all  # a published test set stays whole
        if cleans:
            cleaner = Cleaner(request.languages, self.max_length, self.max_ratio)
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
        leaks = "" if cleans else self._leaks(earlier | splits, folder)

        folder.write(splits)
        counts = ", ".join(f"{len(rows)} {name}" for name, rows in splits.items())
        return f"{folder.path}: {counts} pairs{reasons}{leaks}"

    def _tidy(self, rows: Iterable[Row], request: Request) -> Iterator[Row]:
        is_chinese = [plain_tag(code).startswith("zh") for code in request.languages]
        convert = OpenCC("t2s").convert if self.simplify else str
        for row in with_progress(rows, "Reading", "pairs"):
            lines = enumerate(map(_on_one_line, row))
            yield tuple(convert(line) if is_chinese[side > 0] else line for side, line in lines)

    def _leaks(self, splits: Mapping[str, list[Row]], folder: CorpusFolder) -> str:
        """They are left by `-keep_all`, or by a test set that comes after train."""
        train = splits.get(TRAIN, [])
        shared = len(train) - len(apart_from(_held_out(splits), train))
        if shared and not self.keep_all:
            raise UsageError(
                f"{shared} pairs of {folder.files(TRAIN)[0]} have a sentence of this set. "
                "Prepare train last, which drops them, or pass -keep_all"
            )
        return f"; kept {shared} in train with a held-out sentence" if shared else ""


def _lazily(reader: Callable[[Request], Iterable[Row]], request: Request) -> Iterator[Row]:
    yield from reader(request)


def _held_out(splits: Mapping[str, list[Row]]) -> Iterator[Row]:
    return chain.from_iterable(rows for name, rows in splits.items() if name != TRAIN)


def _on_one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.split("\n"))))
