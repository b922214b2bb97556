"""Packed weights: the work that is done once and shared by every step of a recurrence."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

_active: ContextVar["PackedWeights | None"] = ContextVar("packed_weights", default=None)


class PackedWeights:
    """Keeps prepared copies of weights, so it is good until the weights change.

    Training makes one for each batch, and a translator keeps one for life.
    """

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype  # of the operands of matrix multiplications; all else keeps its own
        self._prepared: dict[Hashable, tuple[Tensor, Any]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def once[T](self, purpose: Hashable, tensor: Tensor, prepare: Callable[[], T]) -> T:
        """What `prepare` gave when it was first called for this purpose and this tensor."""
        key = (purpose, id(tensor))
        if key not in self._prepared:
            self._prepared[key] = (tensor, prepare())  # holding the tensor keeps its id unique
        return self._prepared[key][1]


def active_packing() -> PackedWeights | None:
    return _active.get()


def once[T](purpose: Hashable, tensor: Tensor, prepare: Callable[[], T]) -> T:
    """`PackedWeights.once` on the active ones. With none, `prepare` runs every time."""
    packed = active_packing()
    return prepare() if packed is None else packed.once(purpose, tensor, prepare)
