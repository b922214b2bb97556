"""The options of reading Chinese as pinyin."""

from dataclasses import dataclass
from typing import Literal

from onmt_ext.config.option import Config, option


@dataclass(frozen=True, kw_only=True)
class PinyinReadings(Config):
    pinyin_in_context: bool = option(
        True, "Read polyphones by their sentence. With false, a word has one reading everywhere."
    )
    pinyin_readings: str | None = option(
        None, "A file of your own readings: 单于 chan2 yu2.", names_file=True
    )
    pinyin_conventions: Literal[1, 2] = option(
        2, "1 gives the labels of onmt-ext 0.4, which its checkpoints keep when they resume."
    )
