"""The tokenizer's options, under pyonmttok's names, and the combinations that it refuses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from onmt_ext.errors import UsageError, nearest
from onmt_ext.text.tokens import JOINER

MODES = ("conservative", "aggressive", "char", "space", "none")

_NEEDS = {"joiner_new": "joiner_annotate", "spacer_new": "spacer_annotate"}
_EXCLUSIVE = (
    ("joiner_annotate", "spacer_annotate"),
    ("with_separators", "joiner_annotate"),
    ("with_separators", "spacer_annotate"),
    ("case_feature", "case_markup"),
)
# By the type of an option's default: the types that it takes, and how a message puts that.
_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((int,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    str: ((str,), "text"),
    tuple: ((list, tuple), "a list of strings"),
}
_LOCALE = re.compile(r"([a-z]{2,3})(?:[-_@.].*)?")


@dataclass(frozen=True)
class Options:
    mode: str = ""
    lang: str = ""
    no_substitution: bool = False
    with_separators: bool = False
    allow_isolated_marks: bool = False

    case_feature: bool = False
    case_markup: bool = False
    soft_case_regions: bool = False

    joiner: str = JOINER
    joiner_annotate: bool = False
    joiner_new: bool = False
    support_prior_joiners: bool = False
    spacer_annotate: bool = False
    spacer_new: bool = False
    preserve_placeholders: bool = False
    preserve_segmented_tokens: bool = False

    segment_case: bool = False
    segment_numbers: bool = False
    segment_alphabet: Sequence[str] = ()
    segment_alphabet_change: bool = False

    bpe_dropout: float = 0.0
    sp_nbest_size: int = 0
    sp_alpha: float = 0.1
    vocabulary: Sequence[str] = ()
    vocabulary_threshold: int = 0
    bpe_vocab_threshold: int = 50  # of bpe_vocab_path, an old spelling; so it has no effect

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        """What is None or empty keeps its default."""
        defaults = {field.name: field.default for field in fields(cls)}
        for name, value in given.items():
            if name not in defaults:
                raise UsageError(
                    f"the tokenizer has no option {name}; the nearest is {nearest(name, defaults)}"
                )
            types, wanted = _TYPES[type(defaults[name])]
            items = value if isinstance(value, list | tuple) else ()
            is_valid = isinstance(value, types) and all(isinstance(item, str) for item in items)
            if value is not None and not is_valid:
                raise UsageError(f"the tokenizer's {name} must be {wanted}, not {value!r}")
        options = cls(**{name: value for name, value in given.items() if value not in (None, "")})
        options._check()
        return options

    @property
    def samples(self) -> bool:
        is_best = self.sp_nbest_size == 0 or (self.sp_nbest_size, self.sp_alpha) == (1, 0)
        return self.bpe_dropout > 0 or not is_best

    @cached_property
    def language(self) -> str:
        """Without its region, as tr of tr_TR."""
        return match[1] if (match := _LOCALE.fullmatch(self.lang.lower())) else ""

    def _check(self) -> None:
        if self.mode not in MODES:
            wrong = f", not {self.mode}" if self.mode else ""
            raise UsageError(f"the tokenizer needs a mode, one of {', '.join(MODES)}{wrong}")
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise UsageError(f"the tokenizer's {name} needs {needed}")
        for one, other in _EXCLUSIVE:
            if getattr(self, one) and getattr(self, other):
                raise UsageError(f"the tokenizer takes {one} or {other}, not both")
        if self.case_markup and self.mode in ("space", "none"):
            raise UsageError(f"case_markup cuts at changes of case, which mode {self.mode} cannot")
        if self.support_prior_joiners and len(self.joiner) > 1:
            raise UsageError("support_prior_joiners needs a joiner of one character")
        if self.lang and not self.language:
            raise UsageError(f"the tokenizer's lang must be a code such as en, not {self.lang}")
