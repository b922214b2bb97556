"""The options of translating."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from onmt_ext.config.option import Config, option
from onmt_ext.errors import UsageError
from onmt_ext.text.tokens import MAX_TOKENS

DEFAULT_PHONETIC_ALPHA = 0.5

_MAX_WEIGHT = 1_000_000  # so that scores stay finite
_MAX_LENGTH = 2048  # far past anything that a model has learnt to write
_MAX_LENGTH_WITH_RATIO = 250  # OpenNMT-py's


@dataclass(frozen=True)
class SearchConfig(Config):
    """The search"""

    beam_size: int = option(
        5, "The hypotheses kept, up to 1,000; 1 is greedy.", at_least=1, at_most=1000, common=True
    )
    n_best: int = option(1, "The translations of each line, at most beam_size.", common=True)
    min_length: int = option(0, "The fewest tokens in a translation.")
    end_penalty: float = option(
        0.0,
        "Taken off the log-probability of ending. About 2 mends output that is too short.",
        common=True,
    )
    ban_unk_token: bool = option(False, "Never write the unknown token.")
    length_penalty: Literal["none", "wu", "avg"] = option(
        "avg", "Divide a score by nothing, by Wu's (5 + length) / 6, or by the length."
    )
    alpha: float = option(1.0, "The power to which that divisor is raised.")
    coverage_penalty: Literal["none", "wu", "summary"] = option(
        "none", "Rank finished hypotheses lower for attending too little (wu) or too much."
    )
    beta: float = option(0.0, "The weight of the coverage penalty.")
    block_ngram_repeat: int = option(0, "Never repeat an n-gram of this length.", at_least=0)
    ignore_when_blocking: tuple[str, ...] = option((), "Tokens whose n-grams may repeat.")
    random_sampling_topk: int = option(
        0, "Draw beam_size samples from so many likeliest tokens, or with -1 from all."
    )
    random_sampling_topp: float = option(
        0.0, "Draw from the likeliest tokens up to this probability.", at_least=0, at_most=1
    )
    random_sampling_temp: float = option(1.0, "The temperature of sampling.", at_least=0)

    def check(self) -> None:
        if not 1 <= self.n_best <= self.beam_size:
            raise UsageError(f"n_best {self.n_best} must be from 1 to beam_size, {self.beam_size}")
        if self.beta and self.coverage_penalty == "none":
            raise UsageError("beta needs a coverage_penalty")
        if self.ignore_when_blocking and not self.block_ngram_repeat:
            raise UsageError("ignore_when_blocking needs block_ngram_repeat")
        if self.random_sampling_temp != 1 and not self.samples:
            raise UsageError("random_sampling_temp needs random_sampling_topk (-1 for all) or topp")

    @property
    def samples(self) -> bool:
        return bool(self.random_sampling_topk or self.random_sampling_topp)


@dataclass(frozen=True)
class TranslatorConfig(Config):
    """The translator"""

    phonetic_alpha: float | None = option(
        None,
        f"The weight of the pinyin decoder: {DEFAULT_PHONETIC_ALPHA} if the model has one. At 0 it "
        "is not computed.",
        at_least=0,
        at_most=_MAX_WEIGHT,
        common=True,
    )
    replace_unk: bool = option(
        False, "Replace the unknown token by the source token that it attends to.", common=True
    )
    phrase_table: str = option("", "Lines of source|||target, for replace_unk to look in first.")
    max_length: int | None = option(
        None,
        "The most tokens in a translation. By default, twice the source's characters plus 20, and "
        f"{_MAX_LENGTH:,} at most.",
        at_least=1,
        at_most=MAX_TOKENS,
    )
    max_length_ratio: float | None = option(
        None,
        "Cap a translation at so many times its source's tokens, plus 5. 0 leaves only max_length, "
        f"which is then {_MAX_LENGTH_WITH_RATIO} by default.",
    )
    batch_size: int = option(128, "The size of a batch, in batch_type.", at_least=1)
    batch_type: Literal["sents", "tokens"] = option("sents", "Count sentences, or padded tokens.")
    precision: Literal["fp32", "bf16", "int8"] = option(
        "fp32",
        "The precision of multiplying by weights. bf16 and int8 change some lines, for speed.",
        common=True,
    )
    gpu: int = option(-1, "The index of a GPU; -1 is the CPU.", common=True)
    split_length: int | None = option(
        None,
        "Split a line of more tokens than this into sentences; 0 never splits. By default, the "
        "length that one training pair in a hundred exceeded.",
        at_least=0,
    )
    avg_raw_probs: bool = option(False, "An ensemble averages probabilities, not their logs.")
    attn_debug: bool = option(False, "Keep each translation's attention; the command logs it.")
    seed: int = option(-1, "The seed of sampling; -1 draws one.")
    scorers: Mapping[str, float] = option(
        {},
        "Plug-in scorers, each with its weight: no_repeats=2.",
        at_least=-_MAX_WEIGHT,
        at_most=_MAX_WEIGHT,
    )

    def check(self) -> None:
        if self.phrase_table and not self.replace_unk:
            raise UsageError("-phrase_table needs -replace_unk")

    def length_cap(self, source: list[str]) -> int:
        """The most tokens that a translation of these source tokens may have."""
        if self.max_length_ratio is None:  # by characters: a word can take many Chinese tokens
            return min(2 * sum(map(len, source)) + 20, self.max_length or _MAX_LENGTH)
        cap = self.max_length or _MAX_LENGTH_WITH_RATIO
        if self.max_length_ratio > 0:
            return min(cap, int(len(source) * self.max_length_ratio + 5))
        return cap


@dataclass(frozen=True, kw_only=True)
class ModelsConfig(Config):
    """What to load, for the commands that translate."""

    model: tuple[str, ...] = option((), "A checkpoint, or several for an ensemble.", common=True)
    tgt_file_prefix: bool = option(
        False, "A given target is how its translation must begin, and not one to score."
    )
