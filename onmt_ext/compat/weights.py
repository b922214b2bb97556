"""The names that weights have in OpenNMT-py, and so in a checkpoint's file."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[Any]]

_PROJECTIONS = {
    **{"key": "linear_keys", "value": "linear_values", "query": "linear_query"},
    **{"output": "final_linear", "relative_positions": "relative_positions_embeddings"},
}
_LUONG = {
    **{"bilinear": "linear_in", "key": "linear_context", "query": "linear_query"},
    **{"v": "v", "output": "linear_out"},
}
# Our part of a dotted name, and theirs.
_PARTS = {
    "embeddings.tables": "embeddings.make_embedding.emb_luts",
    "embeddings.merge": "embeddings.make_embedding.mlp.0",
    "embeddings.positions.table": "embeddings.make_embedding.pe.pe",
    "encoder.layers": "encoder.transformer",
    "decoder.layers": "decoder.transformer_layers",
    "decoder.cells": "decoder.rnn.layers",
    **{f"decoder.attention.{k}": f"decoder.attn.{v}" for k, v in _LUONG.items()},
    **{f"self_attention.{k}": f"self_attn.{v}" for k, v in _PROJECTIONS.items()},
    **{f"cross_attention.{k}": f"context_attn.{v}" for k, v in _PROJECTIONS.items()},
    "feed_forward.inner": "feed_forward.w_1",
    "feed_forward.output": "feed_forward.w_2",
    "feed_forward.gate": "feed_forward.w_3",
    "norm": "layer_norm",
    "self_attention_norm": "layer_norm_1",
    "cross_attention_norm": "layer_norm_2",
}
_POSITIONS = ".positions.table"  # which has an axis more there
# OpenNMT-py has no such entry, so it refuses a model that it would run without scaling.
_SCALED = "embeddings.make_embedding.scale.factor"


def from_opennmt(model: Weights, generator: Weights) -> Weights:
    """From a checkpoint's entries of these names."""
    weights = {f"generator.{name}": weight for name, weight in generator.items()}
    parts = [(theirs, ours) for ours, theirs in _PARTS.items()]
    for name, weight in model.items():
        if not name.endswith(_SCALED):
            name = re.sub(r"decoder\.rnn\.(\w+)_l(\d+)$", r"decoder.rnn.layers.\2.\1", name)
            name = _renamed(name, parts)
            weights[name] = weight.reshape(len(weight), -1) if name.endswith(_POSITIONS) else weight
    return weights


def to_opennmt(weights: Weights, options: Mapping[str, Any]) -> tuple[Weights, Weights]:
    """A checkpoint's `model` and `generator`."""
    model, generator = {}, {}
    for name, weight in weights.items():
        if name.startswith("generator."):
            generator[name.removeprefix("generator.")] = weight
            continue
        weight = weight[:, None] if name.endswith(_POSITIONS) else weight
        name = _renamed(name, _PARTS.items())
        if not options.get("input_feed", 1):  # its cells are then one module of torch's
            name = re.sub(r"decoder\.rnn\.layers\.(\d+)\.(\w+)$", r"decoder.rnn.\2_l\1", name)
        model[name] = weight
    if options.get("scale_embeddings"):
        model[f"decoder.{_SCALED}"] = np.ones(1, np.float32)
    return model, generator


def _renamed(name: str, parts: Iterable[tuple[str, str]]) -> str:
    dotted = f".{name}."
    for old, new in parts:
        dotted = dotted.replace(f".{old}.", f".{new}.")
    return dotted[1:-1]
