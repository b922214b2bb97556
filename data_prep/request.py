"""What a reader is asked for."""

import re
from dataclasses import dataclass

from onmt_ext.config.data import Encodings
from onmt_ext.config.option import REQUIRED, option
from onmt_ext.errors import UsageError

# Other languages take any region (ja_JP), but `zh` must not take in Traditional Chinese.
_SIMPLIFIED_CHINESE = ("zh", "zh_cn", "zh_sg", "zh_hans", "zh_hans_cn")
_THREE_LETTERS = {
    **{"zho": "zh", "cmn": "zh", "jpn": "ja", "eng": "en", "kor": "ko", "rus": "ru"},
    **{"deu": "de", "fra": "fr", "spa": "es", "por": "pt", "ita": "it", "vie": "vi"},
}


def file_name(text: str) -> str:
    if not re.fullmatch(r"[\w@-]+", text):
        raise UsageError(f"{text} would name files, so it takes letters, digits, - and _")
    return text


def _delimiter(name: str) -> str:
    if len(character := "\t" if name == "tab" else name) != 1 or character in '"\r\n':
        raise UsageError("-delimiter must be one character, or the word tab")
    return character


@dataclass(frozen=True, kw_only=True)
class Request(Encodings):
    """Reading"""

    input: tuple[str, ...] = option(REQUIRED, "Files, folders or ids, as the format needs.")
    src_lang: str = option(REQUIRED, "The source language, such as ja or en.", parse=file_name)
    tgt_lang: str = option("zh", "The target language; zh is Simplified Chinese.", parse=file_name)
    columns: tuple[str, ...] = option(
        (), "A table's source column, then each translation's: by name, or by number from 1."
    )
    header: bool = option(False, "Skip the first row of a table whose columns are numbered.")
    delimiter: str = option(
        ",", "What parts the cells of CSV: a character, or tab.", parse=_delimiter
    )

    def check(self) -> None:
        if self.src_lang == self.tgt_lang:
            raise UsageError("-src_lang and -tgt_lang must differ")
        if len(self.columns) == 1:
            raise UsageError("-columns needs the source's column, then each translation's")

    @property
    def languages(self) -> tuple[str, str]:
        return self.src_lang, self.tgt_lang

    def require_translations(self) -> None:
        """For a format that has a file of sources, then files of translations."""
        if len(self.input) < 2:
            raise UsageError("-input needs the source's file, then each translation's")


def is_language(tag: str, language: str) -> bool:
    """Whether a file's tag, such as ja-JP or jpn, is the language that the user named."""
    tag, language = map(plain_tag, (tag, language))
    if language == "zh":
        return tag in _SIMPLIFIED_CHINESE
    return language in (tag, tag.partition("_")[0])


def plain_tag(tag: str) -> str:
    language, *rest = tag.strip().lower().replace("-", "_").split("_")
    return "_".join([_THREE_LETTERS.get(language, language), *rest])
