"""Keller Jordan's Muon: momentum, with each matrix's update made nearly orthogonal.

torch's own takes one matrix at a time, which is slow for small ones.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from onmt_ext.kernels.runtime import has_bf16

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315  # five rounds of it take singular values to about 1
_ROUNDS = 5
_ADAMS_RMS = 0.2  # an update of this size lets Adam and Muon share a rate


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[min(weight.shape), max(weight.shape)].append(weight)
        for (short, long), weights in by_shape.items():
            dtype = torch.bfloat16 if has_bf16(weights[0].device) else torch.float32
            directions = weights[0].new_empty(len(weights), short, long, dtype=dtype)
            for weight, direction in zip(weights, directions, strict=True):
                _shaped_as(direction, weight).copy_(self._look_ahead(weight))
            for weight, update in zip(weights, _orthogonalised(directions), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_shaped_as(update, weight), alpha=group["lr"] * _ADAMS_RMS * long**0.5)

    def _look_ahead(self, weight: Any) -> Tensor:
        """Nesterov's momentum."""
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)


def _shaped_as(matrix: Tensor, weight: Tensor) -> Tensor:
    """A view of the (short, long) matrix in the weight's shape."""
    return matrix if matrix.shape == weight.shape else matrix.t()


def _orthogonalised(x: Tensor) -> Tensor:
    """By Newton and Schulz's iteration, on (matrices, short, long)."""
    a, b, c = _QUINTIC
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
