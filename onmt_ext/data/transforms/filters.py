"""Transforms that drop pairs, and change none."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.errors import UsageError, needing_extra

_FOUR_IN_A_ROW = re.compile(r"([^0-9])\1\1\1")
# The identifier calls a fifth of short Mandarin lines Wu or Cantonese, so zh allows those too.
_CHINESE = ("wuu", "yue")


@dataclass(frozen=True, kw_only=True)
class FilterTooLong(Transform):
    """Drops a pair that has too many tokens on either side."""

    in_translation = False

    src_seq_length: int = option(192, "The most tokens that a source may have.", at_least=1)
    tgt_seq_length: int = option(
        192, "The most tokens that a target may have, counting <s> and </s>.", at_least=1
    )

    def apply(self, example: Example, context: Context) -> Example | None:
        if len(example.src) > self.src_seq_length:
            return None
        if example.tgt is not None and len(example.tgt) + 2 > self.tgt_seq_length:
            return None
        return example


@dataclass(frozen=True, kw_only=True)
class Clean(Transform):
    """Drops a pair that looks copied, repetitive, misaligned or in another script or language."""

    in_translation = False
    per_corpus = True

    src_eq_tgt: bool = option(True, "Drop a pair whose sides are the same.")
    same_char: bool = option(
        True, "Drop a pair with one character four times in a row, other than 0 to 9."
    )
    same_word: bool = option(True, "Drop a pair with a word or a phrase three times in a row.")
    scripts_ok: tuple[str, ...] = option(
        ("Latin", "Common"),
        "Drop a pair with a character outside these Unicode scripts. Add Han for Chinese; an empty "
        "list allows all.",
    )
    scripts_nok: tuple[str, ...] = option((), "Drop a pair with a character of these scripts.")
    src_tgt_ratio: float = option(
        2.0, "The most times longer that either side may be, in tokens plus one.", at_least=1
    )
    avg_tok_min: float = option(
        3.0, "The fewest characters per token on either side, counting spaces.", at_least=0
    )
    avg_tok_max: float = option(20.0, "The most characters per token, likewise.", at_least=0)
    langid: tuple[str, ...] = option(
        (), "Drop a pair with a side in none of these languages: en zh. It needs the extra langid."
    )

    def check(self) -> None:
        if self.avg_tok_min > self.avg_tok_max:
            raise UsageError("avg_tok_min must not be above avg_tok_max")

    def load(self, context: Context) -> None:
        _ = self._script_searches
        if self.langid:
            known = _language_identifier().labels
            if unknown := [code for code in self.langid if code not in known]:
                raise UsageError(
                    f"langid has the unknown language {unknown[0]}; "
                    f"choose from {' '.join(sorted(known))}"
                )

    def apply(self, example: Example, context: Context) -> Example | None:
        source, target = example.src, example.tgt
        if target is None:
            return example if self._is_clean(source) else None
        if self.src_eq_tgt and source == target:
            return None
        ratio = (len(source) + 1) / (len(target) + 1)
        if not 1 / self.src_tgt_ratio <= ratio <= self.src_tgt_ratio:
            return None
        return example if self._is_clean(source) and self._is_clean(target) else None

    def _is_clean(self, tokens: list[str]) -> bool:
        text = " ".join(tokens)
        if not text or not self.avg_tok_min <= len(text) / len(tokens) <= self.avg_tok_max:
            return False
        for search in self._script_searches:
            if search(text):
                return False
        if self.same_char and _FOUR_IN_A_ROW.search(text):
            return False
        if self.same_word and _has_phrase_thrice(text.split(" ")):
            return False
        if not self.langid:
            return True
        language, _ = _language_identifier().classify(text)
        return language in self.langid or (language in _CHINESE and "zh" in self.langid)

    @cached_property
    def _script_searches(self) -> list[Callable[[str], object]]:
        """Each finds a character that rules its text out."""
        import regex  # `re` knows no scripts

        searches: list[Callable[[str], object]] = []
        for name, negation in (("scripts_ok", "^"), ("scripts_nok", "")):
            properties = {script: rf"\p{{{script}}}" for script in getattr(self, name)}
            for script, pattern in properties.items():
                try:
                    # `regex` would take a malformed name for literal text.
                    is_known = re.fullmatch(r"\^?\w[\w =:&-]*", script) and regex.compile(pattern)
                except regex.error:
                    is_known = None
                if not is_known:
                    raise UsageError(f"{name} must name Unicode scripts, such as Han, not {script}")
            if properties:
                searches.append(regex.compile(f"[{negation}{''.join(properties.values())}]").search)
        return searches


@cache
def _language_identifier() -> Any:
    """One for all corpora."""
    with needing_extra("langid"):
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _has_phrase_thrice(words: list[str]) -> bool:
    """Whether the text has three copies in a row of a string that begins or ends with a space.

    That is OpenNMT-py's rule, by which `so no no not` has " no" thrice, and `no no no` nothing.
    Copies of `size` words make a stretch of `2 * size - 1` words that each recur `size` later, so
    one probe in so many finds it. That is O(n log n) probes, and at worst O(n²) steps from them.
    """
    repeats = len(words) - len(set(words))
    for size in range(1, (repeats + 1) // 2 + 1):
        # The outer space needs a word beyond it, and the far end has a word that is cut short.
        stretch, limit = 2 * size - 1, len(words) - size - 1
        for probe in range(stretch, limit, stretch):
            if words[probe] != words[probe + size]:
                continue
            first, end = probe, probe + 1
            while (
                first > max(1, probe - stretch + 1) and words[first - 1] == words[first - 1 + size]
            ):
                first -= 1
            while end < min(limit, probe + stretch) and words[end] == words[end + size]:
                end += 1
            for before in range(first - 1, end - stretch):
                after = before + stretch + 1
                if words[before].endswith(words[before + size]):
                    return True
                if words[after + size].startswith(words[after]):
                    return True
    return False
