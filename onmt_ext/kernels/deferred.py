"""Deferred gradients, for operands that every step of a recurrence shares.

Plain autograd gives each step its own full-size gradient of a weight and adds them up. Here a
step's backward pass computes only the gradient of its input and leaves a note. The shared operands
get theirs afterwards, from all the notes in one large product.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class SharedOperation(ABC):
    @abstractmethod
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """One step's result, and what `backward` needs to know of its input."""

    @abstractmethod
    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        """The gradient of one step's input."""

    @abstractmethod
    def settle(self) -> tuple[Tensor | None, ...]:
        """The gradients of the shared operands, once every step has gone backward."""


def defer(operation: SharedOperation, *operands: Tensor | None) -> Callable[[Tensor], Tensor]:
    """`operation` as a differentiable function of one step's input."""
    if not torch.is_grad_enabled():
        return lambda x: operation.forward(x)[0]
    # Every step consumes the handle, so autograd reaches `_Settle` after the last of them.
    handle = _Settle.apply(operation, *operands)
    return lambda x: _Step.apply(x, handle, operation)


class _Settle(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: SharedOperation, *operands: Tensor) -> Tensor:
        ctx.operation = operation
        return operands[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.operation.settle()


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, handle: Tensor, operation: SharedOperation) -> Tensor:
        ctx.operation = operation
        result, saved = operation.forward(x)
        ctx.save_for_backward(saved)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        # A note that led back to the graph would make a cycle that is never collected, and a pass
        # that ran out of memory half way would keep all it had.
        (saved,) = ctx.saved_tensors
        return ctx.operation.backward(saved.detach(), *grads), None, None


def drain(notes: list[Tensor], dim: int = 0) -> Tensor:
    """Join the steps' notes and let go of them."""
    joined = notes[0] if len(notes) == 1 else torch.cat(notes, dim)
    notes.clear()
    return joined
