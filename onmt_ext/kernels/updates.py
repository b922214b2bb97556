"""torch's optimisers, made to pass over memory once."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adadelta, Adam, Optimizer
from torch.optim.adadelta import adadelta

from onmt_ext.kernels.runtime import cache_blocks


def fuse_updates(optimizer: Optimizer) -> Optimizer:
    """An optimiser with the same state and the same results."""
    weights = optimizer.param_groups[0]["params"]
    if isinstance(optimizer, Adadelta) and weights[0].is_cpu:
        blockwise = _BlockwiseAdadelta(weights)
        blockwise.load_state_dict(optimizer.state_dict())
        return blockwise
    fused = isinstance(optimizer, Adam | SGD)
    for group in optimizer.param_groups:
        if "fused" in group:
            group["fused"] = fused or None
    if fused:  # the fused kernel keeps its step counts beside the weights
        for weight, state in optimizer.state.items():
            if "step" in state:
                state["step"] = state["step"].to(weight.device)
    return optimizer


def step_if(go: Tensor, optimizers: list[Any], grads: list[Tensor], divisor: Tensor) -> None:
    """Divide the gradients and step. Unless `go`, no weight and no running mean moves.

    A fused kernel does all that by itself. For any other optimiser, the host waits to learn `go`.
    """
    first, *others = optimizers
    if first.param_groups[0].get("fused") and not others and not go.is_mps:
        first.grad_scale, first.found_inf = divisor.float(), (~go).float()
    elif go:
        torch._foreach_div_(grads, divisor)
    else:
        return
    for optimizer in optimizers:
        optimizer.step()


class _BlockwiseAdadelta(Adadelta):
    """Adadelta has no fused kernel, but its dozen operations can share a block in the cache."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        lists: list[list[Tensor]] = [[], [], [], [], []]
        self._init_group(group, *lists)
        settings = {name: group[name] for name in ("lr", "rho", "eps", "weight_decay", "maximize")}
        for weight, *tensors, step in zip(*lists, strict=True):
            for block in cache_blocks(len(weight), weight[0].numel(), weight.device):
                grad, squares, deltas = ([tensor[block]] for tensor in tensors)
                adadelta([weight[block]], grad, squares, deltas, [step.clone()], **settings)
            step += 1
