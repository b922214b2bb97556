"""Add radicals or pinyin to text, as OpenNMT's inline features.

onmt_annotate --radicals -src train.ja -output train.radicals
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.config.data import SegmenterName
from onmt_ext.config.option import option
from onmt_ext.config.pinyin import PinyinReadings
from onmt_ext.errors import UsageError
from onmt_ext.log import progress
from onmt_ext.processes.pool import map_in_processes
from onmt_ext.text.lines import STANDARD_STREAM, can_reread, read_blocks, text_encoding
from onmt_ext.text.output import is_watched, open_output
from onmt_ext.text.overwriting import require_safe_outputs
from onmt_ext.text.radicals import token_radical
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import join_features


@dataclass(frozen=True, kw_only=True)
class Annotation(PinyinReadings):
    """Options"""

    radicals: bool = option(False, "Add each token's Kangxi radical.")
    pinyin: bool = option(False, "Add each token's toned pinyin.")
    segmenter: SegmenterName | None = option(
        None, "How to cut the text: by default char with --radicals, and otherwise zh."
    )
    src: str = option(STANDARD_STREAM, "The text, or - for standard input.")
    output: str = option(STANDARD_STREAM, "The annotated text, or - for standard output.")
    encoding: str = option("utf-8", "The encoding of the input.", parse=text_encoding)

    def check(self) -> None:
        if not (self.radicals or self.pinyin or self.segmenter):
            raise UsageError("give --radicals, --pinyin or --segmenter")


def parser() -> Parser:
    return Parser(__doc__, Annotation)


@command
def main(arguments: Arguments = None) -> None:
    given = parser().parse(arguments)
    options = Annotation.from_options(given)
    if not options.pinyin and (idle := given.keys() & PinyinReadings.options()):
        raise UsageError(f"-{min(idle)} needs --pinyin")
    require_safe_outputs([options.output], [options.src, options.pinyin_readings])
    annotate, read = _Annotator(options), partial(read_blocks, options.src, options.encoding)
    # A pipe has no sizes, and is answered as it comes.
    sizes = list(map(len, read())) if can_reread(options.src) else []
    with (
        open_output(options.output) as output,
        progress("Annotating", "lines", sum(sizes) or None, is_watched(options.output)) as advance,
    ):
        for text in map_in_processes(annotate, read(), len(sizes)):
            print(text, end="", file=output, flush=True)
            advance(text.count("\n"))


class _Annotator:
    def __init__(self, options: Annotation) -> None:
        self._options = options
        name = options.segmenter or ("char" if options.radicals else "zh")
        self._segmenter = SEGMENTERS[name]
        self._labellers: list[Callable[[list[list[str]]], list[list[str]]]] = []
        if options.radicals:
            self._labellers.append(lambda lines: [[*map(token_radical, line)] for line in lines])
        if options.pinyin:
            from onmt_ext.text.pinyin import Converter  # slow to load

            label = Converter(
                options.pinyin_in_context, options.pinyin_readings, options.pinyin_conventions
            ).batch
            characters = self._segmenter.parts_chinese_words
            self._labellers.append(partial(label, characters=characters, cut_by=name))

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads the dictionaries for itself."""
        return _Annotator, (self._options,)

    def __call__(self, lines: list[str]) -> str:
        tokens = list(map(self._segmenter.split, lines))
        columns = zip(tokens, *(label(tokens) for label in self._labellers), strict=True)
        return "".join(join_features(*line) + "\n" for line in columns)
