"""Turn a corpus as it is published into train, dev and test files.

onmt_prepare -format tmx -input memory.tmx -src_lang ja -output data/ja-zh
"""

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from data_prep.cleaning import Cleaner
from data_prep.prepare import FORMATS, Preparation
from data_prep.request import Request
from onmt_ext.cli import Arguments, Parser, add_encoding, command
from onmt_ext.config import add_option
from onmt_ext.errors import UsageError
from onmt_ext.text.corpus_folder import CorpusFolder

# The formats that read each of these options.
_FORMAT_OPTIONS = {
    "columns": ("tsv", "csv"),
    "header": ("tsv", "csv"),
    "delimiter": ("csv",),
    "encoding": ("lines", "tsv", "csv", "sgml", "tatoeba", "aspec"),  # the others declare theirs
    **dict.fromkeys(("split", "dev_size", "test_size", "seed"), FORMATS[:-1]),  # not ASPEC
}


@command
def main(arguments: Arguments = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    _check(parser, options)
    request = Request.from_options(options)
    cleaner = Cleaner(request.languages, options.max_length, options.max_ratio)
    preparation = Preparation(
        options.format,
        request,
        CorpusFolder(options.output, request.languages),
        None if options.keep_all else cleaner,
        options.simplify,
        options.split or ("test" if options.format == "sgml" else None),
        options.dev_size,
        options.test_size,
        options.seed,
    )
    print(preparation.run())


def _parser() -> ArgumentParser:
    parser = Parser("prepare", __doc__)
    option = partial(add_option, parser)
    option("format", required=True, choices=FORMATS)
    option("input", required=True, nargs="+", help="files, folders or ids, as the format needs")
    option("src_lang", required=True, help="such as ja or en")
    option("tgt_lang", default="zh", help="default: zh, which is Simplified Chinese")
    option("output", required=True, type=Path, help="a folder, such as data/ja-zh")
    add_encoding(parser, "the source's and the translations' files")

    option = partial(add_option, parser.add_argument_group("tables"))
    option("columns", nargs="+", default=(), help="the source's, then others: names, or from 1")
    option("header", action="store_true", help="skip the first row of numbered columns")
    option("delimiter", type=_delimiter, default=",", help="of CSV: a character, or tab")

    option = partial(add_option, parser.add_argument_group("cleaning"))
    option("max_length", type=int, default=Cleaner.max_length, help="default: %(default)s")
    option("max_ratio", type=float, default=Cleaner.max_ratio, help="default: %(default)s")
    option("simplify", action="store_true", help="convert Traditional Chinese to Simplified")
    option("keep_all", action="store_true", help="drop no pair")

    option = partial(add_option, parser.add_argument_group("splitting"))
    option("split", help="write all to this one split, such as train, dev or nist08")
    option("dev_size", type=int, default=Preparation.dev_size, help="default: %(default)s pairs")
    option("test_size", type=int, default=Preparation.test_size, help="default: %(default)s pairs")
    option("seed", type=int, default=Preparation.seed, help="default: %(default)s")
    return parser


def _check(parser: ArgumentParser, options: Namespace) -> None:
    for name, formats in _FORMAT_OPTIONS.items():
        if options.format not in formats and getattr(options, name) != parser.get_default(name):
            raise UsageError(f"-{name} does not apply to -format {options.format}")
    for name in ("src_lang", "tgt_lang", "split"):
        if (value := getattr(options, name)) is not None and not re.fullmatch(r"[\w@-]+", value):
            raise UsageError(f"-{name} names files, so it takes letters, digits, - and _")
    if options.src_lang == options.tgt_lang:
        raise UsageError("-src_lang and -tgt_lang must differ")
    if min(options.dev_size, options.test_size) < 0:
        raise UsageError("-dev_size and -test_size must be 0 or more")
    if len(options.columns) == 1:
        raise UsageError("-columns needs the source's column, then each translation's")


def _delimiter(name: str) -> str:
    if len(character := "\t" if name == "tab" else name) != 1 or character in '"\r\n':
        raise UsageError("-delimiter must be one character, or the word tab")
    return character
