"""LSTMs and GRUs on CUDA, where cuDNN already fuses the scan."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from onmt_ext.kernels.cells import CellState
from onmt_ext.kernels.dropout import dropout


@contextmanager
def rnn_precision(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """Around a pass, forward or backward. TF32, a global setting, is cuDNN's nearest to bf16."""
    if device.type != "cuda":
        yield
        return
    before = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = dtype == torch.bfloat16
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


def run_cudnn(
    rnn: nn.LSTM | nn.GRU, inputs: PackedSequence, dtype: torch.dtype
) -> tuple[Tensor, CellState]:
    """As `run_rnn`. With dropout it takes a layer at a time, and drops between them itself.

    Every batch has its own seed, and after each new one cuDNN would wait for the GPU and rebuild
    the state of its dropout. Copying a layer's weights, as it must instead, costs far less.
    """
    x, order = inputs.data, inputs.unsorted_indices  # (tokens, size), (batch,)
    assert order is not None
    layers = 1 if rnn.training and rnn.dropout else rnn.num_layers  # in a call
    count = layers * (1 + rnn.bidirectional)
    zeros = x.new_zeros(count, len(order), rnn.hidden_size)
    run: Any = torch.lstm if isinstance(rnn, nn.LSTM) else torch.gru
    initial = (zeros, zeros) if isinstance(rnn, nn.LSTM) else zeros
    settings = (rnn.bias, layers, 0.0, rnn.training, rnn.bidirectional)
    finals = []
    with rnn_precision(dtype, x.device), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous")
        for first in range(0, len(rnn.all_weights), count):
            weights = [weight for cell in rnn.all_weights[first : first + count] for weight in cell]
            x = dropout(x, rnn.dropout, training=first > 0)
            x, *final = run(x, inputs.batch_sizes, initial, weights, *settings)
            finals.append(final)
    return x, tuple(torch.cat(part).index_select(1, order) for part in zip(*finals, strict=True))
