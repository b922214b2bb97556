"""From the names and paths in a translator's options to the things themselves."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.option import Options
from onmt_ext.data.transforms.fuzzymatch import FuzzyMatch
from onmt_ext.data.transforms.registry import require_used
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.plugins import SCORERS, plugins
from onmt_ext.search.beam import WeightedScorers


def checkpoint_for(path: str | Path, options: Options) -> Checkpoint:
    """With the options that override its preprocessing, as one of OpenNMT-py's may need."""
    checkpoint = Checkpoint.load(path)
    named = checkpoint.preprocessing.overridden(options)
    require_used(options, named.transforms)
    preprocessing = named.only(lambda step: step.in_translation or isinstance(step, FuzzyMatch))
    if idle := [name for name in named.transforms if name not in preprocessing.transforms]:
        logger.warning(f"Left out, as they would drop or disturb lines: {', '.join(idle)}")
    inline = len(checkpoint.vocabs.features) - len(preprocessing.features)
    if inline < 0:
        name = preprocessing.features[-1]
        raise UsageError(f"the {name} transform needs a model with a source feature for it")
    if "n_src_feats" in options and preprocessing.n_src_feats != inline:
        given = preprocessing.n_src_feats
        raise UsageError(f"n_src_feats is {given}, but the model reads {inline}")
    return replace(checkpoint, preprocessing=replace(preprocessing, n_src_feats=inline))


def named_scorers(weights: Mapping[str, float], vocabs: Vocabularies) -> WeightedScorers:
    known = plugins(SCORERS) if weights else {}
    for name in weights.keys() - known.keys():
        listed = f"the plug-ins are {', '.join(sorted(known))}" if known else "none is installed"
        raise UsageError(f"unknown scorer {name}; {listed}")
    return [(weight, known[name](vocabs)) for name, weight in weights.items() if weight]
