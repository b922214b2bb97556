"""Vocabularies, from a corpus and from vocabulary files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import filterfalse, repeat
from pathlib import Path
from typing import cast

from onmt_ext.config.data import VocabConfig
from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.corpus import TokenisedCorpus
from onmt_ext.data.fingerprint import Fingerprint
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.sigma import count_readings, usual_readings
from onmt_ext.data.transforms.base import SourceFeature
from onmt_ext.data.vocab import Vocab, Vocabularies, is_filler
from onmt_ext.data.vocabulary_files import (
    counted_from,
    counting_fingerprint,
    read_counts,
    write_counts,
)
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.text.cognates import chinese_form
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import PAD, SPECIALS, UNK


def count_tokens(corpus: TokenisedCorpus, config: VocabConfig) -> dict[Path, Counter[str]]:
    """What each vocabulary file would hold."""
    counts = {config.source_path: corpus.source.counts()}
    counts.setdefault(config.target_path, Counter()).update(corpus.target.counts())
    paths = config.feature_paths(len(corpus.features))
    return counts | {p: column.counts() for p, column in zip(paths, corpus.features, strict=True)}


def origins(
    corpora: Sequence[CorpusConfig], config: VocabConfig
) -> dict[Path, Callable[[], Fingerprint]]:
    """For each vocabulary file, what it would be counted from."""
    of_words, of_features = (
        cache(partial(counting_fingerprint, corpora, f)) for f in (False, True)
    )
    features = config.feature_paths(corpora[0].preprocessing.feature_count)
    return dict.fromkeys((config.source_path, config.target_path), of_words) | dict.fromkeys(
        features, of_features
    )


def write_missing(
    corpus: TokenisedCorpus, corpora: Sequence[CorpusConfig], config: VocabConfig
) -> None:
    """The files that the configuration names. Unasked, a file could only go stale."""
    if config.src_vocab or config.tgt_vocab:
        sources = origins(corpora, config)
        for path, counts in count_tokens(corpus, config).items():
            if not path.exists():
                write_counts(path, counts, sources[path]())


def _counts_to_use(
    corpus: TokenisedCorpus, corpora: Sequence[CorpusConfig], config: VocabConfig, grows: bool
) -> dict[Path, dict[str, float]]:
    counts: dict[Path, dict[str, float]] = {}
    sources = origins(corpora, config)
    for path, counted in count_tokens(corpus, config).items():
        counts[path] = dict(counted.most_common())
        if not path.exists():
            continue
        origin = None if config.reuse_vocab else counted_from(path)
        if changes := "; ".join(sources[path]().changes_since(origin) if origin else ()):
            if (config.src_vocab or config.tgt_vocab) and not grows:
                raise UsageError(
                    f"{path} was counted from other text: {changes}. Count it again with "
                    "onmt_build_vocab -overwrite, or set reuse_vocab to use it as it is"
                )
            logger.info(f"Counting afresh, and not using {path}: {changes}")
            continue
        logger.info(f"Using the vocabulary {path}")
        listed = read_counts(path)
        if grows:  # the file may well be the one that the checkpoint was trained with
            listed = {t: max(listed.get(t, 0), counted[t]) for t in counts[path] | listed}
        elif listed.keys().isdisjoint(counted):
            raise UsageError(f"the vocabulary {path} has none of the corpus's tokens")
        counts[path] = listed
    return counts


def build_vocabularies(
    corpus: TokenisedCorpus,
    corpora: Sequence[CorpusConfig],
    config: VocabConfig,
    copies: bool = False,
    old: Vocabularies | None = None,
) -> Vocabularies:
    """From the files that exist, and otherwise from the corpus. `copies` is for the pointer.

    The tokens of `old` all stay, with their ids and their pinyin, and the others join them.
    """
    counts = _counts_to_use(corpus, corpora, config, grows=old is not None)
    preprocessing = [corpus.preprocessing for corpus in corpora]

    def joined(kept: Vocab | None, tokens: Iterable[str]) -> Vocab:
        earlier = filterfalse(is_filler, kept.ids_to_tokens if kept else ())
        return Vocab([*earlier, *filterfalse(is_filler, tokens)], config.vocab_size_multiple)

    def words(path: Path, size: int, min_frequency: int, specials: list[str]) -> list[str]:
        frequent = [token for token, times in counts[path].items() if times >= min_frequency]
        tokens = list(dict.fromkeys([*config.default_specials, *specials, *frequent]))
        return tokens[: size or None]

    src_specials, tgt_specials = _special_tokens(preprocessing)
    if config.share_vocab:
        src_specials += tgt_specials
    tokens = words(
        config.source_path, config.src_vocab_size, config.src_words_min_frequency, src_specials
    )
    if config.share_vocab and old:
        tokens = old.target.ids_to_tokens + tokens
    source = target = joined(old.source if old else None, tokens)
    if not config.share_vocab:
        tokens = words(
            config.target_path, config.tgt_vocab_size, config.tgt_words_min_frequency, tgt_specials
        )
        target = joined(old.target if old else None, tokens)
    values = [[*SPECIALS, *counts[path]] for path in config.feature_paths(len(corpus.features))]
    for index, name in enumerate(preprocessing[0].features, preprocessing[0].n_src_feats):
        values[index] += cast(SourceFeature, preprocessing[0].step(name)).labels
    features = tuple(map(joined, old.features if old else repeat(None), values))
    vocabs = Vocabularies(source, target, features, start_token=config.decoder_start_token)
    if copies:
        vocabs = replace(vocabs, copies=tuple(target(_copies(source, target, preprocessing[0]))))
    if corpus.pinyin is None:
        return vocabs

    heard = corpus.target.counts_beside(corpus.pinyin)
    heard += count_readings(config.pinyin_text, preprocessing[0], target)
    readings = usual_readings(target, heard, preprocessing[0])
    if old and old.pinyin:
        for token, label in zip(old.target.ids_to_tokens, old.sigma, strict=True):
            if not is_filler(token):
                readings[target[token]] = old.pinyin.ids_to_tokens[label]
    labels = _pinyin_labels(readings, corpus.pinyin.counts(), config)
    pinyin = joined(old.pinyin if old else None, labels)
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


def _pinyin_labels(readings: list[str], counts: Counter[str], config: VocabConfig) -> list[str]:
    """Every label that σ needs, then those of words outside the vocabulary, by frequency.

    It obeys the target's limits, so that where words are unknown some labels are too. Otherwise
    σ(<unk>) would never be trained, and the phonetic decoder would veto every unknown word.
    """
    frequent = [label for label, n in counts.most_common() if n >= config.tgt_words_min_frequency]
    needed = dict.fromkeys([*SPECIALS, *readings])
    size = max(len(needed), config.tgt_vocab_size) if config.tgt_vocab_size else None
    return list(needed | dict.fromkeys(frequent))[:size]
