"""The options that say where a run's text is, and how it becomes tokens and ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from onmt_ext.config.option import REQUIRED, Config, option
from onmt_ext.errors import UsageError
from onmt_ext.text.lines import text_encoding
from onmt_ext.text.tokens import BOS, SPECIALS

SegmenterName = Literal["space", "char", "han", "zh", "ja", "en"]


@dataclass(frozen=True, kw_only=True)
class Encodings(Config):
    encoding: tuple[str, ...] = option(
        ("utf-8",),
        "The encoding of the input, such as cp932, gb18030 or utf-16: one for both sides, or one "
        "for each. Output is always UTF-8.",
        parse=text_encoding,
    )


@dataclass(frozen=True, kw_only=True)
class DataConfig(Encodings):
    """Corpora"""

    data: Mapping[str, Any] = option(
        REQUIRED,
        "The corpora by name, each with path_src and path_tgt, and optionally its own weight, "
        "encoding and transforms. The one named valid is for validation.",
    )
    skip_empty_level: Literal["silent", "warning", "error"] = option(
        "warning", "With error, a pair with an empty side stops the run. Otherwise it is counted."
    )


@dataclass(frozen=True)
class PreprocessingConfig(Config):
    """Preprocessing"""

    transforms: tuple[str, ...] = option(
        (), "The steps from a line to tokens and features, in order.", common=True
    )
    src_segmenter: SegmenterName = option("space", "How the segment transform cuts the source.")
    tgt_segmenter: SegmenterName = option("space", "How the segment transform cuts the target.")
    n_src_feats: int = option(
        0,
        "The number of inline features, as in word￨value. Those that transforms add, such as "
        "radicals, come on top.",
        at_least=0,
    )
    src_feats_defaults: str | None = option(None, "The features of a word that has none inline.")


@dataclass(frozen=True, kw_only=True)
class SharedVocab(Config):
    share_vocab: bool = option(False, "Use the source's vocabulary and subwords for both sides.")


@dataclass(frozen=True, kw_only=True)
class ModelName(Config):
    save_model: str = option(
        "model", "What the names of checkpoints begin with, such as runs/x/model.", common=True
    )


@dataclass(frozen=True, kw_only=True)
class VocabConfig(SharedVocab, ModelName):
    """Vocabularies"""

    src_vocab: str | None = option(
        None, "The source's vocabulary file. A missing one is counted from the corpus."
    )
    tgt_vocab: str | None = option(None, "The target's vocabulary file, likewise.")
    reuse_vocab: bool = option(False, "Use vocabulary files that we counted from other text.")
    src_vocab_size: int = option(32768, "The most source tokens to keep; 0 is all.", at_least=0)
    tgt_vocab_size: int = option(32768, "The most target tokens to keep; 0 is all.", at_least=0)
    src_words_min_frequency: int = option(0, "A rarer source token is unknown.")
    tgt_words_min_frequency: int = option(0, "A rarer target token is unknown.")
    vocab_size_multiple: int = option(8, "Fill vocabularies to a multiple of this.", at_least=1)
    default_specials: tuple[str, ...] = option(SPECIALS, "The first tokens of a vocabulary.")
    decoder_start_token: str = option(BOS, "The token that a decoder reads first.")
    pinyin_text: tuple[str, ...] = option(
        (),
        "Chinese text in which to count each word's usual reading, beside the targets.",
        names_file=True,
    )

    def check(self) -> None:
        if not {*SPECIALS, self.decoder_start_token} <= {*self.default_specials}:
            needed = " ".join(SPECIALS)
            raise UsageError(f"default_specials must have {needed} and decoder_start_token")

    @property
    def source_path(self) -> Path:
        return Path(self.src_vocab or f"{self.save_model}.vocab.src")

    @property
    def target_path(self) -> Path:
        if self.share_vocab:
            return self.source_path
        return Path(self.tgt_vocab or f"{self.save_model}.vocab.tgt")

    def feature_paths(self, count: int) -> list[Path]:
        return [Path(f"{self.source_path}_feat{index}") for index in range(count)]


@dataclass(frozen=True, kw_only=True)
class CountingConfig(Config):
    """Counting"""

    n_sample: int = option(0, "The pairs of each corpus to count; 0 or -1 is all.", common=True)
    overwrite: bool = option(False, "Replace vocabulary files that exist.", common=True)
