"""The embeddings of tokens and of their features, merged as OpenNMT-py merges them."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from onmt_ext.config.model import ModelConfig
from onmt_ext.data.vocab import Vocab
from onmt_ext.models.linear import Linear
from onmt_ext.text.tokens import PAD

_POSITIONS = 5000  # the table is saved, so it has the size that it has in OpenNMT-py
_BASE = 10000.0


class Embeddings(nn.Module):
    """Without dropout, which their owners apply."""

    def __init__(
        self,
        config: ModelConfig,
        vocab: Vocab,
        width: int,
        features: Sequence[tuple[Vocab, int]] = (),
    ) -> None:
        """Each feature comes with its width."""
        super().__init__()
        self.tables = nn.ModuleList([_blank_table(vocab, width)])
        self.tables.extend(
            nn.Embedding(len(feature), size, feature[PAD]) for feature, size in features
        )
        joined = width + sum(size for _, size in features)
        self.sums = config.feat_merge == "sum"
        self.size = joined if config.feat_merge == "concat" else width
        has_layer = config.feat_merge == "mlp" and bool(features)
        self.merge = Linear(joined, width) if has_layer else None
        self.positions = Sinusoids(self.size, config.sinusoids) if config.sinusoids else None
        # So that a token is not drowned by the first layer's output.
        self.scale = math.sqrt(width) if config.scale_embeddings else None

    @property
    def words(self) -> nn.Embedding:
        return cast(nn.Embedding, self.tables[0])

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, length, 1 + features) to (batch, length, size)"""
        x, *features = (table(i) for table, i in zip(self.tables, ids.unbind(2), strict=True))
        if features:
            x = sum(features, x) if self.sums else torch.cat([x, *features], 2)
        if self.merge is not None:
            x = self.merge(x).relu()
        if self.positions is not None:
            return self.positions(x)
        return x if self.scale is None else x * self.scale


class Sinusoids(nn.Module):
    table: Tensor  # (positions, size)

    def __init__(self, size: int, kind: str) -> None:
        super().__init__()
        interleaves, half = kind == "SinusoidalInterleaved", size // 2
        fall = math.log(_BASE) / (half if interleaves else max(half - 1, 1))
        angles = torch.arange(_POSITIONS)[:, None] * torch.exp(torch.arange(half) * -fall)
        waves = torch.stack([angles.sin(), angles.cos()], 2 if interleaves else 1)
        self.register_buffer("table", waves.flatten(1))

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        """`x` is (..., length, size), from the position `start` on."""
        return x * math.sqrt(x.size(-1)) + self.table[start : start + x.size(-2)]


def _blank_table(vocab: Vocab, width: int) -> nn.Embedding:
    """Training draws its first weights itself, and this is the largest matrix to draw twice."""
    zeros = torch.zeros(len(vocab), width)
    return nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=vocab[PAD])
