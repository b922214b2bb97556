"""Beam search over weighted scorers, and the translator around it. See docs/scorers.md."""

from onmt_ext.search.config import SearchConfig, TranslatorConfig
from onmt_ext.search.scorer import Prediction, Scorer, Selection, SourceBatch
from onmt_ext.search.translation import Translation
from onmt_ext.search.translator import Translator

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
