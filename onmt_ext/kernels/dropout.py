"""Dropout with cheap masks."""

import torch
import torch.nn.functional as F
from torch import Tensor

from onmt_ext.kernels.packing import active_packing

_LEVELS = 1 << 16


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """As `F.dropout`. On a CPU, one 64-bit draw decides four elements."""
    if not training or rate == 0:
        return x
    dropped_levels = round(rate * _LEVELS)
    if active_packing() is None or not x.is_cpu or dropped_levels == _LEVELS:
        return F.dropout(x, rate)
    draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(1 << 63), None)
    levels = draws.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
    kept = levels.ge_(dropped_levels - _LEVELS // 2)
    return x * kept.mul_(_LEVELS / (_LEVELS - dropped_levels))
