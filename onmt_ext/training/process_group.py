"""The processes that train one model, and all that passes between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from onmt_ext.errors import UsageError

_PATIENCE = timedelta(hours=2)  # for the leader to read a corpus, validate or save


class ProcessLostError(UsageError):
    """Another process has ended, or cannot be reached."""


class ProcessGroup:
    """Rank 0 leads: it alone logs, validates and saves."""

    def __init__(self, device: torch.device, is_distributed: bool = False) -> None:
        self.device = device
        self.rank, self.size = 0, 1
        if is_distributed:
            self.rank, self.size = dist.get_rank(), dist.get_world_size()
            # Decisions go by gloo, which never waits for a GPU and sees at once that a peer died.
            with _naming_losses():
                self._hosts: Any = dist.new_group(backend="gloo", timeout=_PATIENCE)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader[T](self, compute: Callable[[], T]) -> T:
        """What the leader computes, for everyone."""
        box = [compute() if self.leads else None]
        if self.size > 1:
            with _naming_losses():
                dist.broadcast_object_list(box, group=self._hosts, device=torch.device("cpu"))
        return box[0]  # type: ignore[return-value]

    def require_same(self, value: object, what: str) -> None:
        if self.any(value != self.from_leader(lambda: value)):
            raise UsageError(f"the processes of this run differ in their {what}")

    def any(self, flag: bool) -> bool:
        """Whether anyone's is set. All have got this far when it returns."""
        if self.size == 1:
            return flag
        votes = torch.tensor([int(flag)])
        with _naming_losses():
            dist.all_reduce(votes, group=self._hosts)
        return bool(votes)

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each by its sum over the group."""
        if self.size == 1:
            return
        flat = torch.cat([tensor.flatten() for tensor in tensors])  # one message, not hundreds
        with _naming_losses():
            dist.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape))

    @torch.no_grad()
    def copy_leaders(self, tensors: Sequence[Tensor]) -> None:
        """The same seed need not give the same random weights on another kind of processor."""
        for tensor in tensors if self.size > 1 else ():
            with _naming_losses():
                dist.broadcast(tensor, src=0)


@contextmanager
def _naming_losses() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ProcessLostError(f"lost another process of this run: {error}") from None
