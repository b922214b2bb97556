"""The arithmetic of torch's LSTM and GRU cells, after their products."""

from typing import Any

import torch
from torch import Tensor

from onmt_ext.kernels.activation import tanh, tanh_from_sigmoid
from onmt_ext.kernels.packing import active_packing

CellState = tuple[Tensor, ...]  # (hidden, cell) for an LSTM, (hidden,) for a GRU


def cell_update(input_gates: Tensor, hidden_gates: Tensor, kept: Tensor) -> CellState:
    """One step, from `W_ih x + b_ih`, `W_hh h + b_hh` and the last part of the state."""
    size = kept.size(-1)
    if input_gates.size(-1) == 3 * size:
        input_switches, input_new = torch.split(input_gates, [2 * size, size], -1)
        hidden_switches, hidden_new = torch.split(hidden_gates, [2 * size, size], -1)
        reset, keep_old = (input_switches + hidden_switches).sigmoid().chunk(2, -1)
        return (torch.lerp(tanh(torch.addcmul(input_new, reset, hidden_new)), kept, keep_old),)
    if active_packing() is None:
        keep_new, keep_old, new, show = (input_gates + hidden_gates).chunk(4, -1)
        cell = keep_old.sigmoid() * kept + keep_new.sigmoid() * new.tanh()
        return show.sigmoid() * cell.tanh(), cell
    if torch.is_grad_enabled():
        return _LSTMCell.apply(input_gates, hidden_gates, kept)
    return _lstm_in_place(input_gates + hidden_gates, kept)[:2]


def _lstm_in_place(gates: Tensor, old_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The hidden state, the cell and its tanh. `gates` is left holding their activations."""
    keep_new, keep_old, new, show = gates.chunk(4, -1)
    new.add_(new)  # so that one sigmoid serves all four
    gates.sigmoid_()
    cell = (keep_old * old_cell).addcmul_(keep_new, tanh_from_sigmoid(new))
    squashed = tanh(cell)
    return show * squashed, cell, squashed


class _LSTMCell(torch.autograd.Function):
    """One node in the graph where autograd would make ten."""

    @staticmethod
    def forward(ctx: Any, input_gates: Tensor, hidden_gates: Tensor, old_cell: Tensor) -> CellState:
        gates = input_gates + hidden_gates
        hidden, cell, squashed = _lstm_in_place(gates, old_cell)
        ctx.save_for_backward(gates, old_cell, squashed)
        return hidden, cell

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (hidden_grad, later_grad), (gates, old_cell, squashed) = grads, ctx.saved_tensors
        keep_new, keep_old, new, show = gates.chunk(4, -1)
        cell_grad = _tanh_backward(hidden_grad * show, squashed).add_(later_grad)
        gate_grads = torch.addcmul(gates, gates, gates, value=-1)  # sigmoid' = s(1 - s)
        keep_new_grad, keep_old_grad, new_grad, show_grad = gate_grads.chunk(4, -1)
        keep_new_grad.mul_(new).mul_(cell_grad)
        keep_old_grad.mul_(old_cell).mul_(cell_grad)
        torch.mul(_tanh_backward(cell_grad, new), keep_new, out=new_grad)
        show_grad.mul_(squashed).mul_(hidden_grad)
        return gate_grads, gate_grads, cell_grad.mul_(keep_old)


_tanh_backward = torch.ops.aten.tanh_backward.default  # (grad, y) -> grad * (1 - y²)
