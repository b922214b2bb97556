"""`rows @ weight.T + bias` in each precision, by whichever library is quickest at it here."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from onmt_ext.kernels import private, runtime
from onmt_ext.kernels.deferred import drain

_USES_TO_REPAY_TRANSPOSING = {torch.float32: 2, torch.bfloat16: 16}
_SHAPE_BITS = 4  # oneDNN takes a millisecond to compile for a shape, so it is shown few of them

# Without VNNI, x86 adds two byte products in 16 bits, so one side has to give up a bit.
_INPUT_LEVELS, _WEIGHT_LEVELS = 127, 63
_TINY = 1e-20


class FloatMatmul:
    """Rows (..., in) to (..., out), all in the dtype of `weight`, which is (out, in)."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, uses: float = math.inf) -> None:
        self.weight = _as_multiplied(weight)
        self.bias = None if bias is None else _as_multiplied(bias)
        repaying_uses = _USES_TO_REPAY_TRANSPOSING.get(self.weight.dtype, 1)
        self.packs = uses >= (2 if weight.is_contiguous() else repaying_uses)
        self.onednn_rows = runtime.onednn_rows(self.weight)

    def __call__(self, rows: Tensor) -> Tensor:
        if rows.dtype != self.weight.dtype:  # bf16, on a CPU without it
            return self(rows.to(self.weight.dtype)).to(rows.dtype)
        if rows.numel() > self.onednn_rows * rows.size(-1):
            return F.linear(rows, self.weight, self.bias)
        return on_round_count(self._by_onednn, rows, rows.dtype)[0]

    def _by_onednn(self, rows: Tensor) -> Tensor:
        if not self.packs and rows.dtype != torch.float32:
            # torch sends bf16 to oneDNN by itself, and without copying a transposed operand.
            return F.linear(rows, self.weight, self.bias)
        weight = self._packed if self.packs else self.weight
        return private.onednn_linear(rows, weight, self.bias)

    @cached_property
    def _packed(self) -> Tensor:
        return private.onednn_pack(self.weight)


def weight_gradient(all_grads: list[Tensor], all_inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Drain the steps' (n, out) and (n, in). Gives (out, in), and the joined `all_grads`."""
    rounds = runtime.takes_round_counts(all_inputs[0])
    count = sum(map(len, all_inputs))
    if rounds and (extra := runtime.round_up(count, _SHAPE_BITS) - count):
        for notes in (all_grads, all_inputs):
            notes.append(notes[0].new_zeros(extra, notes[0].size(1)))
    grads = drain(all_grads)
    return _outer_sum(_as_multiplied(grads), _as_multiplied(drain(all_inputs)), rounds), grads


def _outer_sum(grads: Tensor, inputs: Tensor, by_onednn: bool) -> Tensor:
    if not by_onednn or inputs.dtype != torch.float32:
        return grads.t() @ inputs
    return private.onednn_outer_sum(grads, inputs)


class IntegerMatmul:
    """(..., in) to (..., out) through 8-bit integers, with no gradient.

    Each row of the input has its own scale, and integer sums are exact, so a row's result owes
    nothing to the other rows.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.scales = _peaks(weight.detach())[:, 0] / _WEIGHT_LEVELS  # (out,)
        self.levels = (weight.detach() / self.scales[:, None]).round_()
        self.bias = None if bias is None else bias.detach()
        self.packed = None
        if runtime.has_fbgemm():
            self.packed = private.fbgemm_pack(self.levels, self.scales)
            del self.levels

    def __call__(self, x: Tensor) -> Tensor:
        peaks = _peaks(x)
        if self.packed is None:  # the same integers, multiplied as floats
            result = F.linear((x / peaks).mul_(_INPUT_LEVELS).round_(), self.levels)
            result.mul_(self.scales / _INPUT_LEVELS)
        else:
            result = private.fbgemm_linear(x / peaks, 1 / _INPUT_LEVELS, self.packed)
        if self.bias is None:
            return result.mul_(peaks)
        return torch.addcmul(self.bias, result, peaks, out=result)


def _peaks(rows: Tensor) -> Tensor:
    return rows.abs().amax(-1, keepdim=True).clamp_min_(_TINY)


def _as_multiplied(operand: Tensor) -> Tensor:
    """A CPU without bf16 multiplies the same rounded values ten times faster as fp32."""
    emulated = operand.dtype == torch.bfloat16 and operand.is_cpu
    return operand.float() if emulated and not runtime.has_bf16(operand.device) else operand


def on_round_count(
    matmul: Callable[[Tensor], Tensor], x: Tensor, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """`matmul(x)`, and its operand: `x` cast and given rows of zeros, in one pass over memory."""
    count = x.numel() // (size := x.size(-1))
    if (rounded := runtime.round_up(count, _SHAPE_BITS)) == count:
        return matmul(x := cast(x, dtype)), x
    rows = x.new_empty(rounded, size, dtype=dtype)
    rows[:count], rows[count:] = x.flatten(0, -2), 0
    return matmul(rows)[:count].view(*x.shape[:-1], -1), rows


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """A call into torch costs a microsecond or two even when it has nothing to do."""
    return x if x.dtype == dtype else x.to(dtype)
