"""torch's private CPU operators, which any release may change or remove.

Each family is used only after it has given the right answer to a small sum in this process.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

_PACKING_ROWS = 64  # the batch that oneDNN lays a weight out for; any other works too


def onednn_pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _PACKING_ROWS)


def onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`weight` is (out, in), packed or not."""
    return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")


def onednn_outer_sum(grads: Tensor, inputs: Tensor) -> Tensor:
    """(n, out) and (n, in) to (out, in)"""
    shape = inputs.new_empty(grads.size(1), inputs.size(1))
    return torch.mkldnn_linear_backward_weights(
        grads.to_mkldnn(), inputs.to_mkldnn(), shape, bias_defined=False
    )[0]


def fbgemm_pack(levels: Tensor, scales: Tensor) -> Any:
    """Whole numbers (out, in), and each row's scale (out,)."""
    with warnings.catch_warnings(action="ignore"):  # that qint8 will be removed
        zeros = torch.zeros(len(levels), dtype=torch.int64)
        quantised = torch._make_per_channel_quantized_tensor(
            levels.to(torch.int8).contiguous(), scales.double(), zeros, 0
        )
    return torch.ops.quantized.linear_prepack(quantised, None)


def fbgemm_linear(rows: Tensor, step: float, packed: Any) -> Tensor:
    """`rows` are first rounded to whole steps, of which they may have 127 either way."""
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return multiply(rows, step, 128, packed)


def has_avx512_bf16() -> bool:
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


@cache
def onednn_works() -> bool:
    def check(rows: Tensor, weight: Tensor) -> bool:
        right = torch.equal(onednn_outer_sum(rows, rows.flip(1)), rows.t() @ rows.flip(1))
        bias, expected = weight[:, 0].clone(), rows @ weight.t() + weight[:, 0]
        for dtype in (torch.float32, torch.bfloat16)[: 1 + has_avx512_bf16()]:
            for form in (weight.to(dtype), onednn_pack(weight.to(dtype))):
                result = onednn_linear(rows.to(dtype), form, bias.to(dtype))
                right &= torch.equal(result.float(), expected)
        return right

    return _passes(check)


@cache
def fbgemm_works() -> bool:
    def check(rows: Tensor, weight: Tensor) -> bool:
        scales = 2.0 ** torch.arange(len(weight))
        result = fbgemm_linear(rows / 4, 1 / 4, fbgemm_pack(weight, scales))
        return torch.equal(result, rows / 4 @ weight.t() * scales)

    return _passes(check)


def _passes(check: Callable[[Tensor, Tensor], bool]) -> bool:
    numbers = torch.arange(20, dtype=torch.float32).view(5, 4) % 7 - 3  # exact in any precision
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            return check(numbers[:2], numbers[2:])
    except Exception:  # gone, or with other arguments
        return False
