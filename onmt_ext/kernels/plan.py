"""A plan: the work that is done once and shared by every step of a recurrence."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

_active: ContextVar["Plan | None"] = ContextVar("plan", default=None)


class Plan:
    """Keeps prepared copies of weights, so it is good until the weights change.

    Training makes one for each batch, and a translator keeps one for life.
    """

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype  # of the operands of weight products; all else keeps its own
        self._prepared: dict[Hashable, tuple[Tensor, Any]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def once(self, purpose: Hashable, tensor: Tensor, prepare: Callable[[], T]) -> T:
        """What `prepare` gave when it was first called for this purpose and this tensor."""
        key = (purpose, id(tensor))
        if key not in self._prepared:
            self._prepared[key] = (tensor, prepare())  # holding the tensor keeps its id unique
        return self._prepared[key][1]


def active_plan() -> Plan | None:
    return _active.get()


def once(purpose: Hashable, tensor: Tensor, prepare: Callable[[], T]) -> T:
    """`Plan.once` on the active plan. With no plan, `prepare` runs every time."""
    plan = active_plan()
    return prepare() if plan is None else plan.once(purpose, tensor, prepare)
