"""A Transformer's attention, with its two kinds of relative position."""

import torch
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.models.decoder import Memory, State
from onmt_ext.models.dropout import Dropout
from onmt_ext.models.layout import Layout
from onmt_ext.models.linear import Linear
from onmt_ext.models.rotary import Rotary


class _MultiHead(nn.Module):
    """Queries, keys and values are (..., heads, positions, head size).

    An input is (..., positions, size) or, with its layout, (tokens, size).
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size = config.dec_hid_size
        self.heads, self.head_size = config.heads, size // config.heads
        # In OpenNMT-py's order, because a saved optimiser knows its weights by position.
        self.key = Linear(size, size, config.add_qkvbias)
        self.value = Linear(size, size, config.add_qkvbias)
        self.query = Linear(size, size, config.add_qkvbias)
        self.output = Linear(size, size, config.add_qkvbias)
        self.drop = Dropout(of_attention=True)

    def _project(self, x: Tensor, *layers: Linear) -> Tensor:
        """Through all of them at once, to (..., layers * heads, head size)."""
        weight, bias = kernels.joined(*(layer.weight for layer in layers), dim=0), None
        if layers[0].bias is not None:
            bias = kernels.joined(*(layer.bias for layer in layers), dim=0)
        return kernels.linear(x, weight, bias).unflatten(-1, (-1, self.head_size))

    def _attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        mask: Tensor | None,
        offsets: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The context (..., queries, size), and the weights (..., heads, queries, keys).

        `mask` is added to scores, and `offsets`, (queries, keys, head size), to keys and values.
        """
        queries = kernels.cast(queries, keys.dtype) * self.head_size**-0.5
        scores = queries @ keys.mT
        if offsets is not None:
            scores = scores + torch.einsum("...qd,qkd->...qk", queries, offsets)
        weights = (scores if mask is None else scores + mask).softmax(-1)
        kept = self.drop(weights)
        context = kept @ values
        if offsets is not None:
            context = context + torch.einsum("...qk,qkd->...qd", kept, offsets)
        return context.transpose(-2, -3).flatten(-2), weights


class SelfAttention(_MultiHead):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.reach = config.max_relative_positions
        self.rotary = Rotary(config, self.head_size) if self.reach == -1 else None
        if self.reach > 0:
            self.relative_positions = nn.Embedding(2 * self.reach + 1, self.head_size)

    def forward(
        self, x: Tensor, mask: Tensor | None, cache: State = (), layout: Layout | None = None
    ) -> tuple[Tensor, State]:
        """The output, and the keys and values so far. `cache` has those that came before `x`."""
        start = cache[0].size(-2) if cache else 0
        projected = self._project(x, self.query, self.key, self.value)
        placed, values = torch.split(projected, [2 * self.heads, self.heads], -2)
        if self.rotary is not None:
            placed = self.rotary(placed, start, layout, self.query.weight)
        queries, keys = _by_head(placed, layout).chunk(2, -3)
        values = _by_head(values, layout)
        if cache:
            keys, values = torch.cat([cache[0], keys], -2), torch.cat([cache[1], values], -2)
        context, _ = self._attend(queries, keys, values, mask, self._offsets(start, keys))
        context = kernels.cast(layout.unpad(context) if layout else context, x.dtype)
        return self.output(context), (keys, values)

    def _offsets(self, start: int, keys: Tensor) -> Tensor | None:
        """Shaw et al.'s, with one table for keys and values as in OpenNMT-py."""
        if self.reach <= 0:
            return None
        at = torch.arange(keys.size(-2), device=keys.device)
        distances = (at - at[start:, None]).clamp(-self.reach, self.reach)  # (queries, keys)
        return self.relative_positions(distances + self.reach).to(keys.dtype)


class CrossAttention(_MultiHead):
    def keys_and_values(self, states: Tensor, layout: Layout) -> tuple[Tensor, ...]:
        projected = self._project(states, self.key, self.value)
        return _by_head(projected, layout).chunk(2, -3)

    def forward(self, x: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """The output, and the weights."""
        queries = _by_head(self.query(x).unflatten(-1, (-1, self.head_size)), None)
        context, weights = self._attend(queries, *memory)
        return self.output(kernels.cast(context, x.dtype)), weights


def _by_head(x: Tensor, layout: Layout | None) -> Tensor:
    """(..., positions, heads, head size), or tokens, to (..., heads, positions, head size)"""
    return (kernels.for_padded_sums(layout.pad(x)) if layout else x).transpose(-2, -3)
