"""`-replace_unk`: an unknown word becomes the attended source word, looked up or else copied."""

import unicodedata

from torch import Tensor

from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.text.cognates import chinese_form
from onmt_ext.text.lines import read_lines
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import SPACE, UNK, strip_subword_marks


class UnknownWords:
    def __init__(
        self, preprocessing: Preprocessing, phrase_table: str, vocabs: Vocabularies
    ) -> None:
        self.vocabs = vocabs
        self.source = SEGMENTERS[preprocessing.src_segmenter]
        self.target = SEGMENTERS[preprocessing.tgt_segmenter]
        self.has_subwords = preprocessing.has_subwords
        self.phrases = read_phrase_table(phrase_table) if phrase_table else {}
        if "nfkc" in preprocessing.transforms:  # as the source is
            self.phrases = {unicodedata.normalize("NFKC", k): v for k, v in self.phrases.items()}
        # Chinese words join with no space, which would make NewYork of two copied words.
        self.spaces_latin_words = (
            preprocessing.src_segmenter != "char" and preprocessing.tgt_segmenter in ("zh", "han")
        )

    def replace(self, tokens: list[str], source: list[str], attention: Tensor) -> list[str]:
        """`attention` is (steps, source). It may have a last step, for </s>, that tokens lack."""
        points = bool(self.vocabs.copies)
        # A pointer's <unk> is one of the source's unknown words, and by preference a fresh one.
        bonus = attention.new_tensor([2 * (points and t not in self.vocabs.source) for t in source])
        replaced: list[str] = []
        for index, token in enumerate(tokens):
            if token == UNK:
                position = int((attention[index] + bonus).argmax())
                bonus[position].clamp_(max=1)
                word = self.source.text_of(source[position])
                key = strip_subword_marks(word) if self.has_subwords else word
                copy = (chinese_form(word) if points else None) or word
                token = self.target.token_of(self.phrases.get(key, copy))
            beside_a_copy = index > 0 and UNK in tokens[index - 1 : index + 1]
            if self.spaces_latin_words and beside_a_copy and _letters_meet(replaced[-1], token):
                token = SPACE + token  # not a token more, which would have no row of attention
            replaced.append(token)
        return replaced


def read_phrase_table(path: str) -> dict[str, str]:
    """Lines of `source|||target`."""
    table = {}
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            sides = [side.strip() for side in line.split("|||")]
            if len(sides) != 2:
                raise UsageError(f"{path}, line {number}: expected source|||target")
            table[sides[0]] = sides[1]
    return table


def _letters_meet(left: str, right: str) -> bool:
    return all(letter.isupper() or letter.islower() for letter in (left[-1:], right[:1]))
