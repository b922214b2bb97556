"""Shazeer and Stern's Adafactor, with momentum, in the variant that OpenNMT-py trains with.

torch's own has no momentum and other running means, so it could not resume such a run.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from onmt_ext.compat.options import ADAFACTOR_SETTINGS


class Adafactor(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr, **ADAFACTOR_SETTINGS})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if (grad := weight.grad) is None:
                continue
            state = self.state[weight]
            state["step"] = step = state.get("step", 0) + 1
            # These decays make each running mean unbiased from the first step.
            first, second = (1 - (1 - b) / (1 - b**step) for b in (group["beta1"], group["beta2"]))
            update = _mean(state, "exp_avg", grad, first) / (1 - first**step)
            squares = grad.square() + group["eps1"]
            if grad.dim() == 2:  # kept only as the sums of its rows and columns
                columns = _mean(state, "exp_avg_sq_R", squares.sum(0, keepdim=True), second)
                rows = _mean(state, "exp_avg_sq_C", squares.sum(1, keepdim=True), second)
                update /= rows.sqrt() * (columns / columns.sum()).sqrt()  # or it could underflow
            else:
                update /= _mean(state, "exp_avg_sq", squares, second).sqrt()
            size = _rms(weight).clamp(min=group["eps2"]) / _rms(update).clamp(min=1)
            weight.sub_(update * size, alpha=group["lr"])


def _mean(state: dict[str, Any], name: str, value: Tensor, decay: float) -> Tensor:
    if name not in state:
        state[name] = torch.zeros_like(value)
    return state[name].lerp_(value, 1 - decay)


def _rms(x: Tensor) -> Tensor:
    return x.square().mean().sqrt()
