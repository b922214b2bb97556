"""Beam search over weighted scorers, and the translator around it. See docs/scorers.md."""

from onmt_ext.search.beam import SearchConfig
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch
from onmt_ext.search.translator import Translation, Translator, TranslatorConfig

__all__ = [
    "Prediction",
    "Scorer",
    "SearchConfig",
    "Selection",
    "SourceBatch",
    "Translation",
    "Translator",
    "TranslatorConfig",
]
