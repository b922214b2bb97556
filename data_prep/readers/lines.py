"""Formats with a sentence a line: aligned files, and ASPEC."""

from collections.abc import Iterator
from pathlib import Path

from data_prep.request import Request
from onmt_ext.errors import UsageError
from onmt_ext.text.corpus_folder import Row
from onmt_ext.text.lines import read_lines, read_parallel

_ASPEC_SPLITS = ("train", "dev", "devtest", "test")


def read_aligned(request: Request) -> Iterator[Row]:
    request.require_translations()
    source, *targets = request.input
    files = [(source, request.encoding[0]), *((path, request.encoding[-1]) for path in targets)]
    return zip(*read_parallel(files), strict=True)


def read_aspec(request: Request) -> dict[str, Iterator[Row]]:
    """Each of ASPEC-JC's published splits, from `<split>/<split>.txt`."""
    if sorted(request.languages) != ["ja", "zh"] or len(request.input) != 1:
        raise UsageError("ASPEC-JC needs -src_lang ja, and its one folder as -input")
    folder = Path(request.input[0])
    return {name: _aspec_rows(folder / name / f"{name}.txt", request) for name in _ASPEC_SPLITS}


def _aspec_rows(path: Path, request: Request) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path, request.encoding[0]), 1):
        if not line.strip():
            continue
        fields = f"{line} ".split(" ||| ")  # an editor may have trimmed an empty last field
        if len(fields) != 3:
            raise UsageError(f"{path}, line {number}: expected ID ||| Japanese ||| Chinese")
        _, japanese, chinese = fields
        yield (japanese, chinese) if request.src_lang == "ja" else (chinese, japanese)
