"""Products with weights: cast and packed once, with deferred weight gradients."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from onmt_ext.kernels.deferred import SharedOperation, defer
from onmt_ext.kernels.plan import active_plan, once
from onmt_ext.kernels.products import (
    FloatProduct,
    IntegerProduct,
    cast,
    on_round_count,
    weight_gradient,
)
from onmt_ext.kernels.runtime import takes_round_counts


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, in the dtype of `x`."""
    plan = active_plan()
    if plan is None:
        return F.linear(x, weight, bias)
    purpose = ("linear", id(bias))
    return plan.once(purpose, weight, lambda: weight_product(weight, bias, plan.dtype))(x)


def split_columns(weight: Tensor, *widths: int) -> tuple[Tensor, ...]:
    """The weight's columns in these widths, then the rest, for a product that is taken in parts."""
    sizes = [*widths, weight.size(1) - sum(widths)]
    return once(("split", widths), weight, lambda: torch.split(weight, sizes, dim=1))


def joined(first: Tensor, *others: Tensor, dim: int) -> Tensor:
    """Weights as one, for products that are taken together."""
    return once(("joined", *map(id, others), dim), first, lambda: torch.cat([first, *others], dim))


def transposed(weight: Tensor) -> Tensor:
    return once("transposed", weight, weight.t)


def weight_product(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, widen: bool = True
) -> Callable[[Tensor], Tensor]:
    """Prepare `x @ weight.T + bias` in `dtype`. `widen` gives results in the weight's own dtype."""
    if dtype == torch.int8:
        return IntegerProduct(weight, bias)
    return defer(_WeightProduct(weight, bias, dtype, widen), weight, bias)


class _WeightProduct(SharedOperation):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, widen: bool
    ) -> None:
        self.dtype, self.full_dtype = dtype, weight.dtype
        self.result_dtype = weight.dtype if widen else dtype
        self.has_bias = bias is not None
        # Dense, because oneDNN meets a slice of columns with a far slower kernel.
        dense = weight.detach().to(dtype).contiguous()  # (out, in)
        bias = None if bias is None else bias.detach().to(dtype)
        self.product = FloatProduct(dense, bias, uses=1 if torch.is_grad_enabled() else math.inf)
        self.rounds = takes_round_counts(dense)
        self.steps = 0
        self.inputs: list[Tensor] = []
        self.grads: list[Tensor] = []

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self.steps += 1
        if self.steps == 2 and not self.product.packs:  # a recurrence, which repays packing
            self.product = FloatProduct(self.product.weight, self.product.bias)
        return self._multiply(x, self.result_dtype)

    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        if not self.grads:  # the forward pass is over
            self.product = FloatProduct(self.product.weight.t(), uses=self.steps)
        result, rows = self._multiply(grad, self.full_dtype)
        self.inputs.append(saved.flatten(0, -2))
        self.grads.append(rows.flatten(0, -2))
        return result

    def settle(self) -> tuple[Tensor | None, ...]:
        del self.product
        weight_grad, grads = weight_gradient(self.grads, self.inputs)
        bias_grad = grads.sum(0).to(self.full_dtype) if self.has_bias else None
        return weight_grad.to(self.dtype).to(self.full_dtype), bias_grad

    def _multiply(self, x: Tensor, result_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The result, and what was multiplied, which may end in rows of zeros."""
        if self.rounds:
            result, rows = on_round_count(self.product, x, self.dtype)
        else:
            result = self.product(rows := cast(x, self.dtype))
        return cast(result, result_dtype), rows
