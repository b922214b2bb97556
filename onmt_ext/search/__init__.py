"""Ids in, ids out: beam search and sampling over weighted scorers. See docs/extend.md."""

from importlib import import_module
from typing import Any

from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch

__all__ = ["Prediction", "Scorer", "SearchConfig", "Selection", "SourceBatch", "TranslatorConfig"]

# The manual has these names here, though they belong to the layer above.
_FROM_INFERENCE = {"Translation": "Translation", "Translator": "StreamingTranslator"}


def __getattr__(name: str) -> Any:
    if name not in _FROM_INFERENCE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("onmt_ext.inference.translator"), _FROM_INFERENCE[name])
