"""How fast this machine multiplies matrices, and how much multiplying a job needs."""

import math
import time
from collections.abc import Callable
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from onmt_ext import kernels
from onmt_ext.kernels.runtime import select_device, select_dtype

_INPUTS, _OUTPUTS = 1024, 2048


@cache
@torch.inference_mode()
def peak_throughput(precision: str, gpu: bool) -> float:
    """Operations a second, at the best of several numbers of rows, by our kernel or torch's."""
    device = select_device(0 if gpu else None)
    dtype, weight = select_dtype(precision, device), torch.randn(_OUTPUTS, _INPUTS, device=device)
    best = 0.0
    for rows in (64, 512, 32768 if gpu else 2048):
        x = torch.randn(rows, _INPUTS, device=device)
        methods = [partial(kernels.linear, x, weight)]
        if dtype.is_floating_point:
            methods.append(partial(F.linear, x.to(dtype), weight.to(dtype)))
        with kernels.PackedWeights(dtype).active():
            seconds = min(_seconds(multiply) for multiply in methods for _ in range(5))
        best = max(best, 2 * rows * weight.numel() / seconds)
    return best


def _seconds(multiply: Callable[[], torch.Tensor]) -> float:
    began = time.perf_counter()
    for _ in range(4):
        result = multiply()
    result[0, 0].item()  # a GPU has only queued them so far
    return (time.perf_counter() - began) / 4


def count_operations(job: Callable[[], object]) -> int:
    """Of the matrix multiplications that an fp32 job makes, padding included."""

    def packed(rows: torch.Size, *_: object, out_shape: torch.Size) -> int:
        return 2 * rows[-1] * math.prod(out_shape)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the counter sees only its own thread
    formulas = {torch.ops.mkldnn._linear_pointwise: packed}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        job()
    torch.set_num_threads(threads)
    return counter.get_total_flops()
