"""Turn a corpus as it is published into train, dev and test files.

onmt_prepare -format tmx -input memory.tmx -src_lang ja -output data/ja-zh
"""

from data_prep.prepare import FORMATS, Preparation
from data_prep.request import Request
from onmt_ext.cli import Arguments, command
from onmt_ext.cli.parser import Parser
from onmt_ext.errors import UsageError

# The formats that read each of these options.
_FORMAT_OPTIONS = {
    "columns": ("tsv", "csv"),
    "header": ("tsv", "csv"),
    "delimiter": ("csv",),
    "encoding": ("lines", "tsv", "csv", "sgml", "tatoeba", "aspec"),  # the others declare theirs
    **dict.fromkeys(("split", "dev_size", "test_size", "seed"), FORMATS[:-1]),  # not ASPEC
}


def parser() -> Parser:
    return Parser(__doc__, Preparation, Request)


@command
def main(arguments: Arguments = None) -> None:
    options = parser().parse(arguments)
    preparation, request = Preparation.from_options(options), Request.from_options(options)
    changed = preparation.changes() | request.changes()
    for name, formats in _FORMAT_OPTIONS.items():
        if name in changed and preparation.format not in formats:
            raise UsageError(f"-{name} does not apply to -format {preparation.format}")
    print(preparation.run(request))
