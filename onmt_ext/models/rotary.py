"""Rotary positions: each pair of features turns by an angle that grows with position."""

import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.models.layout import Layout


class Rotary:
    def __init__(self, config: ModelConfig, head_size: int) -> None:
        self.width = config.rotary_dim or head_size
        self.theta = config.rotary_theta
        # A pair is two neighbours, or the same place in each half.
        self.shape, self.axis = ((-1, 2), -1) if config.rotary_interleave else ((2, -1), -2)

    def __call__(self, x: Tensor, start: int, layout: Layout | None, owner: Tensor) -> Tensor:
        """`x` is (..., positions, heads, head size) or, with a layout, (tokens, heads, head size).

        The table of angles is kept with the packed form of `owner`, any weight on that device.
        """
        if x.size(-1) > self.width:
            turned = self(x[..., : self.width], start, layout, owner)
            return torch.cat([turned, x[..., self.width :]], -1)
        end = layout.width if layout else start + x.size(-3)
        size = 1 << end.bit_length()
        turns = kernels.once(("turns", size), owner, lambda: self._turns(size, x.device))[start:end]
        if layout:
            turns = layout.unpad(turns.expand(layout.batch, *turns.shape))
        (cos, sin), pairs = turns.unbind(1), x.unflatten(-1, self.shape)
        return (pairs * cos + pairs.flip(self.axis) * sin).flatten(-2)

    def _turns(self, size: int, device: torch.device) -> Tensor:
        """(size, 2, 1, *shape): the factors on a feature and on its partner, for all heads."""
        rates = self.theta ** -(torch.arange(0, self.width, 2, device=device) / self.width)
        angles = torch.arange(size, device=device)[:, None, None] * rates  # (size, 1, width / 2)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([torch.stack(pair, self.axis) for pair in ((cos, cos), (-sin, sin))], 1)
