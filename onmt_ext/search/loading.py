"""From files and options to a translator."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import UsageError
from onmt_ext.preprocessing.config import FOR_TRANSLATION, Preprocessing
from onmt_ext.search.config import SearchConfig, TranslatorConfig
from onmt_ext.search.translator import Translator

# Left unset, these are the checkpoint's.
PREPROCESSING_OPTIONS = Preprocessing.option_names() - {"share_vocab"}
TRANSLATION_OPTIONS = frozenset().union(
    SearchConfig.option_names(), TranslatorConfig.option_names(), PREPROCESSING_OPTIONS
)


def load_translator(paths: Iterable[str | Path], options: Namespace) -> Translator:
    """Several paths make an ensemble."""
    config, search = TranslatorConfig.from_options(options), SearchConfig.from_options(options)
    return Translator([_checkpoint(path, vars(options)) for path in paths], config, search)


def _checkpoint(path: str | Path, options: Mapping[str, Any]) -> Checkpoint:
    """With the options that override its preprocessing, as a stock checkpoint may need."""
    checkpoint = Checkpoint.load(path)
    given = {k: v for k, v in options.items() if k in PREPROCESSING_OPTIONS and v is not None}
    # The rest would drop, merge or disturb lines, and belong to training.
    preprocessing = checkpoint.preprocessing.overridden(given).only(
        {*FOR_TRANSLATION, "fuzzymatch"}
    )
    computed = preprocessing.feature_count - preprocessing.n_src_feats
    inline = len(checkpoint.vocabs.features) - computed
    if inline < 0:
        raise UsageError("the radicals transform needs a model with a source feature")
    if given.get("n_src_feats", inline) != inline:
        raise UsageError(f"n_src_feats is {given['n_src_feats']}, but the model reads {inline}")
    return replace(checkpoint, preprocessing=replace(preprocessing, n_src_feats=inline))
