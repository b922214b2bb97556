"""σ, the word-to-pinyin map: the one label that search gives each word of the vocabulary."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.loader import CorpusLoader
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.transforms.base import Example
from onmt_ext.data.transforms.labels import Pinyin
from onmt_ext.data.transforms.segmentation import Segment
from onmt_ext.data.transforms.subwords import Subwords
from onmt_ext.data.vocab import Vocab, is_filler
from onmt_ext.text.tokens import SPECIALS, UNK, strip_subword_marks

ReadingCounts = Counter[tuple[str, str]]  # of each word with each label


def count_readings(
    paths: Sequence[str], preprocessing: Preprocessing, vocab: Vocab
) -> ReadingCounts:
    """Of the vocabulary's words, in monolingual text that is cut and read as the target is."""

    def digest(examples: list[Example]) -> ReadingCounts:
        pairs = Counter(p for e in examples for p in zip(e.tgt or (), e.tgt_pinyin, strict=True))
        return Counter({pair: times for pair, times in pairs.items() if pair[0] in vocab})

    # The text stands in for a source too, which is left as it is.
    cutting = preprocessing.only(lambda step: isinstance(step, Segment | Subwords | Pinyin))
    cutting = replace(cutting, src_segmenter="space", n_src_feats=0)
    configs = [CorpusConfig(path, path, path, cutting) for path in paths]
    counts: ReadingCounts = Counter()
    for part in chain.from_iterable(CorpusLoader(training=False).load(configs, digest)):
        counts.update(part)
    return counts


def usual_readings(vocab: Vocab, counts: ReadingCounts, preprocessing: Preprocessing) -> list[str]:
    """Each token's most frequent reading, or if it never occurs, its reading by itself."""
    tokens = vocab.ids_to_tokens
    labels = {token: token for token in SPECIALS} | dict.fromkeys(filter(is_filler, tokens), UNK)
    words = [token for token in tokens if token not in labels]
    for (word, label), _ in counts.most_common():
        labels.setdefault(word, label)
    unheard = [word for word in words if word not in labels]
    converter = Pinyin.from_options(preprocessing.settings).converter
    labels.update(zip(unheard, converter.alone([*map(strip_subword_marks, unheard)]), strict=True))
    dealt = [labels[word] for word in words]
    if preprocessing.pinyin_shuffle:
        random.Random(preprocessing.pinyin_shuffle).shuffle(dealt)
    labels.update(zip(words, dealt, strict=True))
    return [labels[token] for token in tokens]
