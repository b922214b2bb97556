"""The dictionary that `-replace_unk` consults."""

import unicodedata

from onmt.constants import DefaultTokens

from onmt_ext.errors import UsageError
from onmt_ext.text.lines import read_lines


def read_phrase_table(path: str, nfkc: bool) -> dict[str, str]:
    """Lines of `source|||target`. With `nfkc`, sources are normalised as the model's input is."""
    table = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        sides = [side.strip() for side in line.split(DefaultTokens.PHRASE_TABLE_SEPARATOR)]
        if len(sides) != 2:
            raise UsageError(f"{path}, line {number}: expected source|||target")
        table[unicodedata.normalize("NFKC", sides[0]) if nfkc else sides[0]] = sides[1]
    return table
