"""Vocabularies, from a corpus and from vocabulary files in OpenNMT-py's format."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from onmt_ext.config.data import VocabConfig
from onmt_ext.data.corpus import TokenisedCorpus
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.sigma import count_readings, usual_readings
from onmt_ext.data.transforms.base import SourceFeature
from onmt_ext.data.vocab import Vocab, Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.text.cognates import chinese_form
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import PAD, SPECIALS, UNK


def count_tokens(corpus: TokenisedCorpus, config: VocabConfig) -> dict[Path, Counter[str]]:
    """What each vocabulary file would hold."""
    counts = {config.source_path: corpus.source.counts()}
    counts.setdefault(config.target_path, Counter()).update(corpus.target.counts())
    paths = config.feature_paths(len(corpus.features))
    return counts | {p: column.counts() for p, column in zip(paths, corpus.features, strict=True)}


def write_counts(path: Path, counts: Counter[str]) -> None:
    write_lines(path, (f"{token}\t{times}" for token, times in counts.most_common()))
    logger.info(f"Wrote {len(counts)} tokens to {path}")


def read_counts(path: Path) -> dict[str, float]:
    """Lines of a token and its count, or of a token alone, which no minimum frequency drops."""
    counts: dict[str, float] = {}
    for number, line in enumerate(read_lines(path), 1):
        # Not `split()`: in already segmented text a token can be U+3000, or hold a tab.
        if counted := re.fullmatch(r" *([^ ]+?)[ \t] *([0-9]+)[ \t]*", line):
            counts[counted[1]] = int(counted[2])
        elif re.search(r"[ \t]", token := line.strip(" \t")):
            raise UsageError(f"{path}, line {number}: expected a token, a tab and a count")
        elif token:
            counts[token] = math.inf
    return counts


def build_vocabularies(
    corpus: TokenisedCorpus,
    config: VocabConfig,
    preprocessing: Sequence[Preprocessing],
    copies: bool,
) -> Vocabularies:
    """Use the vocabulary files that exist, and count the rest. `copies` is for the pointer."""
    counts: dict[Path, dict[str, float]] = {}
    for path, counted in count_tokens(corpus, config).items():
        if path.exists():
            logger.info(f"Using the vocabulary {path}")
            counts[path] = read_counts(path)
            if counts[path].keys().isdisjoint(counted):
                raise UsageError(f"the vocabulary {path} has none of the corpus's tokens")
        else:
            counts[path] = dict(counted.most_common())
            if config.src_vocab or config.tgt_vocab:  # unasked, a file could only go stale
                write_counts(path, counted)

    def words(path: Path, size: int, min_frequency: int, specials: list[str]) -> Vocab:
        frequent = [token for token, times in counts[path].items() if times >= min_frequency]
        tokens = list(dict.fromkeys([*config.default_specials, *specials, *frequent]))
        return Vocab(tokens[: size or None], config.vocab_size_multiple)

    src_specials, tgt_specials = _special_tokens(preprocessing)
    if config.share_vocab:
        src_specials += tgt_specials
    source = words(
        config.source_path, config.src_vocab_size, config.src_words_min_frequency, src_specials
    )
    target = source
    if not config.share_vocab:
        target = words(
            config.target_path, config.tgt_vocab_size, config.tgt_words_min_frequency, tgt_specials
        )
    values = [[*SPECIALS, *counts[path]] for path in config.feature_paths(len(corpus.features))]
    for index, name in enumerate(preprocessing[0].features, preprocessing[0].n_src_feats):
        values[index] += cast(SourceFeature, preprocessing[0].step(name)).labels
    features = tuple(Vocab(tokens, config.vocab_size_multiple) for tokens in values)
    vocabs = Vocabularies(source, target, features, start_token=config.decoder_start_token)
    if copies:
        vocabs = replace(vocabs, copies=tuple(target(_copies(source, target, preprocessing[0]))))
    if corpus.pinyin is None:
        return vocabs

    heard = corpus.target.counts_beside(corpus.pinyin)
    heard += count_readings(config.pinyin_text, preprocessing[0], target)
    readings = usual_readings(target, heard, preprocessing[0])
    pinyin = _pinyin_vocab(readings, corpus.pinyin.counts(), config)
    return replace(vocabs, pinyin=pinyin, sigma=tuple(pinyin(readings)))


def _special_tokens(configs: Sequence[Preprocessing]) -> tuple[list[str], list[str]]:
    """Tokens that the transforms need in the source vocabulary, and in the target's."""
    pairs = [config.step(name).specials() for config in configs for name in config.transforms]
    source, target = ({token for pair in pairs for token in pair[side]} for side in (0, 1))
    return sorted(source), sorted(target)


def _copies(source: Vocab, target: Vocab, preprocessing: Preprocessing) -> Iterator[str]:
    """What the pointer writes for each source token: a target token, or padding for nothing."""
    read = SEGMENTERS[preprocessing.src_segmenter].text_of
    write = SEGMENTERS[preprocessing.tgt_segmenter].token_of
    for token in source.ids_to_tokens:
        form = None if token in SPECIALS else chinese_form(read(token))
        if form and write(form) in target:
            yield write(form)
        else:  # a known word that training never copied must not pass for an unknown one
            yield UNK if token == UNK else PAD


def _pinyin_vocab(readings: list[str], counts: Counter[str], config: VocabConfig) -> Vocab:
    """Every label that σ needs, then those of words outside the vocabulary, by frequency.

    It obeys the target's limits, so that where words are unknown some labels are too. Otherwise
    σ(<unk>) would never be trained, and the phonetic decoder would veto every unknown word.
    """
    frequent = [label for label, n in counts.most_common() if n >= config.tgt_words_min_frequency]
    needed = dict.fromkeys([*SPECIALS, *readings])
    size = max(len(needed), config.tgt_vocab_size) if config.tgt_vocab_size else None
    return Vocab(list(needed | dict.fromkeys(frequent))[:size], config.vocab_size_multiple)
