"""Where a batch's tokens lie among its padding, so that nothing is computed on padding."""

from typing import NamedTuple

import torch
from torch import Tensor


class Layout(NamedTuple):
    batch: int
    width: int
    positions: Tensor | None = None  # (tokens,) in batch * width; None takes every one, in order

    def unpad(self, padded: Tensor) -> Tensor:
        """(batch, width, ...) to (tokens, ...)"""
        rows = padded.flatten(0, 1)
        return rows if self.positions is None else rows.index_select(0, self.positions)

    def pad(self, tokens: Tensor) -> Tensor:
        """(tokens, ...) to (batch, width, ...), with zeros at padding."""
        if self.positions is not None:
            zeros = tokens.new_zeros(self.batch * self.width, *tokens.shape[1:])
            tokens = zeros.index_copy_(0, self.positions, tokens)
        return tokens.unflatten(0, (self.batch, self.width))

    def mask(self, like: Tensor) -> Tensor:
        """(batch, 1, width): 0 at tokens and -inf at padding."""
        present = like.new_ones(like.size(0), 1)  # `like` is (tokens, any)
        return torch.log(self.pad(present)).mT
