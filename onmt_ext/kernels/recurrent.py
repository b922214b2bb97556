"""A scan of LSTM or GRU cells over packed sequences."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from onmt_ext.kernels.cells import CellState, cell_update
from onmt_ext.kernels.cudnn import run_cudnn
from onmt_ext.kernels.dropout import dropout
from onmt_ext.kernels.linear import linear
from onmt_ext.kernels.packing import active_packing


def run_rnn(rnn: nn.LSTM | nn.GRU, inputs: PackedSequence) -> tuple[Tensor, CellState]:
    """As `rnn(inputs)`: packed outputs, and final states (layers * directions, batch, size)."""
    if (packed := active_packing()) is None:
        outputs, final = rnn(inputs)
        return outputs.data, final if isinstance(final, tuple) else (final,)
    if inputs.data.is_cuda:
        return run_cudnn(rnn, inputs, packed.dtype)

    # The backward direction reads each sentence reversed, so both take their steps together.
    x, batch_sizes = inputs.data, inputs.batch_sizes.tolist()  # x is (tokens, size)
    reversal = _reversal(inputs.batch_sizes).to(x.device)
    zeros = x.new_zeros(1 + rnn.bidirectional, batch_sizes[0], rnn.hidden_size)
    initial = (zeros, zeros) if isinstance(rnn, nn.LSTM) else (zeros,)
    finals = []
    for layer in range(rnn.num_layers):
        x = dropout(x, rnn.dropout, rnn.training and layer > 0)
        texts = [x, x.index_select(0, reversal)] if rnn.bidirectional else [x]
        w_ih, w_hh, b_ih, b_hh = zip(
            *rnn.all_weights[layer * len(texts) :][: len(texts)], strict=True
        )
        gates = torch.stack(list(map(linear, texts, w_ih, b_ih)))  # (directions, tokens, gates)
        (x, *backward), final = _scan(gates.split(batch_sizes, 1), initial, w_hh, b_hh)
        x = torch.cat([x, *(hiddens.index_select(0, reversal) for hiddens in backward)], 1)
        finals.append(final)
    order = inputs.unsorted_indices
    assert order is not None
    return x, tuple(torch.cat(part).index_select(1, order) for part in zip(*finals, strict=True))


def _reversal(batch_sizes: Tensor) -> Tensor:
    """For each packed token, the place of its mirror image in the same sentence."""
    present = torch.arange(int(batch_sizes[0])) < batch_sizes[:, None]  # (steps, batch)
    steps, rows = present.nonzero().unbind(1)
    return (batch_sizes.cumsum(0) - batch_sizes)[present.sum(0)[rows] - 1 - steps] + rows


def _scan(
    steps: Sequence[Tensor], state: CellState, weights: Sequence[Tensor], biases: Sequence[Tensor]
) -> tuple[Tensor, CellState]:
    """Tensors are (directions, rows, ...). Sentences are longest first, and leave from the end."""
    hiddens, ended = [], []
    for gates in steps:
        if (leaving := state[0].size(1) - gates.size(1)) > 0:
            parts = (torch.split(part, [gates.size(1), leaving], 1) for part in state)
            state, left = zip(*parts, strict=True)
            ended.append(left)
        hidden_gates = torch.stack(list(map(linear, state[0].unbind(), weights, biases)))
        state = cell_update(gates, hidden_gates, state[-1])
        hiddens.append(state[0])
    finals = tuple(torch.cat(parts, 1) for parts in zip(state, *reversed(ended), strict=True))
    return torch.cat(hiddens, 1), finals
