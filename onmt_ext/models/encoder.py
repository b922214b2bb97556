"""What an encoder gives, and the recurrent encoder."""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.kernels.runtime import to_device
from onmt_ext.models.dropout import EmbeddingDropout
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.layout import Layout
from onmt_ext.models.linear import Linear


class Encoded(NamedTuple):
    states: Tensor  # (batch, source, size); zero at padding
    padding: Tensor  # (batch, 1, source); 0 at tokens and -inf at padding
    final: tuple[Tensor, ...]  # an RNN's hidden, and an LSTM's cell: each (layers, batch, size)
    layout: Layout

    def project(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """A linear map of the states, which skips their padding."""
        return self.layout.pad(kernels.linear(self.layout.unpad(self.states), weight, bias))


# From ids (batch, source, 1 + features) and their lengths, (batch,) on the CPU.
Encoder = Callable[[Tensor, Tensor], Encoded]


class RecurrentEncoder(nn.Module):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        both_ways, is_lstm = config.encoder_type == "brnn", config.rnn_type == "LSTM"
        size, layers = config.enc_hid_size // (1 + both_ways), config.enc_layers
        self.embeddings = embeddings
        kind = nn.LSTM if is_lstm else nn.GRU
        self.rnn: nn.LSTM | nn.GRU = kind(embeddings.size, size, layers, bidirectional=both_ways)
        bridges = (1 + is_lstm) * config.bridge  # one for each part of the state
        self.bridge = nn.ModuleList(Linear(size * layers, size * layers) for _ in range(bridges))
        self.drop = EmbeddingDropout()

    def forward(self, source: Tensor, lengths: Tensor) -> Encoded:
        batch, width, _ = source.shape
        # Packing positions, not embeddings, means that padding is never embedded at all.
        grid = torch.arange(batch * width).view(batch, width)
        packed = pack_padded_sequence(grid, lengths, batch_first=True, enforce_sorted=False)
        layout = Layout(batch, width, to_device(packed.data, source.device))
        orders = (to_device(order, source.device) for order in packed[2:] if order is not None)

        embedded = self.drop(self.embeddings(layout.unpad(source)[None]).squeeze(0))
        packed = PackedSequence(embedded, packed.batch_sizes, *orders)
        outputs, final = kernels.run_rnn(self.rnn, packed)
        if self.bridge:
            final = tuple(map(_bridged, self.bridge, final))
        if self.rnn.bidirectional:
            final = tuple(torch.cat([part[0::2], part[1::2]], 2) for part in final)
        return Encoded(layout.pad(outputs), layout.mask(outputs), final, layout)


def _bridged(layer: nn.Module, states: Tensor) -> Tensor:
    """`states` is (layers * directions, batch, size). As in OpenNMT-py, a row takes `layers`."""
    by_sentence = states.transpose(0, 1)
    rows = by_sentence.reshape(-1, cast(Linear, layer).in_features)
    return layer(rows).relu().view(by_sentence.shape).transpose(0, 1)
