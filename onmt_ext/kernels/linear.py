"""Multiplication by weights: cast and packed once, with deferred weight gradients."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from onmt_ext.kernels.deferred import SharedOperation, defer
from onmt_ext.kernels.matmul import (
    FloatMatmul,
    IntegerMatmul,
    cast,
    on_round_count,
    weight_gradient,
)
from onmt_ext.kernels.packing import active_packing, once
from onmt_ext.kernels.runtime import takes_round_counts


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, in the dtype of `x`."""
    packed = active_packing()
    if packed is None:
        return F.linear(x, weight, bias)
    purpose = ("linear", id(bias))
    return packed.once(purpose, weight, lambda: weight_matmul(weight, bias, packed.dtype))(x)


def split_columns(weight: Tensor, *widths: int) -> tuple[Tensor, ...]:
    """The weight's columns in these widths, then the rest, for a multiplication in parts."""
    sizes = [*widths, weight.size(1) - sum(widths)]
    return once(("split", widths), weight, lambda: torch.split(weight, sizes, dim=1))


def joined(first: Tensor, *others: Tensor, dim: int) -> Tensor:
    """Weights as one, for multiplications that are done together."""
    return once(("joined", *map(id, others), dim), first, lambda: torch.cat([first, *others], dim))


def transposed(weight: Tensor) -> Tensor:
    return once("transposed", weight, weight.t)


def weight_matmul(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, widen: bool = True
) -> Callable[[Tensor], Tensor]:
    """Prepare `x @ weight.T + bias` in `dtype`. `widen` gives results in the weight's own dtype."""
    if dtype == torch.int8:
        return IntegerMatmul(weight, bias)
    return defer(_WeightMatmul(weight, bias, dtype, widen), weight, bias)


class _WeightMatmul(SharedOperation):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, widen: bool
    ) -> None:
        self.dtype, self.full_dtype = dtype, weight.dtype
        self.result_dtype = weight.dtype if widen else dtype
        self.has_bias = bias is not None
        # Dense, because oneDNN meets a slice of columns with a far slower kernel.
        dense = weight.detach().to(dtype).contiguous()  # (out, in)
        bias = None if bias is None else bias.detach().to(dtype)
        self.matmul = FloatMatmul(dense, bias, uses=1 if torch.is_grad_enabled() else math.inf)
        self.rounds = takes_round_counts(dense)
        self.steps = 0
        self.inputs: list[Tensor] = []
        self.grads: list[Tensor] = []

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self.steps += 1
        if self.steps == 2 and not self.matmul.packs:  # a recurrence, which repays packing
            self.matmul = FloatMatmul(self.matmul.weight, self.matmul.bias)
        return self._multiply(x, self.result_dtype)

    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        if not self.grads:  # the forward pass is over
            self.matmul = FloatMatmul(self.matmul.weight.t(), uses=self.steps)
        result, rows = self._multiply(grad, self.full_dtype)
        self.inputs.append(saved.flatten(0, -2))
        self.grads.append(rows.flatten(0, -2))
        return result

    def settle(self) -> tuple[Tensor | None, ...]:
        del self.matmul
        weight_grad, grads = weight_gradient(self.grads, self.inputs)
        bias_grad = grads.sum(0).to(self.full_dtype) if self.has_bias else None
        return weight_grad.to(self.dtype).to(self.full_dtype), bias_grad

    def _multiply(self, x: Tensor, result_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The result, and what was multiplied, which may end in rows of zeros."""
        if self.rounds:
            result, rows = on_round_count(self.matmul, x, self.dtype)
        else:
            result = self.matmul(rows := cast(x, self.dtype))
        return cast(result, result_dtype), rows
