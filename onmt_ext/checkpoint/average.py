"""The mean of one model's checkpoints."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from onmt_ext.checkpoint.file import Checkpoint
from onmt_ext.errors import UsageError


def average(checkpoints: Iterable[Checkpoint]) -> Checkpoint:
    """It is for release: it has no optimiser, and cannot resume its run."""
    first, *others = checkpoints
    shapes = {name: weight.shape for name, weight in first.weights.items()}
    for other in others:
        if other.vocabs != first.vocabs:
            raise UsageError("only models with the same vocabularies can be averaged")
        if other.preprocessing != first.preprocessing:
            raise UsageError("only models with the same transforms can be averaged")
        if {name: weight.shape for name, weight in other.weights.items()} != shapes:
            raise UsageError("only models with the same architecture can be averaged")
    means = {
        name: np.mean([c.weights[name] for c in (first, *others)], 0, np.float32) for name in shapes
    }
    return replace(first.for_release(), weights=means)
