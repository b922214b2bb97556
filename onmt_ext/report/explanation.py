"""All that the page shows of one text."""

import math
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from torch import Tensor

from onmt_ext.inference.translation import Translation
from onmt_ext.inference.translator import Translator
from onmt_ext.text.radicals import radical
from onmt_ext.text.scripts import count_scripts
from onmt_ext.text.tokens import EOS, unescape

_SHOWN = 5  # translations, unless more were asked for
_LARGEST_MAP = 20_000  # cells
_SHADES = 9


class Glossed(NamedTuple):
    text: str
    gloss: str  # a radical or pinyin, or nothing


class AttentionMap(NamedTuple):
    decoder: str
    columns: list[str]
    rows: list[tuple[str, list[int]]]  # a label, and each column's shade


class Change(NamedTuple):
    before: str
    after: str  # the same, where nothing changed


class Explanation(NamedTuple):
    language: str
    source: list[Glossed]
    target: list[Glossed]
    n_best: list[Translation]
    maps: list[AttentionMap]
    alpha: float | None  # None for a model with no phonetic decoder
    changes: list[Change]  # from the translation at α = 0


def explain(
    translator: Translator,
    texts: Sequence[str],
    prefixes: Sequence[str] = (),
    phonetic_alpha: float | None = None,
) -> list[Explanation]:
    alpha = translator.phonetic_alpha if phonetic_alpha is None else phonetic_alpha
    count = max(translator.search.n_best, min(_SHOWN, translator.search.beam_size))
    results = translator.translate(
        texts, phonetic_alpha=alpha, n_best=count, attention=True, prefixes=prefixes
    )
    unaided, has_radicals = results, "radicals" in translator.preprocessing.transforms
    if alpha:
        unaided = translator.translate(texts, phonetic_alpha=0, n_best=1, prefixes=prefixes)
    return [
        Explanation(
            _language(text),
            [Glossed(c, radical(c) if has_radicals or _is_cjk(c) else "") for c in text],
            _with_pinyin(best),
            [entry for entry in (best, *best.alternatives) if entry.score > -math.inf],
            [chart for piece in best.pieces or [best] for chart in _maps(piece)],
            alpha,
            _changes(plain.text, best.text),
        )
        for text, best, plain in zip(texts, results, unaided, strict=True)
    ]


def _is_cjk(text: str) -> bool:
    return not {"Han", "kana"}.isdisjoint(count_scripts(text))


def _language(text: str) -> str:
    """It picks the glyphs of Han characters. An empty one is HTML's for unknown."""
    return "ja" if _is_cjk(text) else ""


def _with_pinyin(translation: Translation) -> list[Glossed]:
    """The text as it is, with each Chinese token's reading wherever that token is found in it."""
    parts, rest = [], translation.text
    for token, label in zip(translation.tokens, translation.pinyin, strict=True):
        word = unescape(token).removesuffix("@@").strip()
        if _is_cjk(word) and word in rest:
            before, _, rest = rest.partition(word)
            parts += [Glossed(before, ""), Glossed(word, _tone_marks(label))]
    return [part for part in (*parts, Glossed(rest, "")) if part.text]


def _tone_marks(label: str) -> str:
    from pypinyin.contrib.tone_convert import to_tone  # slow to load

    return "".join(to_tone(syllable.rstrip("5")) for syllable in re.findall("[a-zê]+[1-5]", label))


def _maps(piece: Translation) -> list[AttentionMap]:
    def chart(decoder: str, labels: Sequence[str], weights: Tensor) -> AttentionMap:
        shades = (weights.float().sqrt() * _SHADES).round().int().tolist()
        rows = list(zip([*labels, EOS], shades, strict=False))
        return AttentionMap(decoder, list(map(unescape, piece.source_tokens)), rows)

    words, sounds = piece.attention, piece.phonetic_attention
    if words is None or words.numel() > _LARGEST_MAP:
        return []
    maps = [chart("Word decoder", list(map(unescape, piece.tokens)), words)]
    if sounds is not None:
        labels = [_tone_marks(label) or label for label in piece.pinyin]
        maps.append(chart("Phonetic decoder", labels, sounds))
    return maps


def _changes(before: str, after: str) -> list[Change]:
    if before == after:
        return []
    spans = SequenceMatcher(None, before, after).get_opcodes()
    return [Change(before[a:b], after[c:d]) for _, a, b, c, d in spans]
