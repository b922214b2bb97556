"""Products with weights: cast and packed once, with deferred weight gradients."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from onmt_ext.kernels.deferred import SharedOperation, defer, drain
from onmt_ext.kernels.plan import active_plan, once
from onmt_ext.kernels.runtime import uses_onednn

_PACKING_ROWS = 64  # the batch that oneDNN lays a weight out for; any other works too
_STEPS_TO_REPAY_TRANSPOSING = 16


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, in the dtype of `x`."""
    plan = active_plan()
    if plan is None:
        return F.linear(x, weight, bias)
    purpose = ("linear", id(bias))
    return plan.once(purpose, weight, lambda: weight_product(weight, bias, plan.dtype))(x)


def split_columns(weight: Tensor, width: int) -> tuple[Tensor, ...]:
    """The weight's first `width` columns and the rest, for a product that is taken in two parts."""
    sizes = [width, weight.size(1) - width]
    return once(("split", width), weight, lambda: torch.split(weight, sizes, dim=1))


def transposed(weight: Tensor) -> Tensor:
    return once("transposed", weight, weight.t)


def weight_product(
    weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, widen: bool = True
) -> Callable[[Tensor], Tensor]:
    """Prepare `x @ weight.T + bias` in `dtype`. `widen` gives results in the weight's own dtype."""
    return defer(_WeightProduct(weight, bias, dtype, widen), weight, bias)


class _WeightProduct(SharedOperation):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, widen: bool
    ) -> None:
        self.full_dtype = weight.dtype
        self.result_dtype = weight.dtype if widen else dtype
        # Dense, because oneDNN meets a slice of columns with a far slower kernel.
        self.weight = weight.detach().to(dtype).contiguous()  # (out, in)
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.packed = _pack(self.weight)
        self.backward_weight: Tensor | None = None
        self.steps = 0
        self.inputs: list[Tensor] = []
        self.grads: list[Tensor] = []

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        self.steps += 1
        rows = x.to(self.weight.dtype).reshape(-1, x.size(-1))
        result = _multiply(rows, self.packed, self.bias)
        return result.view(*x.shape[:-1], -1).to(self.result_dtype), rows

    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        if self.backward_weight is None:
            repaid = self.steps >= _STEPS_TO_REPAY_TRANSPOSING
            self.backward_weight = _pack(self.weight.t()) if repaid else self.weight.t()
        rows = grad.to(self.weight.dtype).reshape(-1, grad.size(-1))
        self.inputs.append(saved)
        self.grads.append(rows)
        return _multiply(rows, self.backward_weight).view(*grad.shape[:-1], -1).to(self.full_dtype)

    def settle(self) -> tuple[Tensor | None, ...]:
        inputs, grads = drain(self.inputs), drain(self.grads)  # (rows, in), (rows, out)
        weight_grad = _multiply(grads.t(), inputs.t()).to(self.full_dtype)
        return weight_grad, None if self.bias is None else grads.sum(0).to(self.full_dtype)


def _pack(weight: Tensor) -> Tensor:
    if uses_onednn(weight):
        return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _PACKING_ROWS)
    return weight


def _multiply(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # torch sends bf16 to oneDNN by itself, and then without copying a transposed operand.
    if weight.is_mkldnn or (weight.dtype == torch.float32 and uses_onednn(weight)):
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return F.linear(rows, weight, bias)
