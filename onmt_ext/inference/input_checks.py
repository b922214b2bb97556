"""Warnings about text that a model cannot read, from what its vocabulary shows of its training."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from onmt_ext.data.vocab import Vocabularies, is_filler
from onmt_ext.log import logger
from onmt_ext.text.scripts import count_scripts
from onmt_ext.text.tokens import SPECIALS, unescape

_UNKNOWN_SHARE = 0.2
_FOREIGN_SHARE = 0.1  # of training's letters; a script below it should not dominate the input
_ABSENT_SHARE = 0.02  # of the input's letters; training's main script should not be below it
# In characters. A name alone is no sign of another language, nor is a title all in kanji.
_EVIDENCE, _EVIDENCE_OF_ABSENCE = 8, 50
_COMMON_TOKENS = 200


class InputChecks:
    """Each warning is given once."""

    def __init__(self, vocabs: Vocabularies) -> None:
        self._vocab = vocab = vocabs.source
        # A shared vocabulary may be mostly in the target's script.
        self._is_shared = vocab.ids_to_tokens == vocabs.target.ids_to_tokens
        self._warned: set[str] = set()
        words = [t for t in vocab.ids_to_tokens if t not in SPECIALS and not is_filler(t)]
        self._trained: Counter[str] = Counter()
        for rank, token in enumerate(words[:_COMMON_TOKENS], 10):  # by frequency, so Zipf's law
            for script, letters in count_scripts(unescape(token)).items():
                self._trained[script] += letters * (100_000 // rank)

    def check(self, sentences: Sequence[list[str]], where: str) -> None:
        tokens = Counter(chain.from_iterable(sentences))
        findings = {"script": self._wrong_script(tokens), "unknown": self._unknown(tokens)}
        for kind, finding in findings.items():
            if finding and kind not in self._warned:
                self._warned.add(kind)
                logger.warning(f"{where}: {finding}")

    def _unknown(self, tokens: Counter[str]) -> str | None:
        unknown = Counter({token: n for token, n in tokens.items() if token not in self._vocab})
        characters = sum(len(token) * times for token, times in unknown.items())
        if characters < _EVIDENCE or unknown.total() < _UNKNOWN_SHARE * tokens.total():
            return None
        examples = ", ".join(repr(token[:20]) for token, _ in unknown.most_common(3))
        return (
            f"{unknown.total() / tokens.total():.0%} of the tokens are unknown to the model, such "
            f"as {examples}. Check the text's language, encoding and segmentation"
        )

    def _wrong_script(self, tokens: Counter[str]) -> str | None:
        given = count_scripts("".join(unescape(token) * times for token, times in tokens.items()))
        if given.total() < _EVIDENCE or not self._trained:
            return None
        ((main, _),), ((expected, _),) = given.most_common(1), self._trained.most_common(1)
        foreign = self._trained[main] < _FOREIGN_SHARE * self._trained.total()
        absent = not self._is_shared and given[expected] < _ABSENT_SHARE * given.total()
        if not (foreign or (absent and given.total() >= _EVIDENCE_OF_ABSENCE)):
            return None
        return (
            f"the text is mostly in {main} script, but the model was trained mostly on "
            f"{expected}. Is it in the model's source language?"
        )
