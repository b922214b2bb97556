"""A quicker tanh."""

import torch
from torch import Tensor

from onmt_ext.kernels.packing import active_packing

_ONE = torch.ones(())  # torch takes longer to wrap a Python number than to subtract it


def tanh(x: Tensor) -> Tensor:
    """On a CPU torch's sigmoid is several times faster, unless autograd has to record each step."""
    if active_packing() is None or not x.is_cpu or torch.is_grad_enabled():
        return x.tanh()
    return tanh_from_sigmoid(x.add(x).sigmoid_())


def tanh_from_sigmoid(sigmoid: Tensor) -> Tensor:
    """Turn sigmoid(2x) into tanh(x), in place."""
    return sigmoid.add_(sigmoid).sub_(_ONE)
