"""The options of translation. Fields mean what the flags of the same names mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from onmt_ext.config import Config, require_among, require_at_least
from onmt_ext.errors import UsageError
from onmt_ext.preprocessing.pipeline import MAX_TOKENS

DEFAULT_PHONETIC_ALPHA = 0.5

_MAX_ALPHA = 1_000_000  # so that scores stay finite
_MAX_LENGTH = 2048  # far past anything that a model has learnt to write
_STOCK_MAX_LENGTH = 250


@dataclass(frozen=True)
class SearchConfig(Config):
    beam_size: int = 5
    n_best: int = 1
    min_length: int = 0
    end_penalty: float = 0.0
    ban_unk_token: bool = False
    length_penalty: str = "avg"
    alpha: float = 1.0
    coverage_penalty: str = "none"
    beta: float = 0.0
    block_ngram_repeat: int = 0
    ignore_when_blocking: Sequence[str] = ()
    random_sampling_topk: int = 0
    random_sampling_topp: float = 0.0
    random_sampling_temp: float = 1.0

    def __post_init__(self) -> None:
        require_at_least(self, 1, "beam_size")
        require_at_least(self, 0, "block_ngram_repeat")
        require_among(self, "length_penalty", "none", "wu", "avg")
        require_among(self, "coverage_penalty", "none", "wu", "summary")
        if not 1 <= self.n_best <= self.beam_size:
            raise UsageError(f"n_best {self.n_best} must be from 1 to beam_size, {self.beam_size}")
        if not math.isfinite(self.end_penalty):
            raise UsageError(f"end_penalty must be finite, not {self.end_penalty}")
        if not (0 <= self.random_sampling_topp <= 1 and 0 <= self.random_sampling_temp < math.inf):
            raise UsageError("random_sampling_topp is from 0 to 1, and its temp is 0 or more")
        if self.random_sampling_temp != 1 and not self.samples:
            raise UsageError("random_sampling_temp needs random_sampling_topk (-1 for all) or topp")

    @property
    def samples(self) -> bool:
        return bool(self.random_sampling_topk or self.random_sampling_topp)


@dataclass(frozen=True)
class TranslatorConfig(Config):
    phonetic_alpha: float | None = None
    replace_unk: bool = False
    phrase_table: str = ""
    max_length: int | None = None
    max_length_ratio: float | None = None
    batch_size: int = 128
    batch_type: str = "sents"
    precision: str = "fp32"
    gpu: int = -1
    split_length: int | None = None
    avg_raw_probs: bool = False
    attn_debug: bool = False
    seed: int = -1

    def __post_init__(self) -> None:
        require_at_least(self, 1, "batch_size", "max_length")
        require_at_least(self, 0, "split_length")
        require_among(self, "precision", "fp32", "bf16", "int8")
        require_among(self, "batch_type", "sents", "tokens")
        if self.phrase_table and not self.replace_unk:
            raise UsageError("-phrase_table needs -replace_unk")
        if not 0 <= (self.phonetic_alpha or 0) <= _MAX_ALPHA:
            raise UsageError(f"phonetic_alpha must be 0 or more, and {_MAX_ALPHA:,} at most")
        if (self.max_length or 0) > MAX_TOKENS:
            raise UsageError(f"max_length can be {MAX_TOKENS} at most")

    def length_cap(self, source: list[str]) -> int:
        """The most tokens that a translation of these source tokens may have."""
        if self.max_length_ratio is None:  # by characters: a word can take many Chinese tokens
            return min(2 * sum(map(len, source)) + 20, self.max_length or _MAX_LENGTH)
        cap = self.max_length or _STOCK_MAX_LENGTH
        if self.max_length_ratio > 0:
            return min(cap, int(len(source) * self.max_length_ratio + 5))
        return cap
