"""How word BLEU cuts each language into words, as tokenizers for sacreBLEU."""

from functools import cache
from importlib.metadata import version
from itertools import accumulate, pairwise
from typing import Any

from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

from onmt_ext.evaluation.languages import Language
from onmt_ext.text.segment import SEGMENTERS, chinese_words


class _Simplified(BaseTokenizer):
    def signature(self) -> str:
        return f"jieba-{version('jieba')}"

    def __call__(self, line: str) -> str:
        return " ".join(chinese_words(line))


class _Traditional(BaseTokenizer):
    """jieba knows Simplified words, so it cuts a Simplified copy, and the line is cut alike.

    The words keep their own characters, so output in the wrong script still fails to match.
    """

    def signature(self) -> str:
        return f"jieba-{version('jieba')}-t2s"

    def __call__(self, line: str) -> str:
        if len(copy := _to_simplified().convert(line)) != len(line):
            copy = "".join(_to_simplified().convert(c)[:1] or c for c in line)
        ends = accumulate(map(len, chinese_words(copy)), initial=0)
        return " ".join(line[start:end] for start, end in pairwise(ends))


class _Japanese(BaseTokenizer):
    def signature(self) -> str:
        self("日本")  # a missing extra is then reported by its name
        return f"ja-mecab-unidic-lite-{version('unidic-lite')}"

    def __call__(self, line: str) -> str:
        segmenter = SEGMENTERS["ja"]
        return " ".join(map(segmenter.text_of, segmenter.split(line)))


WORD_TOKENIZERS: dict[Language, type[BaseTokenizer]] = {
    Language.SIMPLIFIED: _Simplified,
    Language.TRADITIONAL: _Traditional,
    Language.JAPANESE: _Japanese,
    Language.SPACED: Tokenizer13a,
}


@cache
def _to_simplified() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
