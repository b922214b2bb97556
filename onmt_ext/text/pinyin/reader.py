"""A syllable for each character of a text: from dictionaries, then rules, then a network."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

from onmt_ext.text.pinyin.dictionary import our_words, pieces, readings, usual_reading
from onmt_ext.text.pinyin.han_forms import ordinary, simplified
from onmt_ext.text.pinyin.place import Place
from onmt_ext.text.pinyin.polyphones import Question, choices, choose
from onmt_ext.text.pinyin.rules import PHRASE_RULES, RULES, SETTLED
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import unescape

# The network reads a sentence at a time, and a very long one in parts, which it can batch.
_SENTENCE = re.compile(r".{0,199}?(?:[。！？]|\Z)|.{100,199}[，,；;]|.{200}", re.DOTALL)


def cut(text: str) -> list[str]:
    """jieba's words, as text."""
    return list(map(unescape, SEGMENTERS["zh"].split(text)))


def read(texts: Sequence[list[str]], in_context: bool, cut_by: str | None) -> list[list[str]]:
    """Each text comes in parts, which matter only if they are jieba's words or the user's."""
    results: list[list[str]] = []
    questions: list[Question] = []
    asked: list[tuple[list[str], int]] = []  # where each question's answers go
    converted: list[tuple[str, str, list[str]]] = []
    for words in texts:
        written = "".join(words)
        usual = ordinary(written)
        text = simplified(usual)
        if cut_by == "space":
            words = list(_users_words(words, text))
        elif cut_by != "zh" or text != written:
            words = cut(text)
        syllables, doubts = _by_word(words, text, in_context and len(text) > 1)
        for start, question in _questions(text, doubts):
            questions.append(question)
            asked.append((syllables, start))
        if text != usual:
            converted.append((usual, text, syllables))
        results.append(syllables)
    answers = choose(questions)
    for (syllables, start), (_, places), answer in zip(asked, questions, answers, strict=True):
        for place, syllable in zip(places, answer, strict=True):
            syllables[start + place] = syllable
    for usual, text, syllables in converted:
        syllables[:] = map(_as_written, usual, text, syllables)
    return results


def _users_words(parts: list[str], text: str) -> Iterator[str]:
    """A word that the user has marked stays whole. Single characters may be parts of one."""
    spans = pairwise(accumulate(map(len, parts), initial=0))
    for is_single, run in groupby((text[a:b] for a, b in spans), key=lambda word: len(word) == 1):
        words = list(run)
        yield from cut("".join(words)) if is_single else words


def _by_word(words: list[str], text: str, in_context: bool) -> tuple[list[str], list[int]]:
    """The syllables, and the places that are left to the network."""
    syllables: list[str] = []
    doubts = []
    for index, word in enumerate(words):
        start = len(syllables)
        known, unsettled = _looked_up(word)
        syllables += known
        for offset, piece in unsettled if in_context else ():
            place = Place(text, start + offset, words, index, offset, piece, known[offset])
            if syllable := _by_rule(place):
                syllables[place.at] = syllable
            elif len(piece) == 1 and piece in choices():
                doubts.append(place.at)
    return syllables, doubts


@lru_cache(maxsize=1 << 18)
def _looked_up(word: str) -> tuple[list[str], list[tuple[int, str]]]:
    """The syllables, and the offsets that context may change, each with the piece it is in."""
    syllables: list[str] = []
    unsettled = []
    for piece, known in pieces(word):
        for offset, character in enumerate(piece, len(syllables)):
            if known:
                is_open = (piece, character) in PHRASE_RULES or (
                    character in "地得儿" and piece not in our_words()
                )
            else:
                is_open = character in RULES or (
                    character in choices() and character not in SETTLED
                )
            if is_open:
                unsettled.append((offset, piece))
        syllables += known or [usual_reading(piece)]
    return syllables, unsettled


def _by_rule(place: Place) -> str | None:
    character = place.text[place.at]
    if rule := PHRASE_RULES.get((place.piece, character)):
        return rule(place)
    # jieba may lack one of our words, and cut it in two: 子 网.
    if place.piece == character and character not in "地得":
        if joined := our_words().get(character + place.after) if place.after else None:
            return joined[0]
        if joined := our_words().get(place.before + character) if place.before else None:
            return joined[-1]
    return RULES[character](place) if character in RULES else None


def _questions(text: str, doubts: list[int]) -> Iterator[tuple[int, Question]]:
    """Each sentence that has a doubt, with where it starts."""
    done = 0
    for sentence in _SENTENCE.finditer(text) if doubts else ():
        start, end = sentence.span()
        first, done = done, bisect_left(doubts, end, done)
        if done > first:
            yield start, (sentence[0], [place - start for place in doubts[first:done]])


def _as_written(written: str, simple: str, syllable: str) -> str:
    """A Traditional character may say more than its Simplified form: 髮 is fa4, and 發 is fa1."""
    if written == simple or syllable.endswith("5"):
        return syllable
    possible = readings(written)
    if not possible or syllable in (*possible, usual_reading(written)):
        return syllable
    return next((other for other in possible if other[:-1] == syllable[:-1]), possible[0])
