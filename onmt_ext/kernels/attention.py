"""Products with the encoder's memory.

The beam is the query axis, so a sentence's hypotheses share one copy of its memory. In training
the memory's gradient is deferred, like a weight's.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from onmt_ext.kernels.deferred import SharedOperation, defer, drain
from onmt_ext.kernels.matmul import cast
from onmt_ext.kernels.packing import active_packing, once
from onmt_ext.kernels.runtime import cache_blocks


def for_padded_sums(memory: Tensor) -> Tensor:
    """The memory, in a dtype where the order of a sum, which padding changes, cannot matter.

    Rounding to int8 would turn a difference in fp32's last bit into another translation.
    """
    packed = active_packing()
    return memory.double() if packed is not None and packed.dtype == torch.int8 else memory


def dot_scores(queries: Tensor, keys: Tensor) -> Tensor:
    """(batch, beam, size), (batch, source, size) -> (batch, beam, source)"""
    if not _deferring():
        return torch.bmm(cast(queries, keys.dtype), keys.mT)
    return once("dot", keys, lambda: defer(_MemoryProduct(keys, transpose=True), keys))(queries)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """(batch, beam, source), (batch, source, size) -> (batch, beam, size)"""
    if not _deferring():
        return torch.bmm(weights, values)
    return once("sum", values, lambda: defer(_MemoryProduct(values), values))(weights)


def additive_scores(queries: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """`v · tanh(query + key)` for every pair. Shapes as in `dot_scores`; `v` is (1, size)."""
    if active_packing() is None:
        return torch.tanh(queries.unsqueeze(2) + keys.unsqueeze(1)) @ v[0]
    if not _deferring():
        return _AdditiveScores(keys, v).forward(queries)[0]
    return once("additive", keys, lambda: defer(_AdditiveScores(keys, v), keys, v))(queries)


def _deferring() -> bool:
    return active_packing() is not None and torch.is_grad_enabled()


class _MemoryProduct(SharedOperation):
    def __init__(self, memory: Tensor, transpose: bool = False) -> None:
        self.operand = memory.detach().mT if transpose else memory.detach()
        self.transpose = transpose
        self.inputs: list[Tensor] = []
        self.grads: list[Tensor] = []

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return torch.bmm(x, self.operand), x

    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        self.inputs.append(saved)
        self.grads.append(grad)
        return torch.bmm(grad, self.operand.mT)

    def settle(self) -> tuple[Tensor]:
        inputs, grads = drain(self.inputs, dim=1), drain(self.grads, dim=1)  # (batch, steps, ·)
        return (torch.bmm(grads.mT, inputs) if self.transpose else torch.bmm(inputs.mT, grads),)


class _AdditiveScores(SharedOperation):
    """Never holds a whole (batch, beam, source, size) tensor: backward computes it again.

    It works with s = sigmoid(2x), for tanh(x) = 2s - 1, because torch's sigmoid is several times
    faster than its tanh on a CPU.
    """

    def __init__(self, keys: Tensor, v: Tensor) -> None:
        self.keys = keys.detach()
        self.v = v.detach()[0]
        self.grads: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # Not a matrix product, whose last bit can depend on the number of rows.
        scores = torch.cat([sigmoids.mul_(self.v).sum(-1) for _, sigmoids in self._sigmoids(x)])
        return 2 * scores - self.v.sum(), x

    def backward(self, saved: Tensor, grad: Tensor) -> Tensor:
        if self.grads is None:
            self.grads = torch.zeros_like(self.keys), torch.zeros_like(self.v)
        key_grad, v_grad = self.grads
        query_grad = torch.empty_like(saved)
        v_grad -= grad.sum()
        for block, sigmoids in self._sigmoids(saved):
            v_grad.addmv_(sigmoids.flatten(0, 2).t(), grad[block].flatten(), alpha=2)
            # tanh' = 4s(1 - s). The constant factor 4v is applied to the sums.
            slopes = sigmoids.addcmul_(sigmoids, sigmoids, value=-1).mul_(grad[block, :, :, None])
            torch.sum(slopes, 2, out=query_grad[block])
            for beam_slopes in slopes.unbind(1):
                key_grad[block].add_(beam_slopes)
        return query_grad.mul_(4 * self.v)

    def settle(self) -> tuple[Tensor, Tensor]:
        assert self.grads is not None
        (key_grad, v_grad), self.grads = self.grads, None
        return key_grad.mul_(4 * self.v), v_grad[None]

    def _sigmoids(self, queries: Tensor) -> Iterator[tuple[slice, Tensor]]:
        batch, beam, _ = queries.shape
        doubled = 2 * queries.unsqueeze(2)  # (batch, beam, 1, size)
        keys = self.keys.unsqueeze(1)  # (batch, 1, source, size)
        for block in cache_blocks(batch, beam * keys[0].numel(), keys.device):
            yield block, torch.add(doubled[block], keys[block], alpha=2).sigmoid_()
