"""OpenNMT-py's recurrent encoder, run through `kernels`."""

from typing import NamedTuple

import torch
from onmt.encoders import RNNEncoder
from onmt.modules import Embeddings
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence

from onmt_ext import kernels
from onmt_ext.models.config import ModelConfig


class Encoded(NamedTuple):
    states: Tensor  # (batch, source, size); zero at padding
    padding: Tensor  # (batch, 1, source); 0 at tokens and -inf at padding
    final: tuple[Tensor, ...]  # hidden, and an LSTM's cell: each (layers, batch, size)


class Encoder(RNNEncoder):
    def __init__(self, config: ModelConfig, embeddings: Embeddings, dropout: float) -> None:
        super().__init__(
            config.rnn_type,
            bidirectional=config.encoder_type == "brnn",
            num_layers=config.enc_layers,
            hidden_size=config.enc_hid_size,
            dropout=dropout if config.enc_layers > 1 else 0.0,  # it acts between layers
            embeddings=embeddings,
            use_bridge=config.bridge,
        )
        self.dropout = dropout

    def forward(self, source: Tensor, lengths: Tensor) -> Encoded:
        """`source` is ids (batch, source, 1 + features). `lengths` is (batch,), on the CPU."""
        batch, width, _ = source.shape
        # Packing positions, not embeddings, means that padding is never embedded at all.
        grid = torch.arange(batch * width, device=source.device).view(batch, width)
        packed = pack_padded_sequence(grid, lengths, batch_first=True, enforce_sorted=False)
        positions = packed.data  # (tokens,)

        embedded = self.embeddings(source.flatten(0, 1)[None, positions]).squeeze(0)
        embedded = kernels.dropout(embedded, self.dropout, self.training)
        outputs, final = kernels.run_rnn(self.rnn, packed._replace(data=embedded))
        if self.use_bridge:
            final = self._bridge(final)
        if self.rnn.bidirectional:
            final = tuple(torch.cat([part[0::2], part[1::2]], 2) for part in final)

        states = outputs.new_zeros(batch * width, outputs.size(1)).index_copy(0, positions, outputs)
        padding = outputs.new_full((batch * width,), -torch.inf).index_fill_(0, positions, 0)
        return Encoded(states.view(batch, width, -1), padding.view(batch, 1, width), final)
