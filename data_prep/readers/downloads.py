"""Public corpora by their ids in mtdata, which keeps what it downloads in `~/.mtdata`."""

from collections.abc import Iterator
from typing import Any

from data_prep.request import Request, plain_tag
from onmt_ext.errors import UsageError, needing_extra
from onmt_ext.text.corpus_folder import Row


def read_mtdata(request: Request) -> Iterator[Row]:
    with needing_extra("mtdata"):
        import mtdata

    mtdata.log.getLogger().setLevel("WARNING")
    from mtdata.cache import Cache  # this builds its index, once
    from mtdata.parser import Parser

    for entry, order in [_find(name, request) for name in request.input]:
        try:
            files = Cache(mtdata.cache_dir).get_entry(entry)
            for record in Parser(files, entry.in_ext, entry).read_segs(show_pbar=False):
                texts = [*record, "", ""]  # a broken row has an empty side
                yield tuple((texts[side] or "").replace("\0", " ") for side in order)
        except Exception as error:  # it raises bare exceptions and assertions
            raise UsageError(f"mtdata could not fetch or read {entry.did}: {error!r}") from None


def _find(name: str, request: Request) -> tuple[Any, list[int]]:
    """The entry, and where its records have the source and the target."""
    from mtdata.entry import DatasetId
    from mtdata.index import INDEX
    from mtdata.iso.bcp47 import bcp47

    try:
        entry = INDEX[DatasetId.parse(name)]
        wanted = [bcp47(plain_tag(code).partition("_")[0]).lang for code in request.languages]
    except Exception:
        pair = "-".join(request.languages)
        raise UsageError(f"mtdata has no {name} for {pair}; see mtdata list -l {pair}") from None
    offered = [tag.lang for tag in entry.did.langs]
    if sorted(offered) != sorted(wanted):
        raise UsageError(f"{name} is not a corpus of {request.src_lang} and {request.tgt_lang}")
    return entry, list(map(offered.index, wanted))
